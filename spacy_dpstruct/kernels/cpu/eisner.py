"""Eisner's algorithm. Position 0 is the root, and a span [i, j] includes both ends.

    pair[i, j]  = sum over k of  right[i, k] * left[k + 1, j]
    to_right[i, j] = pair[i, j] * arc(i -> j)        to_left[i, j] = pair[i, j] * arc(j -> i)
    right[i, j] = sum over k of  to_right[i, k] * right[k, j]      all that hangs from i
    left[i, j]  = sum over k of  left[i, k] * to_left[k, j]        all that hangs from j

For a single root, `right[0, j]` is ruled out short of the last word, so the root cannot take a second child.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from . import scoring, splits, wide
from .jit import Array, Pointer, Vector, inline, kernel
from .lanes import LANES, filled, if_less, lane_max, lane_numbers, minimum, without_avx512
from .memory import address, aligned, gather_scores, load, scatter, store
from .splits import STRIP
from .threads import spread

score, count = scoring.EISNER.score, scoring.EISNER.count
FIELDS = 4 * splits.ITEM_FIELDS + 6  # four items and three kept sums


@inline
def arcs_of_width(arcs: Pointer, size: int, i: int, width: int, spans: int) -> tuple[Vector, Vector]:
    """The scores of the arcs from i to i + width and back, for neighbouring i."""
    corner = arcs + i * (size + 1)
    rightwards = gather_scores(corner + width * size, size + 1, spans)
    leftwards = gather_scores(corner + width, size + 1, spans)
    return rightwards, if_less(lane_numbers(arcs), 1 - i, -math.inf, leftwards)


@kernel
def _inside(
    first: int, last: int, lengths: Array, scratch: Array, arcs: Array, single_root: bool,
    field: int, pitch: int, log_partitions: Array, marginals: Array,
) -> None:  # fmt: skip
    without_avx512()
    size, item = arcs.shape[1], splits.ITEM_FIELDS * field
    right = aligned(address(scratch))
    left, to_right, to_left, sums = right + item, right + 2 * item, right + 3 * item, right + 4 * item
    zero = filled(right, 0.0, LANES)
    for sentence in range(first, last):
        n, scores, invalid = lengths[sentence], address(arcs) + sentence * size * size, zero
        for i in range(0, n + 1, LANES):
            splits.put(right + i, field, zero + 1.0, zero)
            splits.put(left + i, field, zero + 1.0, zero)
        for base in range(n // STRIP * STRIP, -1, -STRIP):
            for width in range(1, n + 1 - base):
                at, spans = width * pitch + base, min(n + 1 - width - base, STRIP)
                kept, onward = sums + at, at - pitch + 1
                splits.totals(right + base, left + onward, width, pitch, field, kept, spans)
                for i in range(0, spans, LANES):
                    rightwards, leftwards = arcs_of_width(scores, size, base + i, width, spans - i)
                    invalid = wide.note_invalid(wide.note_invalid(invalid, rightwards), leftwards)
                    pair, power = load(kept + i), load(kept + i + field)
                    mantissa, exponent = wide.exp(rightwards)
                    splits.put(to_right + at + i, field, pair * mantissa, power + exponent)
                    mantissa, exponent = wide.exp(leftwards)
                    splits.put(to_left + at + i, field, pair * mantissa, power + exponent)
                splits.totals(
                    to_right + pitch + base, right + onward, width, pitch, field, kept + 2 * field, spans
                )
                splits.totals(left + base, to_left + at, width, pitch, field, kept + 4 * field, spans)
                for i in range(0, spans, LANES):
                    splits.put(right + at + i, field, load(kept + i + 2 * field), load(kept + i + 3 * field))
                    splits.put(left + at + i, field, load(kept + i + 4 * field), load(kept + i + 5 * field))
                if single_root and base == 0 and width < n:
                    right[at + field] = -math.inf
        log_partitions[sentence] = splits.checked(
            wide.log(right[n * pitch], right[n * pitch + field]), invalid
        )
        if marginals.size == 0 or not math.isfinite(log_partitions[sentence]):
            continue

        # The outside pass runs now, while the chart is in cache, and packs the marginals for `_unpack`.
        packed = address(marginals) + sentence * marginals.shape[1]
        right[n * pitch + 2 * field] = 1.0
        for base in range(0, n, STRIP):
            for width in range(n - base, 0, -1):
                at, spans = width * pitch + base, min(n + 1 - width - base, STRIP)
                kept, onward = sums + at, at - pitch + 1
                splits.shares(
                    to_right + pitch + base,
                    right + onward,
                    width,
                    pitch,
                    field,
                    kept + 2 * field,
                    spans,
                    right + at,
                )
                splits.shares(
                    left + base, to_left + at, width, pitch, field, kept + 4 * field, spans, left + at
                )
                for i in range(at + 2 * field, at + 2 * field + spans, LANES):
                    store(packed, load(to_right + i))
                    store(packed + LANES, load(to_left + i))
                    store(to_right + i, load(to_right + i) + load(to_left + i))  # the pair's marginal
                    packed += 2 * LANES
                splits.shares(right + base, left + onward, width, pitch, field, kept, spans, to_right + at)


@kernel
def _unpack(lengths: Array, log_partitions: Array, marginals: Array, weights: Array, gradient: Array) -> None:
    size = gradient.shape[1]
    for sentence in range(len(lengths)):
        n, weight = lengths[sentence], weights[sentence]
        if weight == 0 or log_partitions[sentence] == -math.inf:
            continue
        valid = math.isfinite(log_partitions[sentence])
        packed = address(marginals) + sentence * marginals.shape[1]
        arcs = address(gradient) + sentence * size * size
        rightwards = leftwards = filled(arcs, math.nan, LANES)
        for base in range(0, n, STRIP):
            for width in range(n - base, 0, -1):
                spans = n + 1 - width
                for i in range(base, min(spans, base + STRIP), LANES):
                    if valid:
                        rightwards = minimum(load(packed), 1.0) * weight
                        leftwards = minimum(load(packed + LANES), 1.0) * weight
                    scatter(arcs + i * (size + 1) + width * size, size + 1, spans - i, rightwards)
                    scatter(arcs + i * (size + 1) + width, size + 1, spans - i, leftwards)
                    packed += 2 * LANES
                arcs[width] = 0.0


@kernel
def _best(
    first: int, last: int, lengths: Array, scratch: Array, arcs: Array, single_root: bool,
    field: int, pitch: int, stacks: Array, heads: Array,
) -> None:  # fmt: skip
    without_avx512()
    size = arcs.shape[1]
    right = aligned(address(scratch))
    left, to_right, to_left = right + field, right + 2 * field, right + 3 * field
    for sentence in range(first, last):
        n, scores = lengths[sentence], address(arcs) + sentence * size * size
        invalid = filled(right, 0.0, LANES)
        for width in range(1, n + 1):
            row, onward, spans = width * pitch, (width - 1) * pitch + 1, n + 1 - width
            splits.bests(right, left + onward, width, pitch, to_left + row, spans)
            for i in range(0, spans, LANES):
                rightwards, leftwards = arcs_of_width(scores, size, i, width, spans - i)
                invalid = wide.note_invalid(wide.note_invalid(invalid, rightwards), leftwards)
                pair = load(to_left + row + i)
                store(to_right + row + i, pair + rightwards)
                store(to_left + row + i, pair + leftwards)
            splits.bests(to_right + pitch, right + onward, width, pitch, right + row, spans)
            splits.bests(left, to_left + row, width, pitch, left + row, spans)
            if single_root and width < n:
                right[row] = -math.inf
        if n == 0 or lane_max(invalid) > 0 or not math.isfinite(right[n * pitch]):
            continue

        # Each entry is a head and the far end of what hangs from it; its outermost child leaves three.
        stack, depth = address(stacks) + sentence * stacks.shape[1], 2
        stack[0], stack[1] = 0, n
        while depth:
            depth -= 2
            head, end = stack[depth], stack[depth + 1]
            if head < end:
                width = end - head
                child = (
                    head
                    + 1
                    + splits.best_split(
                        to_right + pitch + head, right + (width - 1) * pitch + head + 1, width, pitch
                    )
                )
            else:
                child = end + splits.best_split(
                    left + end, to_left + (head - end) * pitch + end, head - end, pitch
                )
            heads[sentence, child - 1] = head
            i, j = min(head, child), max(head, child)
            k = i + splits.best_split(right + i, left + (j - i - 1) * pitch + i + 1, j - i, pitch)
            for owner, reach in ((child, end), (i, k), (j, k + 1)):
                stack[depth], stack[depth + 1] = owner, reach
                depth += 2 * (owner != reach)


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    (arcs,), lengths = problem.arrays()
    batch, size, _ = arcs.shape
    field, pitch = splits.layout(size, FIELDS)
    log_partitions = np.empty(batch)
    marginals = np.empty((batch, size * (size + 2 * LANES) if keep else 0), arcs.dtype)
    room = size * pitch, arcs.dtype
    spread(
        _inside, lengths, (0.8, 3), room, arcs, problem.single_root, field, pitch, log_partitions, marginals
    )
    return torch.from_numpy(log_partitions), (log_partitions, marginals)


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    (arcs,), lengths = problem.arrays()
    gradient = np.zeros(arcs.shape, arcs.dtype)
    _unpack(lengths, *state, weights.numpy(), gradient)
    return (torch.from_numpy(gradient),)


def best(problem: Problem) -> Tensor:
    (arcs,), lengths = problem.arrays()
    batch, size, _ = arcs.shape
    field, pitch = splits.layout(size, 4)
    stacks, heads = np.empty((batch, 2 * size + 2), np.int64), np.full((batch, size - 1), -1, np.int64)
    room = size * pitch, arcs.dtype
    spread(_best, lengths, (0.2, 3), room, arcs, problem.single_root, field, pitch, stacks, heads)
    return torch.from_numpy(heads)
