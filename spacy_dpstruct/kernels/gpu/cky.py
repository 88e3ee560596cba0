"""CKY over labelled spans.

    below[i, j] = sum over k of  as_left[i, k] * as_right[k, j]        one for a single word
    as_right[i, j] = sum over labels of  below[i, j] * span(i, j, label)
    as_left[i, j]  = the same, but without the null label if the span is wider than a word

The root counts as a right child. A sentence's chart holds as_right, as_left and below, in that order.
Its marginals omit below.
"""

from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from .. import Problem
from . import given, splits
from .launch import check_reach, doubles, kernel, launch
from .splits import share, total
from .sums import INF, best_term, finish, fraction, log_sum, terms, to_differentiate, to_trace

score, count = given.CKY.score, given.CKY.add
LABELS = 8  # handled at once


@kernel
def _inside(
    lengths: tl.tensor, scores: tl.tensor, chart: tl.tensor, results: tl.tensor, size: int, labels: int,
    null: int, MAX: tl.constexpr, TILE: tl.constexpr, LABELS: tl.constexpr,
) -> None:  # fmt: skip
    DTYPE: tl.constexpr = scores.dtype.element_ty
    sentence, field = tl.program_id(0).to(tl.int64), size * size
    n, lane = tl.load(lengths + sentence).to(tl.int32), tl.arange(0, TILE)
    scores += sentence * field * labels
    chart += sentence * 3 * field
    for width in range(1, n + 1):
        for base in range(0, n + 1 - width, TILE):
            i = base + lane
            at, spans = width * size + i, i + width <= n
            first, second = field + size + i, at - size + 1
            value = total(chart, first, second, width - 1, size, spans, DTYPE, MAX, TILE)
            tl.store(chart + 2 * field + at, tl.where(width > 1, value, 0.0), spans)
        tl.debug_barrier()  # all of a span's labels read `below`, and nothing else of the chart
        for base in range(0, n + 1 - width, TILE):
            i = base + lane
            at, spans = width * size + i, i + width <= n
            below, cell = chart + 2 * field + at, scores + (i * size + i + width) * labels
            as_right, _, _ = log_sum(below, 0, cell, 1, labels, -1, spans, DTYPE, MAX, LABELS)
            as_left = as_right
            if (null >= 0) & (width > 1):
                as_left, _, _ = log_sum(below, 0, cell, 1, labels, null, spans, DTYPE, MAX, LABELS)
            tl.store(chart + at, as_right, spans)
            # A span at the sentence's start is never a right child, but NaN in its null label must show.
            tl.store(chart + field + at, tl.where(as_right < INF, as_left, INF), spans)
        tl.debug_barrier()  # the next width, or `finish`, reads these
    finish(chart + n * size, n, results + sentence)


@kernel
def _outside(
    lengths: tl.tensor, scores: tl.tensor, chart: tl.tensor, log_partitions: tl.tensor, weights: tl.tensor,
    marginals: tl.tensor, gradient: tl.tensor, size: int, labels: int, null: int,
    TILE: tl.constexpr, LABELS: tl.constexpr,
) -> None:  # fmt: skip
    DTYPE: tl.constexpr = scores.dtype.element_ty
    sentence, field = tl.program_id(0).to(tl.int64), size * size
    n, weight = to_differentiate(lengths, log_partitions, weights, sentence)
    lane = tl.arange(0, TILE)
    chart += sentence * 3 * field
    marginals += sentence * 2 * field
    for width in range(n, 0, -1):
        for base in range(0, n + 1 - width, TILE):
            i = base + lane
            at, spans = width * size + i, i + width <= n
            below = chart + 2 * field + at
            right = tl.where(width == n, 1.0, tl.load(marginals + at, spans, other=0.0))
            left = tl.load(marginals + field + at, spans, other=0.0)
            as_right = tl.load(chart + at, spans, other=0.0)
            as_left = tl.load(chart + field + at, spans, other=0.0)
            cell = (sentence * field + i * size + i + width) * labels
            for lowest in range(0, labels, LABELS):
                label = lowest + tl.arange(0, LABELS)[:, None]
                values = terms(below, 0, scores + cell, 1, label, label < labels, spans)
                amounts = right * fraction(values, as_right, DTYPE)
                values = tl.where((label == null) & (width > 1), -INF, values)
                amounts += left * fraction(values, as_left, DTYPE)
                tl.store(gradient + cell + label, tl.minimum(amounts, 1.0) * weight, (label < labels) & spans)
            value = tl.load(below, spans, other=0.0)
            first, second = field + size + i, at - size + 1
            share(chart, marginals, first, second, width - 1, size, spans, value, left + right, TILE)
        # This width's marginals were read, and only narrower ones added to, which the next width reads.
        tl.debug_barrier()


@kernel
def _trace(
    lengths: tl.tensor, scores: tl.tensor, chart: tl.tensor, highest: tl.tensor, rows: tl.tensor,
    size: int, labels: int, null: int, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """A subtree of w words fills 2w - 1 rows, so a parent knows both children's rows and needs no stack."""
    sentence, field = tl.program_id(0).to(tl.int64), size * size
    n = to_trace(lengths, highest, sentence)
    scores += sentence * field * labels
    chart += sentence * 3 * field
    rows += sentence * (2 * size - 3) * 3
    tl.store(rows, 0, n > 0)
    tl.store(rows + 1, n, n > 0)
    previous = tl.full((), -1, tl.int32)
    for number in range(2 * n - 1):
        # One thread wrote the row's start and end, and all read them. No cell is written twice.
        tl.debug_barrier()
        row = rows + 3 * number
        i, j = tl.load(row).to(tl.int32), tl.load(row + 1).to(tl.int32)
        at, cell = (j - i) * size + i, scores + (i * size + j) * labels
        # In preorder, a left child comes straight after its parent and starts where that does.
        barred = tl.where((i == previous) & (j - i > 1), null, -1)
        tl.store(row + 2, best_term(chart + 2 * field + at, 0, cell, 1, labels, barred, TILE))
        previous = i
        if j - i > 1:
            width = 1 + best_term(
                chart + field + size + i, size, chart + at - size + 1, 1 - size, j - i - 1, -1, TILE
            )
            tl.store(row + 3, i)
            tl.store(row + 4, i + width)
            tl.store(row + 6 * width, i + width)
            tl.store(row + 6 * width + 1, j)


def _sizes(problem: Problem) -> tuple[int, int, int]:
    _, _, size, labels = problem.scores[0].shape
    return size, labels, problem.null_label


def _fill(problem: Problem, maximum: bool) -> tuple[Tensor, Tensor]:
    (scores,) = problem.scores
    batch, size = scores.shape[:2]
    check_reach(size * size * max(scores.shape[3], 3))
    chart, results = doubles(scores, batch, 3, size, size), doubles(scores, batch)
    options = *_sizes(problem), maximum, splits.TILE, LABELS
    launch(_inside, (batch,), splits.WARPS, problem.lengths, scores, chart, results, *options)
    return chart, results


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    state = _fill(problem, maximum=False)
    return state[1], state if keep else None


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    (scores,) = problem.scores
    batch, size = scores.shape[:2]
    marginals, gradient = scores.new_zeros(batch, 2, size, size), torch.zeros_like(scores)
    tensors = problem.lengths, scores, *state, weights, marginals, gradient
    launch(_outside, (batch,), splits.WARPS, *tensors, *_sizes(problem), splits.TILE, LABELS)
    return (gradient,)


def best(problem: Problem) -> Tensor:
    (scores,) = problem.scores
    batch, size = scores.shape[:2]
    state = _fill(problem, maximum=True)
    rows = problem.lengths.new_full((batch, max(2 * size - 3, 0), 3), -1)
    launch(_trace, (batch,), 1, problem.lengths, scores, *state, rows, *_sizes(problem), splits.TILE)
    return rows
