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
FIRST_ORDER = [name for name, (kind, _) in STRUCTURES.items() if kind != "siblings"]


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


def _compare(libraries: dict[str, Calls]) -> dict[str, dict[str, Cost]]:
    (loss, gradient), best = libraries[OURS].loss(), libraries[OURS].decode()
    costs: dict[str, dict[str, Cost]] = {"loss": {}, "decode": {}}
    for name, calls in libraries.items():

        def same_loss(result: Any, calls: Calls = calls) -> None:
            assert_close(result[0], loss, rtol=1e-3, atol=0)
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


def report(structures: Iterable[str] = FIRST_ORDER) -> None:
    rate, rows, floors, ratios = _multiply_adds_a_second(), [], [], []
    for structure in structures:
        for batch, lengths in BATCHES.items():
            work = Workload(structure, lengths)
            floors.append([structure, batch])
            for job, costs in _compare({OURS: work.ours(), **peers(work)}).items():
                ours = costs.pop(OURS)
                fastest = min(costs.values())
                ratios.append((work.kind, fastest.seconds / ours.seconds))
                times = [costs[name].seconds * 1e3 if name in costs else "" for name in PEERS]
                memory = f"{ours.megabytes:.1f} / {fastest.megabytes:.1f}"
                rows.append([structure, batch, job, ours.seconds * 1e3, *times, ratios[-1][1], memory])
                floor = work.terms() * (3 if job == "loss" else 1) / rate
                floors[-1] += [floor * 1e3, ours.seconds / floor]

    header = ["Structure", "Batch", "Job", "Ours, ms", *PEERS, "Times faster", "Peak MB, ours / fastest peer"]
    print_table("One thread", header, rows)
    overall = statistics.geometric_mean(ratio for _, ratio in ratios)
    without = statistics.geometric_mean(ratio for kind, ratio in ratios if kind != "semimarkov")
    least = min(ratio for _, ratio in ratios)
    print(f"\nLeast: {number(least)} times. Geometric mean: {number(overall)} times,")
    print(f"or {number(without)} without the semi-Markov rows.")
    header = ["Structure", "Batch", "Loss floor, ms", "Ours / floor", "Decode floor, ms", "Ours / floor"]
    print_table(f"The arithmetic floor, at {rate / 1e9:.0f} billion multiply-adds a second", header, floors)
