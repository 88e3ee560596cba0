"""Every structure, batch and job, beside every peer, on one thread."""

import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch.testing import assert_close

from .measure import median_seconds, number, print_table, with_peak_megabytes
from .peers import peers
from .workloads import BATCHES, STRUCTURES, Calls, Workload

PEERS = "pytorch-crf", "SuPar", "torch-struct"
OURS = "spacy_dpstruct"
MAIN = [name for name, (kind, _) in STRUCTURES.items() if kind not in ("siblings", "spanning")]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def _cost(call: Callable[[], Any], check: Callable[[Any], None]) -> Cost:
    """The first call gives the result to check, the peak memory and, if it is very slow, the time."""
    seconds = 0.0

    def timed() -> Any:
        nonlocal seconds
        start = time.perf_counter()
        result = call()
        seconds = time.perf_counter() - start
        return result

    result, megabytes = with_peak_megabytes(timed)
    check(result)
    return Cost(seconds if seconds > 2 else median_seconds(call), megabytes)


def _compare(libraries: dict[str, Calls], tolerance: float) -> dict[str, dict[str, Cost]]:
    (loss, gradient), best = libraries[OURS].loss(), libraries[OURS].decode()
    costs: dict[str, dict[str, Cost]] = {"loss": {}, "decode": {}}
    for name, calls in libraries.items():

        def same_loss(result: Any, calls: Calls = calls) -> None:
            assert_close(result[0], loss, rtol=tolerance, atol=0)
            assert_close(calls.read_gradient(result[1]), gradient, rtol=0, atol=1e-3)

        costs["loss"][name] = _cost(calls.loss, same_loss)
        if calls.decode:
            costs["decode"][name] = _cost(
                calls.decode, lambda result, calls=calls: assert_close(calls.read(result), best)
            )
    return costs


def _multiply_adds_a_second() -> float:
    """What this core does in a float32 matrix product, which is close to its peak."""
    matrix = torch.randn(1024, 1024)
    return 1024**3 / median_seconds(lambda: matrix @ matrix)


class Cell(NamedTuple):
    structure: str
    batch: str
    job: str
    ours: Cost
    peers: dict[str, Cost]

    @property
    def ratio(self) -> float:
        return min(self.peers.values()).seconds / self.ours.seconds


def compare(title: str, structures: Iterable[str]) -> list[Cell]:
    """Measure some structures, and print their table."""
    cells = []
    for structure in structures:
        for batch, lengths in BATCHES.items():
            work = Workload(structure, lengths)
            tolerance = 1e-3 if work.kind == "spanning" else 1e-5  # torch-struct adds 1e-5 to each weight
            for job, costs in _compare({OURS: work.ours(), **peers(work)}, tolerance).items():
                cells.append(Cell(structure, batch, job, costs.pop(OURS), costs))
    names = [name for name in PEERS if any(name in cell.peers for cell in cells)]
    rows = [
        [
            *cell[:3],
            cell.ours.seconds * 1e3,
            *(cell.peers[name].seconds * 1e3 if name in cell.peers else "" for name in names),
            cell.ratio,
            f"{cell.ours.megabytes:.1f} / {min(cell.peers.values()).megabytes:.1f}",
        ]
        for cell in cells
    ]
    header = ["Structure", "Batch", "Job", "Ours, ms", *names, "Times faster", "Peak MB, ours / fastest peer"]
    print_table(title, header, rows)
    return cells


def report() -> None:
    """The main table, its means, and its distance from the arithmetic floor."""
    rate, cells = _multiply_adds_a_second(), compare("One thread", MAIN)
    overall = statistics.geometric_mean(cell.ratio for cell in cells)
    without = statistics.geometric_mean(cell.ratio for cell in cells if cell.structure != "semi-Markov")
    least = min(cell.ratio for cell in cells)
    print(f"\nLeast: {number(least)} times. Geometric mean: {number(overall)} times,")
    print(f"or {number(without)} without the semi-Markov rows.")
    rows = []
    for loss, decode in zip(cells[::2], cells[1::2], strict=True):
        floor = Workload(loss.structure, BATCHES[loss.batch]).terms() / rate
        ratios = loss.ours.seconds / (3 * floor), decode.ours.seconds / floor
        rows.append([*loss[:2], 3 * floor * 1e3, ratios[0], floor * 1e3, ratios[1]])
    header = ["Structure", "Batch", "Loss floor, ms", "Ours / floor", "Decode floor, ms", "Ours / floor"]
    print_table(f"Distance from the floor, at {rate / 1e9:.0f} billion multiply-adds a second", header, rows)
