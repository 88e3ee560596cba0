"""Spanning trees. Sums follow the elimination of `kernels.elimination`, from the last word to the first.

They use plain float64 weights, scaled for each word. Losing a weight changes the share of trees among all
choices of heads by no more than that weight. So underflow is harmless as long as that share stays above
`SMALLEST`. The rare sentence for which it does not goes to the much slower `kernels.elimination`. That takes
a cycle that wins by about 575, or a sentence with no legal tree.

Words go a panel of `LANES` at a time, so that what a panel does to the words before it is one matrix product.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Problem, elimination
from . import arborescence, scoring, wide
from .arborescence import head_scores, pitch_for
from .jit import Array, Pointer, inline, kernel
from .lanes import (
    LANES,
    double,
    filled,
    if_less,
    lane_max,
    lane_numbers,
    lane_sum,
    maximum,
    minimum,
    multiply_add,
    power_of_two,
)
from .memory import address, aligned, before, gather_scores, load, store, store_first
from .products import add_matrix_product
from .threads import spread

score, count = scoring.SPANNING.score, scoring.SPANNING.count
SMALLEST = 1e-250


@inline
def _exp(arcs: Pointer, size: int, n: int, pitch: int, rows: Pointer, copy: Pointer) -> float:
    """Write each word's weights twice, scaled to at most about one, and their sums in the root's row.

    Returns the log of the product of the sums before scaling, or NaN.
    """
    shift, mass, invalid = 0.0, 1.0, filled(arcs, 0.0, LANES)
    for word in range(1, n + 1):
        tops, h = filled(arcs, -math.inf, LANES), 0
        while before(rows + h, rows + pitch):
            scores = head_scores(arcs + word * size, n, word, h)
            tops, invalid, h = maximum(scores, tops), wide.note_invalid(invalid, scores), h + LANES
        rows[word] = lane_max(wide.nearest_exponent(tops))
    for word in range(1, n + 1):
        top, sums, h = rows[word], filled(rows, 0.0, LANES), 0
        while before(rows + h, rows + pitch):
            mantissa, exponent = wide.exp(head_scores(arcs + word * size, n, word, h))
            weights = double(mantissa) * power_of_two(double(exponent) - top)
            store(rows + word * pitch + h, weights)
            store(copy + word * pitch + h, weights)
            sums, h = sums + weights, h + LANES
        rows[word] = lane_sum(sums)
        shift, mass = shift + top * wide.LN2, mass * rows[word]
        if not SMALLEST < mass < 1 / SMALLEST:
            shift, mass = shift + math.log(mass), 1.0
    return shift + math.log(mass) if lane_max(invalid) == 0 else math.nan


@inline
def _eliminate(
    weights: Pointer, onward: Pointer, sums: Pointer, n: int, pitch: int, single_root: bool
) -> tuple[float, int]:
    """The share of trees among all choices of heads; or NaN, and the word whose pivot failed.

    Row k of `onward` gets k's heads divided by its pivot, and `sums[k]` the pivot's reciprocal.
    """
    product, lanes = 1.0, lane_numbers(weights)
    for base in range(pitch - LANES, -1, -LANES):
        end, lowest = min(base + LANES, n + 1), max(base, 1)
        for k in range(end - 1, lowest - 1, -1):
            row, shares = weights + k * pitch, onward + k * pitch
            near = if_less(lanes, k - base, load(row + base), 0.0)
            counted = if_less(lanes, single_root and k > 1, 0.0, load(row) if base else near)
            at = row + LANES
            while before(at, row + base):
                counted, at = counted + load(at), at + LANES
            pivot = lane_sum(counted + near if base else counted)
            product, sums[k] = product * (pivot / sums[k]), 1 / pivot
            if not SMALLEST < product < 1 / SMALLEST:
                return math.nan, k
            h = 0
            while before(row + h, row + base):
                heads, at = load(row + h) * (1 / pivot), row - pitch
                store(shares + h, heads)
                while before(weights + (base - 1) * pitch, at):
                    store(at + h, multiply_add(heads, at[k], load(at + h)))
                    at -= pitch
                h += LANES
            near, at = near * (1 / pivot), row - pitch
            store(shares + base, near)
            while before(weights, at):
                store(at + base, multiply_add(near, at[k], load(at + base)))
                at -= pitch
        panel = onward + base * pitch
        add_matrix_product(weights + base, pitch, 1, panel, base, end - base, base, pitch, weights)
    return product, 0


@inline
def _differentiate(
    weights: Pointer, onward: Pointer, reciprocals: Pointer, n: int, pitch: int, single_root: bool,
    out: Pointer,
) -> None:  # fmt: skip
    """Add the derivative of the log of the sum for each weight to zeros, putting the words back in turn."""
    zero, lanes, turned = filled(out, 0.0, LANES), lane_numbers(out), out + pitch * pitch
    for base in range(0, pitch, LANES):
        end, panel = min(base + LANES, n + 1), onward + base * pitch
        for h in range(end):
            store(turned + h * pitch, maximum(gather_scores(panel + h, pitch, end - base), 0.0))
        add_matrix_product(weights + base, 1, pitch, out, LANES, base, base, pitch, out + base * pitch)
        add_matrix_product(out, pitch, 1, turned, base, base, LANES, pitch, out + base)
        for k in range(max(base, 1), end):
            row, shares, later = out + k * pitch, onward + k * pitch, load(turned + k * pitch)
            near, at, column = zero, out + pitch, weights + pitch + k
            while before(at, row):
                near = multiply_add(load(at + base), column[0], near)
                store(at + base, multiply_add(later, at[k], load(at + base)))
                at, column = at + pitch, column + pitch
            store(row + base, near)
            passing, h = near * load(shares + base), 0
            while before(row + h, row + base):
                sums, at, column = load(row + h), out + base * pitch, weights + base * pitch + k
                while before(at, row):
                    sums, at, column = multiply_add(load(at + h), column[0], sums), at + pitch, column + pitch
                store(row + h, sums)
                passing, h = multiply_add(sums, load(shares + h), passing), h + LANES
            rest, h = 1 - lane_sum(passing), 0
            while before(row + h, row + base + 1):
                sums = load(row + h) + if_less(lanes, (single_root and k > 1) - h, 0.0, rest)
                store(row + h, if_less(lanes, k - h, maximum(sums * reciprocals[k], 0.0), 0.0))
                h += LANES
            even, odd, at, column = zero, zero, row, turned
            while k + 1 < end and before(at, row + k):  # row[k] is zero, and evens out the count
                even = multiply_add(load(column), at[0], even)
                odd = multiply_add(load(column + pitch), at[1], odd)
                at, column = at + 2, column + 2 * pitch
            store(row + base, if_less(k - base, lanes, even + odd, load(row + base)))


@inline
def _exchange(rows: Pointer, word: int, n: int, pitch: int) -> None:
    """Swap a word with the first one, as dependent and as head."""
    for at in range(n + 1):
        rows[pitch + at], rows[word * pitch + at] = rows[word * pitch + at], rows[pitch + at]
    for at in range(pitch, (n + 1) * pitch, pitch):
        rows[at + 1], rows[at + word] = rows[at + word], rows[at + 1]


@kernel
def _inside(
    first: int, last: int, lengths: Array, scratch: Array, arcs: Array, single_root: bool,
    log_partitions: Array, marginals: Array,
) -> None:  # fmt: skip
    """Leaves NaN for a sentence that it cannot do."""
    size, heads = arcs.shape[1], aligned(address(scratch))
    for sentence in range(first, last):
        n = lengths[sentence]
        pitch = pitch_for(n)
        cells = pitch * pitch
        weights, onward, derivatives = heads + cells, heads + 2 * cells, heads + 3 * cells
        store(onward, 0.0)
        for at in range(0, pitch, LANES):
            store(weights + at, 0.0)
        moved = 0
        while True:
            shift = _exp(address(arcs) + sentence * size * size, size, n, pitch, heads, weights)
            if moved:
                _exchange(weights, moved, n, pitch)
            total, stuck = _eliminate(weights, onward, heads, n, pitch, single_root)
            if moved or stuck <= 1 or not single_root:
                break
            moved = stuck  # it has no head left but the root, so it must go last
        log_partitions[sentence] = shift + math.log(total)
        if marginals.size == 0 or math.isnan(log_partitions[sentence]):
            continue
        for at in range(0, cells, LANES):
            store(derivatives + at, 0.0)
        _differentiate(weights, onward, heads, n, pitch, single_root, derivatives)
        if moved:
            _exchange(derivatives, moved, n, pitch)
        packed = address(marginals) + sentence * marginals.shape[1]
        for at in range(pitch, (n + 1) * pitch, LANES):
            marginal = minimum(load(heads + at) * load(derivatives + at), 1.0)
            # A subnormal gradient would slow down every matrix product after this one.
            store(packed + at, if_less(marginal, 1e-30, 0.0, marginal))


@kernel
def _unpack(lengths: Array, log_partitions: Array, marginals: Array, weights: Array, gradient: Array) -> None:
    size = gradient.shape[1]
    for sentence in range(len(lengths)):
        n, weight = lengths[sentence], weights[sentence]
        if weight == 0 or math.isnan(log_partitions[sentence]):
            continue
        for word in range(1, n + 1):
            packed = address(marginals) + sentence * marginals.shape[1] + word * pitch_for(n)
            row = address(gradient) + (sentence * size + word) * size
            for h in range(0, n + 1, LANES):
                store_first(row + h, n + 1 - h, load(packed + h) * weight)


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    (arcs,), lengths = problem.arrays()
    batch, size, _ = arcs.shape
    cells = size * (size + LANES)
    log_partitions, marginals = np.empty(batch), np.empty((batch, cells if keep else 0), arcs.dtype)
    room = 5 * (size + LANES) ** 2, np.float64
    spread(_inside, lengths, (0.2, 3), room, arcs, problem.single_root, log_partitions, marginals)
    if not math.isnan(log_partitions.sum()):
        return torch.from_numpy(log_partitions), (log_partitions, marginals, None)
    hard = np.flatnonzero(np.isnan(log_partitions))
    reach = lengths[hard].max() + 1
    scores = torch.from_numpy(arcs[hard, :reach, :reach])
    rest = Problem((scores,), torch.from_numpy(lengths[hard]), problem.single_root)
    totals = log_partitions.copy()
    found, state = elimination.inside(rest, keep)
    totals[hard] = found.numpy()
    return torch.from_numpy(totals), (log_partitions, marginals, (hard, reach, rest, state))


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    (arcs,), lengths = problem.arrays()
    gradient = np.zeros(arcs.shape, arcs.dtype)
    _unpack(lengths, *state[:2], weights.numpy(), gradient)
    if state[2]:
        hard, reach, rest, inner = state[2]
        gradient[hard, :reach, :reach] = elimination.outside(rest, inner, weights[hard])[0].numpy()
    return (torch.from_numpy(gradient),)


def best(problem: Problem) -> Tensor:
    (arcs,), lengths = problem.arrays()
    batch, size, _ = arcs.shape
    nodes, heads = np.empty((batch, 8 * size), np.int64), np.full((batch, size - 1), -1, np.int64)
    room = 2 * size * (size + LANES), np.float64
    spread(arborescence.best, lengths, (4, 2), room, arcs, problem.single_root, nodes, heads)
    return torch.from_numpy(heads)
