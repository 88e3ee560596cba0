"""CKY over labelled spans.

    below[i, j] = sum over k of  as_left[i, k] * as_right[k, j]        one for a single word
    as_right[i, j] = below[i, j] * sum over labels of span(i, j, label)
    as_left[i, j]  = the same, but without the null label if the span is wider than a word

The root counts as a right child. Without a null label the two items are one, and share their memory.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from . import scoring, splits, wide
from .jit import Array, Pointer, Vector, inline, kernel
from .lanes import LANES, PAIR, filled, lane_max, maximum, minimum, power_of_two, without_avx512
from .memory import address, aligned, gather_scores, load, scatter, store
from .threads import spread

score, count = scoring.CKY.score, scoring.CKY.count


@inline
def _label_sums(
    cell: Pointer, stride: int, spans: int, labels: int, null: int, invalid: Vector
) -> tuple[Vector, Vector, Vector, Vector, Vector]:
    """The wide sums over the labels of a left child and of a right child, and the updated `invalid`."""
    left = total = filled(cell, 0.0, LANES)
    left_power = power = total - math.inf
    for step in range(labels):
        # The null label comes last, so that the sum before it is the left child's.
        label = null + 1 + step
        scores = gather_scores(cell + (label if label < labels else label - labels), stride, spans)
        invalid = wide.note_invalid(invalid, scores)
        left, left_power = total, power
        total, power = wide.exp(scores)
        if step:
            total, power = wide.add(left, left_power, total, power)
    if null < 0:
        return total, power, total, power, invalid
    return left, left_power, total, power, invalid


@kernel
def _inside(
    first: int, last: int, lengths: Array, scratch: Array, scores: Array, null: int,
    field: int, pitch: int, log_partitions: Array, marginals: Array,
) -> None:  # fmt: skip
    without_avx512()
    size, labels = scores.shape[2], scores.shape[3]
    stride = (size + 1) * labels
    sums = aligned(address(scratch))
    as_right = sums + 2 * field
    as_left = as_right + (splits.ITEM_FIELDS * field if null >= 0 else 0)
    zero = filled(sums, 0.0, LANES)
    for sentence in range(first, last):
        n, cells, invalid = lengths[sentence], address(scores) + sentence * size * size * labels, zero
        for width in range(1, n + 1):
            for i in range(0, n + 1 - width, LANES):
                at, spans = width * pitch + i, n + 1 - width - i
                left, left_power, right, right_power, invalid = _label_sums(
                    cells + i * stride + width * labels, stride, spans, labels,
                    null if width > 1 else -1, invalid,
                )  # fmt: skip
                below, power = zero + 1.0, zero
                if width > 1:
                    if i % PAIR == 0:  # between the labels' sums, so that the processor overlaps the two
                        splits.totals(
                            as_left + pitch + i, as_right + at - pitch + 1, width - 1, pitch, field,
                            sums + at, min(spans, PAIR),
                        )  # fmt: skip
                    below, power = load(sums + at), load(sums + at + field)
                splits.put(as_right + at, field, below * right, power + right_power)
                if null >= 0:
                    splits.put(as_left + at, field, below * left, power + left_power)
        root = as_right + n * pitch
        log_partitions[sentence] = splits.checked(wide.log(root[0], root[field]), invalid) if n else 0.0
        if marginals.size == 0 or not math.isfinite(log_partitions[sentence]):
            continue

        # The outside pass runs now, while the chart is in cache, and packs the marginals for `_unpack`.
        packed = address(marginals) + sentence * marginals.shape[1]
        root[2 * field] = 1.0
        for width in range(n, 0, -1):
            row, spans = width * pitch, n + 1 - width
            for at in range(row + 2 * field, row + 2 * field + spans, LANES):
                store(packed, load(as_right + at))
                packed += LANES
                if null >= 0:
                    store(packed, load(as_left + at))
                    store(as_right + at, load(as_right + at) + load(as_left + at))  # that of `below`
                    packed += LANES
            onward = as_right + row - pitch + 1
            splits.shares(as_left + pitch, onward, width - 1, pitch, field, sums + row, spans, as_right + row)


@kernel
def _unpack(
    lengths: Array,
    scores: Array,
    null: int,
    log_partitions: Array,
    marginals: Array,
    weights: Array,
    gradient: Array,
) -> None:
    """Divide each span's marginal among its labels."""
    size, labels = scores.shape[2], scores.shape[3]
    stride = (size + 1) * labels
    for sentence in range(len(lengths)):
        n, weight = lengths[sentence], weights[sentence]
        if weight == 0 or log_partitions[sentence] == -math.inf:
            continue
        packed = address(marginals) + sentence * marginals.shape[1]
        zero = filled(packed, 0.0, LANES)
        for width in range(n, 0, -1):
            barred = null if width > 1 else -1
            for i in range(0, n + 1 - width, LANES):
                at, spans = (sentence * size * size + width) * labels + i * stride, n + 1 - width - i
                cell, target = address(scores) + at, address(gradient) + at
                as_right, as_left = load(packed), load(packed + LANES) if null >= 0 else zero
                packed += 2 * LANES if null >= 0 else LANES
                if math.isnan(log_partitions[sentence]):
                    for label in range(labels):
                        scatter(target + label, stride, spans, zero + math.nan)
                elif labels == 1:
                    scatter(target, stride, spans, minimum(as_right + as_left, 1.0) * weight)
                elif lane_max(as_right + as_left) > 0:
                    left, left_power, right, right_power, _ = _label_sums(
                        cell, stride, spans, labels, barred, zero
                    )
                    left, right = wide.per_unit(as_left, left), wide.per_unit(as_right, right)
                    for label in range(labels):
                        mantissa, exponent = wide.exp(gather_scores(cell + label, stride, spans))
                        share = right * power_of_two(exponent - right_power)
                        if label != barred:
                            share += left * power_of_two(exponent - left_power)
                        scatter(target + label, stride, spans, minimum(share * mantissa, 1.0) * weight)


@inline
def _best_label(cell: Pointer, labels: int, barred: int) -> int:
    chosen = 1 if barred == 0 else 0
    for label in range(chosen + 1, labels):
        if label != barred and cell[label] > cell[chosen]:
            chosen = label
    return chosen


@kernel
def _best(
    first: int,
    last: int,
    lengths: Array,
    scratch: Array,
    scores: Array,
    null: int,
    field: int,
    pitch: int,
    rows: Array,
) -> None:
    without_avx512()
    size, labels = scores.shape[2], scores.shape[3]
    stride = (size + 1) * labels
    as_right = aligned(address(scratch))
    as_left = as_right + (field if null >= 0 else 0)
    zero = filled(as_right, 0.0, LANES)
    for sentence in range(first, last):
        n, cells, invalid = lengths[sentence], address(scores) + sentence * size * size * labels, zero
        for width in range(1, n + 1):
            barred, sums = null if width > 1 else -1, as_right + width * pitch
            if width > 1:
                splits.bests(as_left + pitch, sums - pitch + 1, width - 1, pitch, sums, n + 1 - width)
            for i in range(0, n + 1 - width, LANES):
                at, cell = width * pitch + i, cells + i * stride + width * labels
                left = right = zero - math.inf
                for label in range(labels):
                    values = gather_scores(cell + label, stride, n + 1 - width - i)
                    invalid = wide.note_invalid(invalid, values)
                    right = maximum(values, right)
                    if label != barred:
                        left = maximum(values, left)
                below = load(sums + i) if width > 1 else zero
                store(as_left + at, below + left)
                store(as_right + at, below + right)
        if n == 0 or lane_max(invalid) > 0 or not math.isfinite(as_right[n * pitch]):
            continue

        # A subtree of w words fills 2w - 1 rows, so a parent knows both children's rows and needs no stack.
        # Until its turn comes, a row's third column holds the label it may not have.
        row = address(rows) + sentence * rows.shape[1] * 3
        row[0], row[1] = 0, n
        for _ in range(2 * n - 1):
            i, j, barred = row[0], row[1], row[2]
            row[2] = _best_label(cells + (i * size + j) * labels, labels, barred)
            if j - i > 1:
                width = 1 + splits.best_split(
                    as_left + pitch + i, as_right + (j - i - 1) * pitch + i + 1, j - i - 1, pitch
                )
                row[3], row[4], row[5] = i, i + width, null if width > 1 else -1
                row[6 * width], row[6 * width + 1] = i + width, j
            row += 3


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    ((scores,), lengths), null = problem.arrays(), problem.null_label
    batch, size = scores.shape[:2]
    items = 2 if null >= 0 else 1
    field, pitch = splits.layout(size, 2 + items * splits.ITEM_FIELDS)
    log_partitions = np.empty(batch)
    marginals = np.empty((batch, items * size * (size // 2 + LANES) if keep else 0), scores.dtype)
    room = size * pitch, scores.dtype
    spread(_inside, lengths, (0.3, 3), room, scores, null, field, pitch, log_partitions, marginals)
    return torch.from_numpy(log_partitions), (log_partitions, marginals)


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    (scores,), lengths = problem.arrays()
    gradient = np.zeros(scores.shape, scores.dtype)
    _unpack(lengths, scores, problem.null_label, *state, weights.numpy(), gradient)
    return (torch.from_numpy(gradient),)


def best(problem: Problem) -> Tensor:
    ((scores,), lengths), null = problem.arrays(), problem.null_label
    batch, size = scores.shape[:2]
    field, pitch = splits.layout(size, 2 if null >= 0 else 1)
    rows = np.full((batch, max(2 * size - 3, 0), 3), -1, np.int64)
    spread(_best, lengths, (0.07, 3), (size * pitch, scores.dtype), scores, null, field, pitch, rows)
    return torch.from_numpy(rows)
