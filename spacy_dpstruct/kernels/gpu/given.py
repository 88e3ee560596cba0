"""The verbs `score` and `count`, in one launch each, where plain torch would take dozens.

A kernel first checks its sentence's structure, and visits the parts only of a legal one, so no index
can take it out of bounds. Nothing that is written is read again, so there are no barriers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from .. import Problem
from .launch import doubles, kernel, launch
from .shared import one_a_sentence, stride
from .sums import INF

TILE = 32
WARPS = 4


@triton.jit
def _visit(cells: tl.tensor, used: tl.tensor, amount: tl.tensor, COUNT: tl.constexpr) -> tl.tensor:
    """The scores in the cells; or, with COUNT, zeros, after adding the sentence's weight to the cells."""
    if COUNT:
        values = tl.full(used.shape, 0.0, tl.float64)
        # A cell may be visited again, but always with the same weight, so the order does not matter.
        tl.atomic_add(cells, tl.broadcast_to(tl.load(amount), used.shape), used, sem="relaxed")
    else:
        values = tl.load(cells, used, other=0.0).to(tl.float64)
    return values


@triton.jit
def _report(totals: tl.tensor, legal: tl.tensor, amount: tl.tensor, COUNT: tl.constexpr) -> None:
    if not COUNT:
        tl.store(amount, tl.where(legal, tl.sum(totals, 0), -INF))


@triton.jit
def _none(faults: tl.tensor) -> tl.tensor:
    return tl.max(faults.to(tl.int32)) == 0


@kernel
def _chain(
    lengths: tl.tensor, tags: tl.tensor, amounts: tl.tensor, emissions: tl.tensor, transitions: tl.tensor,
    start: tl.tensor, end: tl.tensor, pitch: int, size: int, labels: int, stride: int,
    COUNT: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    sentence, lane = tl.program_id(0).to(tl.int64), tl.arange(0, TILE)
    n, amount = tl.load(lengths + sentence), amounts + sentence
    tags += sentence * size
    own = sentence * pitch  # zero when scoring
    transitions += tl.where(stride > 0, sentence * (size - 1) * stride, own)
    faults = lane < 0
    for base in range(0, n, TILE):
        tag = tl.load(tags + base + lane, base + lane < n, other=0)
        faults |= (tag < 0) | (tag >= labels)
    legal, totals = _none(faults), tl.full((TILE,), 0.0, tl.float64)
    for base in range(0, tl.where(legal, n, 0), TILE):
        t = base + lane
        tag, following = tl.load(tags + t, t < n, other=0), tl.load(tags + t + 1, t + 1 < n, other=0)
        step = transitions + t * stride + tag * labels + following
        totals += _visit(emissions + (sentence * size + t) * labels + tag, t < n, amount, COUNT)
        totals += _visit(tl.where(t + 1 < n, step, end + own + tag), t < n, amount, COUNT)
        totals += _visit(start + own + tag, t == 0, amount, COUNT)
    _report(totals, legal, amount, COUNT)


@triton.jit
def _row(rows: tl.tensor, number: tl.tensor, count: int) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Start, end and label; all -1 from row `count` on."""
    row, there = rows + 3 * number, number < count
    return tl.load(row, there, other=-1), tl.load(row + 1, there, other=-1), tl.load(row + 2, there, other=-1)


@triton.jit
def _rows_in_use(rows: tl.tensor, height: int, TILE: tl.constexpr) -> tl.tensor:
    """Padding begins at the first negative start."""
    stops = tl.full((TILE,), height, tl.int32)
    for base in range(0, height, TILE):
        number = base + tl.arange(0, TILE)
        start = tl.load(rows + 3 * number, number < height, other=0)
        stops = tl.where(start < 0, tl.minimum(stops, number), stops)
    return tl.min(stops, 0)


@kernel
def _semimarkov(
    lengths: tl.tensor, rows: tl.tensor, amounts: tl.tensor, segments: tl.tensor, transitions: tl.tensor,
    start: tl.tensor, end: tl.tensor, pitch: int, height: int, size: int, widest: int, labels: int,
    COUNT: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    sentence, lane = tl.program_id(0).to(tl.int64), tl.arange(0, TILE)
    n, amount = tl.load(lengths + sentence), amounts + sentence
    rows += sentence * height * 3
    own = sentence * pitch  # zero when scoring
    count, faults = _rows_in_use(rows, height, TILE), lane < 0
    for base in range(0, count, TILE):
        number = base + lane
        i, j, label = _row(rows, number, count)
        follows = i == tl.load(rows + 3 * number - 2, (number > 0) & (number < count), other=0)
        fits = follows & (i < j) & (j - i <= widest) & (label >= 0) & (label < labels)
        faults |= (number < count) & ~fits
    legal = _none(faults) & (tl.load(rows + 3 * count - 2, count > 0, other=0) == n)
    totals = tl.full((TILE,), 0.0, tl.float64)
    for base in range(0, tl.where(legal, count, 0), TILE):
        number = base + lane
        i, j, label = _row(rows, number, count)
        step = (
            transitions + own + label * labels + tl.load(rows + 3 * number + 5, number + 1 < count, other=0)
        )
        cell = segments + ((sentence * size + i) * widest + j - i - 1) * labels + label
        totals += _visit(cell, number < count, amount, COUNT)
        totals += _visit(tl.where(j < n, step, end + own + label), number < count, amount, COUNT)
        totals += _visit(start + own + label, number == 0, amount, COUNT)
    _report(totals, legal, amount, COUNT)


@kernel
def _eisner(
    lengths: tl.tensor, heads: tl.tensor, amounts: tl.tensor, arcs: tl.tensor, size: int, single_root: int,
    COUNT: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """Where no arcs cross, the widest arc of a cycle would cover its head's head. In a tree, no arc does."""
    sentence, lane = tl.program_id(0).to(tl.int64), tl.arange(0, TILE)
    n, amount = tl.load(lengths + sentence), amounts + sentence
    heads += sentence * (size - 1) - 1  # words count from 1
    faults = tl.full((TILE, TILE), 0, tl.int1)
    for base in range(1, n + 1, TILE):
        word = base + lane[:, None]
        head = tl.load(heads + word, word <= n, other=0)
        above = tl.load(heads + head, (head > 0) & (head <= n), other=-1)
        i, j = tl.minimum(word, head), tl.maximum(word, head)
        faults |= (head < 0) | (head > n) | ((i <= above) & (above <= j))
        for first in range(1, n + 1, TILE):
            other = first + lane[None, :]
            its_head = tl.load(heads + other, other <= n, other=0)
            low, high = tl.minimum(other, its_head), tl.maximum(other, its_head)
            second_root = (single_root != 0) & (head == 0) & (its_head == 0) & (word != other)
            faults |= (word <= n) & (other <= n) & (((i < low) & (low < j) & (j < high)) | second_root)
    legal, totals = _none(faults), tl.full((TILE,), 0.0, tl.float64)
    for base in range(1, tl.where(legal, n, 0) + 1, TILE):
        dependent = base + lane
        cell = (
            arcs + (sentence * size + dependent) * size + tl.load(heads + dependent, dependent <= n, other=0)
        )
        totals += _visit(cell, dependent <= n, amount, COUNT)
    _report(totals, legal, amount, COUNT)


@kernel
def _cky(
    lengths: tl.tensor, rows: tl.tensor, amounts: tl.tensor, scores: tl.tensor, height: int, size: int,
    labels: int, null: int, COUNT: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """Only a binary tree has 2n - 1 distinct spans of which none cross. They must come in preorder."""
    sentence, lane = tl.program_id(0).to(tl.int64), tl.arange(0, TILE)
    n, amount = tl.load(lengths + sentence), amounts + sentence
    rows += sentence * height * 3
    count, faults = _rows_in_use(rows, height, TILE), tl.full((TILE, TILE), 0, tl.int1)
    for base in range(0, count, TILE):
        number = base + lane[:, None]
        i, j, label = _row(rows, number, count)
        faults |= (number < count) & ((i >= j) | (j > n) | (label < 0) | (label >= labels))
        for first in range(0, tl.minimum(base + TILE, count), TILE):
            earlier = first + lane[None, :]
            low, high, _ = _row(rows, earlier, count)
            left_child = (low == i) & (j < high) & ((j - i == 1) | (label != null))
            later = (low < i) & ((high <= i) | (j <= high))
            faults |= (earlier < number) & (number < count) & ~(left_child | later)
    legal, totals = _none(faults) & (count == tl.maximum(2 * n - 1, 0)), tl.full((TILE,), 0.0, tl.float64)
    for base in range(0, tl.where(legal, count, 0), TILE):
        start, end, name = _row(rows, base + lane, count)
        cell = scores + ((sentence * size + start) * size + end) * labels + name
        totals += _visit(cell, start >= 0, amount, COUNT)
    _report(totals, legal, amount, COUNT)


class Given(NamedTuple):
    kernel: Any
    sizes: Callable[[Problem, Tensor], tuple[int, ...]]

    def score(self, problem: Problem, structure: Tensor) -> Tensor:
        totals = doubles(structure, len(structure))
        pitch = [0] if len(problem.scores) > 1 else []
        self._run(problem, structure, False, totals, *problem.scores, *pitch)
        return totals

    def add(
        self, problem: Problem, structure: Tensor, weights: Tensor, gradients: tuple[Tensor, ...]
    ) -> None:
        if len(gradients) == 1:
            self._run(problem, structure, True, weights.contiguous(), *gradients)
            return
        with one_a_sentence(gradients) as (tables, pitch):
            self._run(problem, structure, True, weights.contiguous(), *tables, pitch)

    def _run(self, problem: Problem, structure: Tensor, counting: bool, *tables: Tensor | int) -> None:
        options = *self.sizes(problem, structure), counting, TILE
        launch(self.kernel, (len(structure),), WARPS, problem.lengths, structure, *tables, *options)


CHAIN = Given(_chain, lambda problem, _: (*problem.scores[0].shape[1:], stride(problem)))
SEMIMARKOV = Given(_semimarkov, lambda problem, rows: (rows.shape[1], *problem.scores[0].shape[1:]))
EISNER = Given(_eisner, lambda problem, _: (problem.scores[0].shape[1], int(problem.single_root)))
CKY = Given(_cky, lambda problem, rows: (rows.shape[1], *problem.scores[0].shape[2:], problem.null_label))
