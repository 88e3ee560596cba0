"""Second-order Eisner (McDonald and Pereira 2006). `right`, `left` and `pair` are as in `eisner`.

    to_right[i, j] = arc(i -> j) * (left[i + 1, j] + sum of  to_right[i, k] * pair[k, j] * sibling(j, i, k))
    to_left[i, j] = arc(j -> i) * (right[i, j - 1] + sum of  pair[i, k] * to_left[k, j] * sibling(i, j, k))

The lone term is that of a first child. The gradient is as large as the sibling scores, so it is never held
for later: `outside` sweeps again, and writes it with its weight.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from . import scoring, splits, wide
from .eisner import arcs_of_width
from .jit import Array, Pointer, Vector, inline, kernel
from .lanes import (
    LANES,
    exponent_of,
    filled,
    if_less,
    lane_max,
    lane_numbers,
    mantissa_of,
    maximum,
    minimum,
    multiply_add,
    power_of_two,
    without_avx512,
)
from .memory import address, aligned, gather_scores, load, scatter, store
from .threads import spread

score, count = scoring.SIBLINGS.score, scoring.SIBLINGS.count
FIELDS = 5 * splits.ITEM_FIELDS + 6  # five items and three kept sums


@inline
def _siblings(cell: Pointer, size: int, spans: int, skipped: int) -> Vector:
    """A score for each of neighbouring spans. The first `skipped` of them have no such part."""
    scores = gather_scores(cell, size * size + size + 1, spans)
    return if_less(lane_numbers(cell), skipped, -math.inf, scores)


@inline
def _total(
    first: Pointer, left: Pointer, right: Pointer, cell: Pointer, width: int, spans: int, skipped: int,
    size: int, pitch: int, field: int, terms: Pointer, invalid: Vector,
) -> tuple[Vector, Vector, Vector]:  # fmt: skip
    """The sum in brackets above. Each term is left in `terms`; operands and `cell` are those of k = i."""
    top = load(first + field)
    store(terms, load(first))
    store(terms + LANES, top)
    for k in range(1, width):
        scores = _siblings(cell + k, size, spans, skipped)
        invalid = wide.note_invalid(invalid, scores)
        mantissa, exponent = wide.exp(scores)
        one, other = left + k * pitch, right - k * (pitch - 1)
        exponent = exponent + load(one + field) + load(other + field)
        store(terms + 2 * k * LANES, mantissa * load(one) * load(other))
        store(terms + (2 * k + 1) * LANES, exponent)
        top = maximum(exponent, top)
    total = filled(terms, 0.0, LANES)
    for k in range(width):
        term = terms + 2 * k * LANES
        total = multiply_add(load(term), power_of_two(load(term + LANES) - top), total)
    return total, top, invalid


@inline
def _share(
    first: Pointer, left: Pointer, right: Pointer, cell: Pointer, out: Pointer, width: int, spans: int,
    skipped: int, size: int, pitch: int, field: int, terms: Pointer, marginal: Vector, weight: float,
) -> None:  # fmt: skip
    """Hand an arc's marginal down to the terms of its sum."""
    if lane_max(marginal) == 0 and weight == weight:
        return
    total, top, _ = _total(
        first, left, right, cell, width, spans, skipped, size, pitch, field, terms, marginal
    )
    unit = wide.per_unit(marginal, total)
    unit, shift = mantissa_of(unit), exponent_of(unit)
    for k in range(width):
        term = terms + 2 * k * LANES
        amount = load(term) * unit * power_of_two(load(term + LANES) - top + shift)
        one = (left + k * pitch if k else first) + 2 * field
        store(one, load(one) + amount)
        if k:
            other = right - k * (pitch - 1) + 2 * field
            store(other, load(other) + amount)
            amount = if_less(lane_numbers(out), skipped, 0.0, minimum(amount, 1.0) * weight)
            scatter(out + k, size * size + size + 1, spans, amount)


@kernel
def _sweep(
    first: int, last: int, lengths: Array, scratch: Array, arcs: Array, siblings: Array, single_root: bool,
    field: int, pitch: int, log_partitions: Array, weights: Array, d_arcs: Array, d_siblings: Array,
) -> None:  # fmt: skip
    without_avx512()
    size, item = arcs.shape[1], splits.ITEM_FIELDS * field
    right = aligned(address(scratch))
    left, to_right, to_left, pair = right + item, right + 2 * item, right + 3 * item, right + 4 * item
    sums, terms, zero = right + 5 * item, right + size * pitch, filled(right, 0.0, LANES)
    for sentence in range(first, last):
        if weights.size and weights[sentence] == 0:
            continue
        n, scores, invalid = lengths[sentence], address(arcs) + sentence * size * size, zero
        cells = address(siblings) + sentence * size * size * size
        for i in range(0, n + 1, LANES):
            splits.put(right + i, field, zero + 1.0, zero)
            splits.put(left + i, field, zero + 1.0, zero)
        for width in range(1, n + 1):
            row, spans = width * pitch, n + 1 - width
            for i in range(0, spans, LANES):
                at, corner = row + i, cells + i * (size * size + size + 1)
                rightwards, leftwards = arcs_of_width(scores, size, i, width, spans - i)
                invalid = wide.note_invalid(wide.note_invalid(invalid, rightwards), leftwards)
                total, power, invalid = _total(
                    left + at - pitch + 1, to_right + i, pair + at, corner + width * size * size, width,
                    spans - i, single_root - i, size, pitch, field, terms, invalid,
                )  # fmt: skip
                mantissa, exponent = wide.exp(rightwards)
                splits.put(to_right + at, field, total * mantissa, power + exponent)
                total, power, invalid = _total(
                    right + at - pitch, pair + i, to_left + at, corner + width * size, width,
                    spans - i, 1 - i, size, pitch, field, terms, invalid,
                )  # fmt: skip
                mantissa, exponent = wide.exp(leftwards)
                splits.put(to_left + at, field, total * mantissa, power + exponent)
            kept, onward = sums + row, row - pitch + 1
            splits.totals(right, left + onward, width, pitch, field, kept, spans)
            splits.totals(to_right + pitch, right + onward, width, pitch, field, kept + 2 * field, spans)
            splits.totals(left, to_left + row, width, pitch, field, kept + 4 * field, spans)
            for i in range(row, row + spans, LANES):
                splits.put(pair + i, field, load(sums + i), load(sums + i + field))
                splits.put(right + i, field, load(sums + i + 2 * field), load(sums + i + 3 * field))
                splits.put(left + i, field, load(sums + i + 4 * field), load(sums + i + 5 * field))
        result = splits.checked(wide.log(right[n * pitch], right[n * pitch + field]), invalid)
        log_partitions[sentence] = result
        if weights.size == 0 or result == -math.inf:
            continue

        weight = weights[sentence] * 1.0 if math.isfinite(result) else math.nan
        d_scores = address(d_arcs) + sentence * size * size
        d_cells = address(d_siblings) + sentence * size * size * size
        right[n * pitch + 2 * field] = 1.0
        for width in range(n, 0, -1):
            row, spans = width * pitch, n + 1 - width
            kept, onward = sums + row, row - pitch + 1
            splits.shares(
                to_right + pitch, right + onward, width, pitch, field, kept + 2 * field, spans, right + row
            )
            splits.shares(left, to_left + row, width, pitch, field, kept + 4 * field, spans, left + row)
            splits.shares(right, left + onward, width, pitch, field, kept, spans, pair + row)
            for i in range(0, spans, LANES):
                at, corner = row + i, i * (size * size + size + 1)
                place, marginal = corner + width * size * size, load(to_right + at + 2 * field)
                _share(
                    left + at - pitch + 1, to_right + i, pair + at, cells + place, d_cells + place, width,
                    spans - i, single_root - i, size, pitch, field, terms, marginal, weight,
                )  # fmt: skip
                diagonal = d_scores + i * (size + 1)
                scatter(diagonal + width * size, size + 1, spans - i, minimum(marginal, 1.0) * weight)
                place, marginal = corner + width * size, load(to_left + at + 2 * field)
                _share(
                    right + at - pitch, pair + i, to_left + at, cells + place, d_cells + place, width,
                    spans - i, 1 - i, size, pitch, field, terms, marginal, weight,
                )  # fmt: skip
                scatter(diagonal + width, size + 1, spans - i, minimum(marginal, 1.0) * weight)
            d_scores[width] = 0.0


@inline
def _best_sum(
    first: Pointer, left: Pointer, right: Pointer, cell: Pointer, width: int, spans: int, skipped: int,
    size: int, pitch: int, invalid: Vector,
) -> tuple[Vector, Vector]:  # fmt: skip
    top = load(first)
    for k in range(1, width):
        scores = _siblings(cell + k, size, spans, skipped)
        invalid = wide.note_invalid(invalid, scores)
        top = maximum(load(left + k * pitch) + load(right - k * (pitch - 1)) + scores, top)
    return top, invalid


@inline
def _best_term(first: Pointer, left: Pointer, right: Pointer, cell: Pointer, width: int, pitch: int) -> int:
    """Which term gave `_best_sum` its first lane; 0 for a first child."""
    top, chosen = first[0], 0
    for k in range(1, width):
        value = left[k * pitch] + right[k * (1 - pitch)] + cell[k]
        chosen = k if value > top else chosen
        top = value if value > top else top
    return chosen


@kernel
def _best(
    first: int, last: int, lengths: Array, scratch: Array, arcs: Array, siblings: Array, single_root: bool,
    field: int, pitch: int, stacks: Array, heads: Array,
) -> None:  # fmt: skip
    without_avx512()
    size = arcs.shape[1]
    right = aligned(address(scratch))
    left, to_right, to_left, pair = right + field, right + 2 * field, right + 3 * field, right + 4 * field
    for sentence in range(first, last):
        n, scores = lengths[sentence], address(arcs) + sentence * size * size
        cells, invalid = address(siblings) + sentence * size * size * size, filled(right, 0.0, LANES)
        for width in range(1, n + 1):
            row, spans = width * pitch, n + 1 - width
            for i in range(0, spans, LANES):
                at, corner = row + i, cells + i * (size * size + size + 1)
                rightwards, leftwards = arcs_of_width(scores, size, i, width, spans - i)
                invalid = wide.note_invalid(wide.note_invalid(invalid, rightwards), leftwards)
                top, invalid = _best_sum(
                    left + at - pitch + 1, to_right + i, pair + at, corner + width * size * size, width,
                    spans - i, single_root - i, size, pitch, invalid,
                )  # fmt: skip
                store(to_right + at, top + rightwards)
                top, invalid = _best_sum(
                    right + at - pitch, pair + i, to_left + at, corner + width * size, width,
                    spans - i, 1 - i, size, pitch, invalid,
                )  # fmt: skip
                store(to_left + at, top + leftwards)
            onward = row - pitch + 1
            splits.bests(right, left + onward, width, pitch, pair + row, spans)
            splits.bests(to_right + pitch, right + onward, width, pitch, right + row, spans)
            splits.bests(left, to_left + row, width, pitch, left + row, spans)
        if n == 0 or lane_max(invalid) > 0 or not math.isfinite(right[n * pitch]):
            continue

        # Each entry is a head and the far end of what hangs from it. Its children are found from outside in.
        stack, depth = address(stacks) + sentence * stacks.shape[1], 2
        stack[0], stack[1] = 0, n
        while depth:
            depth -= 2
            head, end = stack[depth], stack[depth + 1]
            width = abs(end - head)
            if width == 0:
                continue
            if head < end:
                rest = right + (width - 1) * pitch + head + 1
                child = head + 1 + splits.best_split(to_right + pitch + head, rest, width, pitch)
            else:
                child = end + splits.best_split(left + end, to_left + width * pitch + end, width, pitch)
            stack[depth], stack[depth + 1] = child, end
            depth += 2
            while True:
                heads[sentence, child - 1] = head
                i, width = min(head, child), abs(child - head)
                at, cell = width * pitch + i, cells + (child * size + head) * size + i
                if head > child:
                    k = _best_term(right + at - pitch, pair + i, to_left + at, cell, width, pitch)
                elif head or not single_root:
                    k = _best_term(left + at - pitch + 1, to_right + i, pair + at, cell, width, pitch)
                else:
                    k = 0
                if k == 0:
                    stack[depth], stack[depth + 1] = child, head + 1 if head < child else head - 1
                    depth += 2
                    break
                child, low, high = i + k, min(child, i + k), max(child, i + k)
                rest = left + (high - low - 1) * pitch + low + 1
                k = low + splits.best_split(right + low, rest, high - low, pitch)
                stack[depth], stack[depth + 1], stack[depth + 2], stack[depth + 3] = low, k, high, k + 1
                depth += 4


def _run(problem: Problem, weights: Array, gradients: list[Array]) -> Array:
    (arcs, siblings), lengths = problem.arrays()
    batch, size, _ = arcs.shape
    field, pitch = splits.layout(size, FIELDS)
    log_partitions, room = np.empty(batch), (size * (pitch + 2 * LANES), arcs.dtype)
    options = problem.single_root, field, pitch
    spread(_sweep, lengths, (5.0, 3), room, arcs, siblings, *options, log_partitions, weights, *gradients)
    return log_partitions


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    arrays = problem.arrays()[0]
    return torch.from_numpy(_run(problem, np.empty(0, arrays[0].dtype), arrays)), None


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    gradients = [np.zeros(each.shape, each.dtype) for each in problem.arrays()[0]]
    _run(problem, weights.numpy(), gradients)
    return tuple(map(torch.from_numpy, gradients))


def best(problem: Problem) -> Tensor:
    (arcs, siblings), lengths = problem.arrays()
    batch, size, _ = arcs.shape
    field, pitch = splits.layout(size, 5)
    stacks, heads = np.empty((batch, 4 * size + 2), np.int64), np.full((batch, size - 1), -1, np.int64)
    room = size * pitch, arcs.dtype
    spread(_best, lengths, (1.0, 3), room, arcs, siblings, problem.single_root, field, pitch, stacks, heads)
    return torch.from_numpy(heads)
