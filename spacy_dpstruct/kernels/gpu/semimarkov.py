"""Semi-Markov chains. Transitions may vary by position, so with a width of one this serves any linear chain.

    enter[0] = start          enter[t] = sum over labels p of  leave[t][p] * transitions[p, :]
    leave[t] = sum over widths w of  enter[t - w] * segment(t - w, w)

The end scores are the transitions to a last position that has one label, so the result is `enter[n][0]`.

A sentence's chart has fields of `[T + 1, C]`: enter, leave, then the shift of each, then the total of each.
With those the outside pass repeats the very terms that were summed, so no mass leaks over a long chain.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import Problem
from . import given, shared
from .launch import check_reach, doubles, kernel, launch
from .sums import best_term, finish, log_sum, terms, to_differentiate, to_trace

score, count = given.SEMIMARKOV.score, given.SEMIMARKOV.add
TILE = 32  # labels that are handled at once, on each side of a transition
WIDTHS = 8  # segment widths that are handled at once
WARPS = 4


@triton.jit
def _step(
    transitions: tl.tensor, end: tl.tensor, t: int, n: tl.tensor, stride: int, labels: int
) -> tuple[tl.tensor, tl.tensor]:
    """The table of scores that follows word t, and how many columns it has."""
    return tl.where(t < n, transitions + tl.cast(t - 1, tl.int64) * stride, end), tl.where(t < n, labels, 1)


@triton.jit
def _keep(
    cell: tl.tensor, field: tl.tensor, value: tl.tensor, shift: tl.tensor, total: tl.tensor, lanes: tl.tensor,
    MAX: tl.constexpr,
) -> None:  # fmt: skip
    tl.store(cell, value, lanes)
    if not MAX:
        tl.store(cell + 2 * field, shift, lanes)
        tl.store(cell + 4 * field, total, lanes)


@triton.jit
def _amounts(
    values: tl.tensor, shifts: tl.tensor, units: tl.tensor, used: tl.tensor, dtype: tl.constexpr
) -> tl.tensor:
    """The marginals of terms. A sum's unit is its marginal over its total."""
    scaled = tl.exp((values - tl.load(shifts, used, other=0.0)).to(dtype))
    return scaled * tl.load(units, used, other=0.0)


@triton.jit
def _set_unit(unit: tl.tensor, marginal: tl.tensor, total: tl.tensor, lanes: tl.tensor) -> None:
    # A total is zero or at least one. Division in float64 is rounded without bias.
    tl.store(unit, marginal.to(tl.float64) / tl.maximum(tl.load(total, lanes, other=1.0), 0.5), lanes)


@kernel
def _inside(
    lengths: tl.tensor, segments: tl.tensor, transitions: tl.tensor, start: tl.tensor, end: tl.tensor,
    chart: tl.tensor, results: tl.tensor, size: int, widest: int, labels: int, stride: int,
    MAX: tl.constexpr, TILE: tl.constexpr, WIDTHS: tl.constexpr,
) -> None:  # fmt: skip
    DTYPE: tl.constexpr = segments.dtype.element_ty
    sentence, field = tl.program_id(0).to(tl.int64), (size + 1) * labels
    n, lane = tl.load(lengths + sentence).to(tl.int32), tl.arange(0, TILE)
    segments += sentence * size * widest * labels
    transitions += sentence * (size - 1) * stride
    enter = chart + sentence * (2 if MAX else 6) * field
    for base in range(0, labels, TILE):
        c = base + lane
        tl.store(enter + c, tl.load(start + c, c < labels), c < labels)
    tl.debug_barrier()  # the first segments read these
    for t in range(1, n + 1):
        leave = enter + field + t * labels
        for base in range(0, labels, TILE):
            c = base + lane
            before, last_word = enter + (t - 1) * labels + c, segments + (t - 1) * widest * labels + c
            value, shift, total = log_sum(
                before, -labels, last_word, (1 - widest) * labels, tl.minimum(t, widest), -1, c < labels,
                DTYPE, MAX, WIDTHS,
            )  # fmt: skip
            _keep(leave + c, field, value, shift, total, c < labels, MAX)
        tl.debug_barrier()  # only leave[t] was written, and now every label reads all of it
        table, columns = _step(transitions, end, t, n, stride, labels)
        for base in range(0, columns, TILE):
            c = base + lane
            value, shift, total = log_sum(
                leave, 1, table + c, columns, labels, -1, c < columns, DTYPE, MAX, TILE
            )
            _keep(enter + t * labels + c, field, value, shift, total, c < columns, MAX)
        tl.debug_barrier()  # the next position, or `finish`, reads enter[t]
    finish(enter + n * labels, n, results + sentence)


@kernel
def _outside(
    lengths: tl.tensor, segments: tl.tensor, transitions: tl.tensor, end: tl.tensor, chart: tl.tensor,
    log_partitions: tl.tensor, weights: tl.tensor, units: tl.tensor,
    d_segments: tl.tensor, d_start: tl.tensor, d_end: tl.tensor, pitch: int, size: int, widest: int,
    labels: int, stride: int, TILE: tl.constexpr, WIDTHS: tl.constexpr,
) -> None:  # fmt: skip
    """Each item gathers its marginal from the sums that it is a term of. `units` holds enter and leave."""
    DTYPE: tl.constexpr = segments.dtype.element_ty
    sentence, field = tl.program_id(0).to(tl.int64), (size + 1) * labels
    n, weight = to_differentiate(lengths, log_partitions, weights, sentence)
    lane = tl.arange(0, TILE)
    transitions += sentence * (size - 1) * stride
    chart += sentence * 6 * field
    units += sentence * 2 * field
    _set_unit(units + n * labels, tl.full((), 1.0, tl.float64), chart + 4 * field + n * labels, n > 0)
    for t in range(n, 0, -1):
        tl.debug_barrier()  # every label reads all the units of enter[t], written last
        row = t * labels
        table, columns = _step(transitions, end, t, n, stride, labels)
        for base in range(0, labels, TILE):
            p = base + lane
            pairs = tl.full((TILE, TILE), 0.0, DTYPE)
            for first in range(0, columns, TILE):
                c = first + lane
                values = terms(
                    chart + field + row, 1, table + c, columns, p[:, None], p[:, None] < labels, c < columns
                )
                pairs += _amounts(values, chart + 2 * field + row + c, units + row + c, c < columns, DTYPE)
            leaving = tl.sum(pairs, 1)
            _set_unit(units + field + row + p, leaving, chart + 5 * field + row + p, p < labels)
            if t == n:
                tl.store(d_end + sentence * pitch + p, leaving * weight, p < labels)
        tl.debug_barrier()  # the units of leave[t] are now read, and only those of enter[t - 1] written
        for base in range(0, labels, TILE):
            label = base + lane
            before = row - labels + label
            parts = tl.full((WIDTHS, TILE), 0.0, DTYPE)
            cell = (sentence * size + t - 1) * widest * labels + label
            for narrowest in range(0, tl.minimum(n - t + 1, widest), WIDTHS):
                k = narrowest + tl.arange(0, WIDTHS)[:, None]
                widths = (k < widest) & (t + k <= n)
                fits = widths & (label < labels)
                after = field + (t + k) * labels + label
                sums = terms(chart + before, 0, segments + cell, labels, k, widths, label < labels)
                amounts = _amounts(sums, chart + 2 * field + after, units + after, fits, DTYPE)
                tl.store(d_segments + cell + k * labels, tl.minimum(amounts, 1.0) * weight, fits)
                parts += amounts
            entering = tl.sum(parts, 0)
            if t == 1:
                tl.store(d_start + sentence * pitch + label, entering * weight, label < labels)
            else:
                _set_unit(units + before, entering, chart + 4 * field + before, label < labels)


@kernel
def _transition_gradient(
    lengths: tl.tensor, transitions: tl.tensor, chart: tl.tensor, log_partitions: tl.tensor,
    weights: tl.tensor, units: tl.tensor, gradient: tl.tensor, pitch: int, size: int, labels: int,
    stride: int, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """One program for each sentence and tile of the table. It reads only what earlier launches wrote."""
    sentence, field = tl.program_id(0).to(tl.int64), (size + 1) * labels
    n, weight = to_differentiate(lengths, log_partitions, weights, sentence)
    p = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    c = tl.program_id(2) * TILE + tl.arange(0, TILE)
    used = (p < labels) & (c < labels)
    chart += sentence * 6 * field
    units += sentence * 2 * field
    totals = tl.full((TILE, TILE), 0.0, tl.float64)
    for t in range(1, n):
        row, table = t * labels, (sentence * (size - 1) + t - 1) * stride + c
        values = terms(chart + field + row, 1, transitions + table, labels, p, p < labels, c < labels)
        amounts = _amounts(values, chart + 2 * field + row + c, units + row + c, c < labels, weight.dtype)
        totals += amounts.to(tl.float64)
        if stride > 0:
            tl.store(gradient + table + p * labels, amounts * weight, used)
    if (stride == 0) & (n > 1):
        tl.store(gradient + sentence * pitch + p * labels + c, totals * weight, used)


@kernel
def _trace(
    lengths: tl.tensor, segments: tl.tensor, transitions: tl.tensor, end: tl.tensor, chart: tl.tensor,
    highest: tl.tensor, backwards: tl.tensor, rows: tl.tensor, size: int, widest: int, labels: int,
    stride: int, TILE: tl.constexpr,
) -> None:  # fmt: skip
    sentence, field = tl.program_id(0).to(tl.int64), (size + 1) * labels
    n = to_trace(lengths, highest, sentence)
    segments += sentence * size * widest * labels
    transitions += sentence * (size - 1) * stride
    chart += sentence * 2 * field
    backwards += sentence * size * 3
    t, label, found = n, 0 * n, 0 * n
    while t > 0:
        table, columns = _step(transitions, end, t, n, stride, labels)
        label = best_term(chart + field + t * labels, 1, table + label, columns, labels, -1, TILE)
        begin = tl.maximum(t - widest, 0)
        if t - begin > 1:
            segment = segments + (begin * widest + t - begin - 1) * labels + label
            begin += best_term(
                chart + begin * labels + label, labels, segment, (widest - 1) * labels, t - begin, -1, TILE
            )
        tl.store(backwards + 3 * found, begin)
        tl.store(backwards + 3 * found + 1, t)
        tl.store(backwards + 3 * found + 2, label)
        t, found = begin, found + 1
    tl.debug_barrier()  # one thread wrote the segments, last first, and all turn them round
    for base in range(0, 3 * found, TILE):
        at = base + tl.arange(0, TILE)
        values = tl.load(backwards + 3 * (found - 1 - at // 3) + at % 3, at < 3 * found)
        tl.store(rows + sentence * size * 3 + at, values, at < 3 * found)


def _sizes(problem: Problem) -> tuple[int, int, int, int]:
    _, size, widest, labels = problem.scores[0].shape
    return size, widest, labels, shared.stride(problem)


def _tiles(problem: Problem) -> tuple[int, int]:
    return TILE, WIDTHS if problem.scores[0].shape[2] > 1 else 1


def _fill(problem: Problem, maximum: bool) -> tuple[Tensor, Tensor]:
    lengths = problem.lengths
    batch, size, widest, labels = problem.scores[0].shape
    check_reach(labels * max((size + 1) * max(widest, 6), labels))
    chart, results = doubles(lengths, batch, 2 if maximum else 6, size + 1, labels), doubles(lengths, batch)
    options = *_sizes(problem), maximum, *_tiles(problem)
    launch(_inside, (batch,), WARPS, lengths, *problem.scores, chart, results, *options)
    return chart, results


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    state = _fill(problem, maximum=False)
    return state[1], state if keep else None


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    (segments, transitions, _, end), lengths = problem.scores, problem.lengths
    size, _, labels, stride = sizes = _sizes(problem)
    batch, tiles = len(lengths), -(-labels // TILE)
    gradients = tuple(map(torch.zeros_like, problem.scores))
    both = *state, weights, segments.new_empty(batch, 2, size + 1, labels)
    with shared.one_a_sentence(gradients) as ((d_segments, d_transitions, d_start, d_end), pitch):
        tensors = lengths, segments, transitions, end, *both, d_segments, d_start, d_end
        launch(_outside, (batch,), WARPS, *tensors, pitch, *sizes, *_tiles(problem))
        tensors = lengths, transitions, *both, d_transitions
        launch(
            _transition_gradient, (batch, tiles, tiles), WARPS, *tensors, pitch, size, labels, stride, TILE
        )
    return gradients


def best(problem: Problem) -> Tensor:
    (segments, transitions, _, end), lengths = problem.scores, problem.lengths
    batch, size = segments.shape[:2]
    state = _fill(problem, maximum=True)
    backwards, rows = lengths.new_empty(batch, size, 3), lengths.new_full((batch, size, 3), -1)
    tensors = lengths, segments, transitions, end, *state, backwards, rows
    launch(_trace, (batch,), 1, *tensors, *_sizes(problem), TILE)
    return rows
