"""Eisner's algorithm. Position 0 is the root, and a span [i, j] includes both ends.

    pair[i, j]  = sum over k of  right[i, k] * left[k + 1, j]
    to_right[i, j] = pair[i, j] * arc(i -> j)        to_left[i, j] = pair[i, j] * arc(j -> i)
    right[i, j] = sum over k of  to_right[i, k] * right[k, j]
    left[i, j]  = sum over k of  left[i, k] * to_left[k, j]

A sentence's chart holds right, left, to_right, to_left and pair, in that order. Its marginals omit pair.
"""

from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from .. import Problem
from . import given, splits
from .launch import check_reach, doubles, kernel, launch
from .splits import share, total
from .sums import INF, best_term, finish, to_differentiate, to_trace

score, count = given.EISNER.score, given.EISNER.add


@kernel
def _inside(
    lengths: tl.tensor, arcs: tl.tensor, chart: tl.tensor, results: tl.tensor, size: int, single_root: int,
    MAX: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    DTYPE: tl.constexpr = arcs.dtype.element_ty
    sentence, field = tl.program_id(0).to(tl.int64), size * size
    left, to_right, to_left, pair = field, 2 * field, 3 * field, 4 * field
    n, lane = tl.load(lengths + sentence).to(tl.int32), tl.arange(0, TILE)
    arcs += sentence * field
    chart += sentence * 5 * field
    for base in range(0, n + 1, TILE):
        i = base + lane
        tl.store(chart + i, 0.0, i <= n)
        tl.store(chart + left + i, 0.0, i <= n)
    tl.debug_barrier()  # the first pairs read these
    for width in range(1, n + 1):
        for base in range(0, n + 1 - width, TILE):
            i = base + lane
            at, spans = width * size + i, i + width <= n
            value = total(chart, i, left + at - size + 1, width, size, spans, DTYPE, MAX, TILE)
            rightwards = tl.load(arcs + (i + width) * size + i, spans, other=-INF)
            leftwards = tl.load(arcs + i * size + i + width, spans & (i > 0), other=-INF)
            tl.store(chart + pair + at, value, spans)
            tl.store(chart + to_right + at, value + rightwards.to(tl.float64), spans)
            tl.store(chart + to_left + at, value + leftwards.to(tl.float64), spans)
        # Above, only right and left were read. Below, the arcs just written are, and narrower right and left.
        tl.debug_barrier()
        for base in range(0, n + 1 - width, TILE):
            i = base + lane
            at, spans = width * size + i, i + width <= n
            first, second = to_right + size + i, at - size + 1
            value = total(chart, first, second, width, size, spans, DTYPE, MAX, TILE)
            # A single root is complete only at the last word, so it cannot take a second child.
            tl.store(chart + at, tl.where((single_root != 0) & (i == 0) & (width < n), -INF, value), spans)
            value = total(chart, left + i, to_left + at, width, size, spans, DTYPE, MAX, TILE)
            tl.store(chart + left + at, value, spans)
        tl.debug_barrier()  # the next width, or `finish`, reads this one's right and left
    finish(chart + n * size, n, results + sentence)


@kernel
def _outside(
    lengths: tl.tensor, chart: tl.tensor, log_partitions: tl.tensor, weights: tl.tensor, marginals: tl.tensor,
    gradient: tl.tensor, size: int, TILE: tl.constexpr,
) -> None:  # fmt: skip
    sentence, field = tl.program_id(0).to(tl.int64), size * size
    left, to_right, to_left, pair = field, 2 * field, 3 * field, 4 * field
    n, weight = to_differentiate(lengths, log_partitions, weights, sentence)
    lane = tl.arange(0, TILE)
    chart += sentence * 5 * field
    marginals += sentence * 4 * field
    gradient += sentence * field
    for width in range(n, 0, -1):
        for base in range(0, n + 1 - width, TILE):
            i = base + lane
            at, spans = width * size + i, i + width <= n
            value = tl.load(chart + at, spans, other=-INF)
            marginal = tl.where(width == n, 1.0, tl.load(marginals + at, spans, other=0.0))
            summed = spans & (value > -INF)  # what a single root ruled out is no longer the sum of its terms
            first, second = to_right + size + i, at - size + 1
            share(chart, marginals, first, second, width, size, summed, value, marginal, TILE)
            value = tl.load(chart + left + at, spans, other=-INF)
            marginal = tl.load(marginals + left + at, spans, other=0.0)
            share(chart, marginals, left + i, to_left + at, width, size, spans, value, marginal, TILE)
        # Above, four different items were added to, right and left only at narrower widths than those read.
        # Below, this width's arcs are read, and right and left are added to again.
        tl.debug_barrier()
        for base in range(0, n + 1 - width, TILE):
            i = base + lane
            at, spans = width * size + i, i + width <= n
            rightwards = tl.load(marginals + to_right + at, spans, other=0.0)
            leftwards = tl.load(marginals + to_left + at, spans, other=0.0)
            tl.store(gradient + (i + width) * size + i, tl.minimum(rightwards, 1.0) * weight, spans)
            tl.store(gradient + i * size + i + width, tl.minimum(leftwards, 1.0) * weight, spans & (i > 0))
            value, marginal = tl.load(chart + pair + at, spans, other=-INF), rightwards + leftwards
            share(chart, marginals, i, left + at - size + 1, width, size, spans, value, marginal, TILE)
        tl.debug_barrier()  # the next width reads right and left, and adds to them


@kernel
def _trace(
    lengths: tl.tensor, chart: tl.tensor, highest: tl.tensor, queue: tl.tensor, heads: tl.tensor, size: int,
    TILE: tl.constexpr,
) -> None:  # fmt: skip
    """An entry of the queue is a head and the far end of what hangs from it. Each yields one child."""
    sentence, field = tl.program_id(0).to(tl.int64), size * size
    n = to_trace(lengths, highest, sentence)
    right = chart + sentence * 5 * field
    left, to_right, to_left = right + field, right + 2 * field, right + 3 * field
    queue += sentence * size
    queued = tl.full((), 1, tl.int32)
    tl.store(queue, n)
    for done in range(n):
        # One thread wrote the entry and all read it. Entries are only appended, so none is overwritten.
        tl.debug_barrier()
        entry = tl.load(queue + done)
        head, end = entry // size, entry % size
        if head < end:
            rest = right + (end - head - 1) * size + head + 1
            child = head + 1 + best_term(to_right + size + head, size, rest, 1 - size, end - head, -1, TILE)
        else:
            arc = to_left + (head - end) * size + end
            child = end + best_term(left + end, size, arc, 1 - size, head - end, -1, TILE)
        tl.store(heads + sentence * (size - 1) + child - 1, head)
        i, j = tl.minimum(head, child), tl.maximum(head, child)
        k = i + best_term(right + i, size, left + (j - i - 1) * size + i + 1, 1 - size, j - i, -1, TILE)
        tl.store(queue + queued, child * size + end, child != end)
        queued += (child != end).to(tl.int32)
        tl.store(queue + queued, i * size + k, i != k)
        queued += (i != k).to(tl.int32)
        tl.store(queue + queued, j * size + k + 1, j != k + 1)
        queued += (j != k + 1).to(tl.int32)


def _fill(problem: Problem, maximum: bool) -> tuple[Tensor, Tensor]:
    (arcs,) = problem.scores
    batch, size, _ = arcs.shape
    check_reach(5 * size * size)
    chart, results = doubles(arcs, batch, 5, size, size), doubles(arcs, batch)
    options = size, int(problem.single_root), maximum, splits.TILE
    launch(_inside, (batch,), splits.WARPS, problem.lengths, arcs, chart, results, *options)
    return chart, results


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    state = _fill(problem, maximum=False)
    return state[1], state if keep else None


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    (arcs,) = problem.scores
    batch, size, _ = arcs.shape
    marginals, gradient = arcs.new_zeros(batch, 4, size, size), torch.zeros_like(arcs)
    launch(
        _outside,
        (batch,),
        splits.WARPS,
        problem.lengths,
        *state,
        weights,
        marginals,
        gradient,
        size,
        splits.TILE,
    )
    return (gradient,)


def best(problem: Problem) -> Tensor:
    lengths = problem.lengths
    batch, size, _ = problem.scores[0].shape
    state = _fill(problem, maximum=True)
    queue = lengths.new_empty(batch, size, dtype=torch.int32)
    heads = lengths.new_full((batch, size - 1), -1)
    launch(_trace, (batch,), 1, lengths, *state, queue, heads, size, splits.TILE)
    return heads
