"""Semi-Markov chains, in wide float64 probabilities with a lane for each label.

    enter[0] = start          enter[t] = sum over labels p of  leave[t][p] * transitions[p, :]
    leave[t] = sum over widths w of  enter[t - w] * segment(t - w, w)

Transitions may vary by position, so with a width of one this also serves any linear chain.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from . import scoring, splits, wide
from .jit import Array, Pointer, Vector, inline, kernel
from .lanes import LANES, double, filled, lane_max, lane_sum, maximum, minimum, multiply_add, power_of_two
from .memory import address, load, load_scores, store, store_first
from .products import padded
from .threads import spread

score, count = scoring.SEMIMARKOV.score, scoring.SEMIMARKOV.count

# A position's row of the chart: the mantissas and exponents of `enter`, then those of `leave`.
FIELDS = 4


@inline
def _exp(scores: Pointer, count: int, invalid: Vector) -> tuple[Vector, Vector, Vector]:
    values = load_scores(scores, count)
    mantissa, exponent = wide.exp(values)
    return double(mantissa), double(exponent), wide.note_invalid(invalid, double(values))


@inline
def _exp_rows(scores: Pointer, rows: int, labels: int, field: int, table: Pointer, invalid: Vector) -> Vector:
    """Fill `table` with a field of mantissas and a field of exponents for each row of scores."""
    for row in range(rows):
        for c in range(0, labels, LANES):
            mantissa, exponent, invalid = _exp(scores + row * labels + c, labels - c, invalid)
            store(table + 2 * row * field + c, mantissa)
            store(table + (2 * row + 1) * field + c, exponent)
    return invalid


@inline
def _get(sums: Pointer, field: int) -> tuple[Vector, Vector]:
    # The chart keeps sums as they were added up, so that the backward pass divides by exactly those.
    return wide.normalise(load(sums), load(sums + field))


@inline
def _copy(sums: Pointer, field: int, target: Pointer) -> None:
    for c in range(0, field, LANES):
        mantissa, exponent = _get(sums + c, field)
        store(target + c, mantissa)
        store(target + field + c, exponent)


@inline
def _finish(leave: Pointer, end: Pointer, field: int) -> tuple[float, float]:
    """The partition function, from the last `leave` and the wide end scores."""
    powers, total = filled(end, -math.inf, LANES), filled(end, 0.0, LANES)
    for c in range(0, field, LANES):
        powers = maximum(load(leave + field + c) + load(end + field + c), powers)
    top = lane_max(powers)
    for c in range(0, field, LANES):
        scale = power_of_two(load(leave + field + c) + load(end + field + c) - top)
        total = multiply_add(load(leave + c) * load(end + c), scale, total)
    return lane_sum(total), top


@kernel
def _forward(
    first: int, last: int, lengths: Array, scratch: Array, segments: Array, transitions: Array,
    start: Array, end: Array, shared: bool, chart: Array, log_partitions: Array,
) -> None:  # fmt: skip
    _, size, widest, labels = segments.shape
    field = chart.shape[3]
    leave = address(scratch)
    final, table = leave + 2 * field, leave + 4 * field
    zero = filled(leave, 0.0, LANES)
    invalid_end = _exp_rows(address(end), 1, labels, field, final, zero)
    invalid_table = _exp_rows(address(transitions), labels if shared else 0, labels, field, table, zero)
    for sentence in range(first, last):
        n, row = lengths[sentence], address(chart) + sentence * (size + 1) * FIELDS * field
        invalid = invalid_end + invalid_table if n > 1 else invalid_end
        invalid = _exp_rows(address(start), 1, labels, field, row, invalid)
        for t in range(1, n + 1):
            row += FIELDS * field
            for c in range(0, labels, LANES):
                total, top = zero, zero - math.inf
                for width in range(1, min(widest, t) + 1):
                    at = ((sentence * size + t - width) * widest + width - 1) * labels + c
                    mantissa, exponent, invalid = _exp(address(segments) + at, labels - c, invalid)
                    enter, power = _get(row - width * FIELDS * field + c, field)
                    total, top = wide.add(total, top, mantissa * enter, exponent + power)
                store(row + 2 * field + c, total)
                store(row + 3 * field + c, top)
            _copy(row + 2 * field, field, leave)
            if t == n:
                break
            if not shared:
                at = (sentence * (size - 1) + t - 1) * labels * labels
                invalid = _exp_rows(address(transitions) + at, labels, labels, field, table, invalid)
            for c in range(0, labels, LANES):
                total, top = zero, zero - math.inf
                for p in range(labels):
                    top = maximum(load(table + (2 * p + 1) * field + c) + leave[field + p], top)
                for p in range(labels):
                    scale = power_of_two(load(table + (2 * p + 1) * field + c) + leave[field + p] - top)
                    total = multiply_add(load(table + 2 * p * field + c) * leave[p], scale, total)
                store(row + c, total)
                store(row + field + c, top)
        partition, shift = _finish(leave, final, field)
        log_partitions[sentence] = splits.checked(wide.log(partition, shift), invalid) if n else 0.0


@kernel
def _backward(
    first: int, last: int, lengths: Array, scratch: Array, segments: Array, transitions: Array, end: Array,
    shared: bool, chart: Array, log_partitions: Array, weights: Array,
    d_segments: Array, d_transitions: Array,
) -> None:  # fmt: skip
    """Hand marginals down. The scratch starts with the shared scores' gradients."""
    _, size, widest, labels = segments.shape
    field = chart.shape[3]
    d_table = address(scratch)
    d_start = d_table + labels * field
    d_end, leaving, leave, final = (
        d_start + field,
        d_start + 2 * field,
        d_start + 3 * field,
        d_start + 5 * field,
    )
    table = final + 2 * field
    entering = table + 2 * labels * field
    zero = filled(leave, 0.0, LANES)
    _exp_rows(address(end), 1, labels, field, final, zero)
    _exp_rows(address(transitions), labels if shared else 0, labels, field, table, zero)
    for sentence in range(first, last):
        n, weight = lengths[sentence], weights[sentence]
        if n == 0 or weight == 0 or log_partitions[sentence] == -math.inf:
            continue
        if math.isnan(log_partitions[sentence]):
            weight = math.nan
        for at in range(0, n * field, LANES):
            store(entering + at, zero)
        for t in range(n, 0, -1):
            row = address(chart) + (sentence * (size + 1) + t) * FIELDS * field
            _copy(row + 2 * field, field, leave)
            if t == n:
                partition, shift = _finish(leave, final, field)
                for c in range(0, labels, LANES):
                    scale = power_of_two(load(leave + field + c) + load(final + field + c) - shift)
                    store(leaving + c, load(leave + c) * load(final + c) * scale / partition)
                    store(d_end + c, multiply_add(load(leaving + c), weight, load(d_end + c)))
            else:
                step, units = (sentence * (size - 1) + t - 1) * labels * labels, entering + t * field
                if not shared:
                    _exp_rows(address(transitions) + step, labels, labels, field, table, zero)
                for c in range(0, labels, LANES):
                    store(units + c, wide.per_unit(load(units + c), load(row + c)))
                for p in range(labels):
                    total = zero
                    for c in range(0, labels, LANES):
                        power = (
                            load(table + (2 * p + 1) * field + c) + leave[field + p] - load(row + field + c)
                        )
                        amount = (
                            load(table + 2 * p * field + c) * leave[p] * load(units + c) * power_of_two(power)
                        )
                        total += amount
                        if shared:
                            target = d_table + p * field + c
                            store(target, multiply_add(amount, weight, load(target)))
                        else:
                            store_first(
                                address(d_transitions) + step + p * labels + c, labels - c, amount * weight
                            )
                    leaving[p] = lane_sum(total)
            for c in range(0, labels, LANES):
                unit, top = (
                    wide.per_unit(load(leaving + c), load(row + 2 * field + c)),
                    load(row + 3 * field + c),
                )
                for width in range(1, min(widest, t) + 1):
                    at = ((sentence * size + t - width) * widest + width - 1) * labels + c
                    mantissa, exponent, _ = _exp(address(segments) + at, labels - c, zero)
                    enter, power = _get(row - width * FIELDS * field + c, field)
                    amount = mantissa * enter * unit * power_of_two(exponent + power - top)
                    store_first(address(d_segments) + at, labels - c, minimum(amount, 1.0) * weight)
                    target = entering + (t - width) * field + c
                    store(target, load(target) + amount)
        for c in range(0, labels, LANES):
            store(d_start + c, multiply_add(load(entering + c), weight, load(d_start + c)))


@kernel
def _best(
    first: int, last: int, lengths: Array, scratch: Array, segments: Array, transitions: Array,
    start: Array, end: Array, shared: bool, field: int, rows: Array,
) -> None:  # fmt: skip
    _, size, widest, labels = segments.shape
    enter = address(scratch)
    leave = enter + (size + 1) * field
    zero = filled(enter, 0.0, LANES)
    step = 0 if shared else labels * labels
    for sentence in range(first, last):
        n, invalid = lengths[sentence], zero
        scores = address(segments) + sentence * size * widest * labels
        table = address(transitions) + sentence * (size - 1) * step
        for c in range(0, labels, LANES):
            store(enter + c, load_scores(address(start) + c, labels - c))
            invalid = wide.note_invalid(invalid, load(enter + c))
            invalid = wide.note_invalid(invalid, double(load_scores(address(end) + c, labels - c)))
        for t in range(1, n + 1):
            for c in range(0, labels, LANES):
                top = zero - math.inf
                for width in range(1, min(widest, t) + 1):
                    values = double(
                        load_scores(scores + ((t - width) * widest + width - 1) * labels + c, labels - c)
                    )
                    invalid = wide.note_invalid(invalid, values)
                    top = maximum(load(enter + (t - width) * field + c) + values, top)
                store(leave + t * field + c, top)
            for c in range(0, labels if t < n else 0, LANES):
                top = zero - math.inf
                for p in range(labels):
                    values = double(load_scores(table + (t - 1) * step + p * labels + c, labels - c))
                    invalid = wide.note_invalid(invalid, values)
                    top = maximum(values + leave[t * field + p], top)
                store(enter + t * field + c, top)
        if lane_max(invalid) > 0:
            continue

        # The segments come out last first, so they fill the rows from the back and then move up.
        out, t, found, column, stride = address(rows) + sentence * size * 3, n, 0, address(end), 1
        while t > 0:
            highest, label = -math.inf, -1
            for p in range(labels):
                if leave[t * field + p] + column[p * stride] > highest:
                    highest, label = leave[t * field + p] + column[p * stride], p
            if label < 0:
                break
            highest, begin = -math.inf, t - 1
            for i in range(max(t - widest, 0), t):
                value = enter[i * field + label] + scores[(i * widest + t - i - 1) * labels + label]
                if value > highest:
                    highest, begin = value, i
            found += 1
            row = out + 3 * (n - found)
            row[0], row[1], row[2] = begin, t, label
            t, column, stride = begin, table + (begin - 1) * step + label, labels
        for at in range(3 * n):
            out[at] = out[at + 3 * (n - found)] if at < 3 * found else -1


def _arrays(problem: Problem) -> tuple[Array, Array, Array, Array, bool]:
    segments, transitions, start, end = problem.arrays()[0]
    return segments, transitions.reshape(-1), start, end, transitions.ndim == 2


def _cost(segments: Array) -> tuple[float, int]:
    return padded(segments.shape[3]) * (segments.shape[3] + 4 * segments.shape[2]), 1


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    arrays = _arrays(problem)
    batch, size, _, labels = arrays[0].shape
    field = padded(labels)
    chart, log_partitions = np.empty((batch, size + 1, FIELDS, field)), np.empty(batch)
    room = (2 * labels + 4) * field, np.float64
    spread(_forward, problem.lengths.numpy(), _cost(arrays[0]), room, *arrays, chart, log_partitions)
    return torch.from_numpy(log_partitions), (chart, log_partitions)


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    segments, transitions, _, end, shared = _arrays(problem)
    _, size, _, labels = segments.shape
    field = padded(labels)
    d_segments, d_transitions = np.zeros_like(segments), np.zeros_like(transitions)
    room = (3 * labels + 7 + size) * field, np.float64
    arguments = segments, transitions, end, shared, *state, weights.numpy(), d_segments, d_transitions
    scratch = spread(_backward, problem.lengths.numpy(), _cost(segments), room, *arguments)
    totals = np.sum([own[: (labels + 2) * field] for own in scratch], 0).reshape(-1, field)[:, :labels]
    d_transitions = totals[:labels] if shared else d_transitions.reshape(problem.scores[1].shape)
    gradients = d_segments, d_transitions, totals[labels], totals[labels + 1]
    return tuple(torch.from_numpy(np.ascontiguousarray(each, segments.dtype)) for each in gradients)


def best(problem: Problem) -> Tensor:
    arrays = _arrays(problem)
    batch, size, _, labels = arrays[0].shape
    field = padded(labels)
    rows = np.full((batch, size, 3), -1, np.int64)
    room = 2 * (size + 1) * field, np.float64
    spread(_best, problem.lengths.numpy(), _cost(arrays[0]), room, *arrays, field, rows)
    return torch.from_numpy(rows)
