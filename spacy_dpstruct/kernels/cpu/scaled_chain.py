"""Forward-backward on plain float64 probabilities, rescaled at each word, for shared transitions.

    forward[t] = (forward[t - 1] @ transitions) * factor[t]        factor[t] = emissions[t] / sum(forward[t -
    1]) backward[t - 1] = transitions @ (backward[t] * factor[t])      marginals[t] = forward[t] * backward[t]

The inner loops are bare multiply-adds, which is exact as long as nothing underflows. So every value that is
not truly zero is held against a floor. A sentence that goes below it gets NaN, and the caller uses wide
numbers.
"""

import math

from . import wide
from .jit import Array, Pointer, Vector, inline, kernel
from .lanes import (
    LANES,
    double,
    filled,
    if_less,
    lane_max,
    lane_min,
    lane_sum,
    maximum,
    minimum,
    multiply_add,
    power_of_two,
)
from .memory import address, aligned, load, load_scores, scatter, store
from .products import sum_product

# About e^-450 and e^-150. Their product, and its inverse, are far inside float64's range.
FORWARD_FLOOR, TABLE_FLOOR = 2.0**-650, 2.0**-220
TILE = 32  # words whose rows stay in the first-level cache while the transitions' gradient is summed


@inline
def _exp(scores: Pointer, rows: int, labels: int, field: int, out: Pointer) -> float:
    """Write exp(scores) / 2 ** shift, at most 1.5 and zero only for -inf. Returns the shift or NaN."""
    highest = filled(scores, -math.inf, LANES)
    invalid = filled(scores, 0.0, LANES)
    for at in range(0, rows * labels, LANES):
        values = load_scores(scores + at, rows * labels - at)
        highest, invalid = maximum(values, highest), wide.note_invalid(invalid, values)
    shift = lane_max(wide.nearest_exponent(highest))
    for row in range(rows):
        for c in range(0, labels, LANES):
            mantissa, exponent = wide.exp(load_scores(scores + row * labels + c, labels - c))
            exponent = if_less(-math.inf, exponent, maximum(exponent - shift, -1000.0), -math.inf)
            store(out + row * field + c, double(mantissa) * power_of_two(double(exponent)))
    return math.nan if lane_max(invalid) > 0 else shift * 1.0


@inline
def _tables(transitions: Array, start: Array, end: Array, field: int, table: Pointer) -> tuple[float, float]:
    """Write the transitions, then start and end. Returns the shifts of a step and of both ends."""
    labels = len(start)
    step = ends = 0.0
    for part in range(3):
        scores = address(transitions) if part == 0 else address(start) if part == 1 else address(end)
        shift = _exp(
            scores, 1 if part else labels, labels, field, table + (labels + part - 1 if part else 0) * field
        )
        step, ends = (step, ends + shift) if part else (shift, ends)
    least = filled(table, 1.0, LANES)
    for at in range(0, (labels + 2) * field, LANES):
        least = minimum(if_less(0.0, load(table + at), load(table + at), 1.0), least)
    return step, ends if lane_min(least) >= TABLE_FLOOR else math.nan


@inline
def _dot(left: Pointer, right: Pointer, field: int) -> float:
    total = filled(left, 0.0, LANES)
    for c in range(0, field, LANES):
        total = multiply_add(load(left + c), load(right + c), total)
    return lane_sum(total)


@inline
def _first_row(chart: Array, lengths: Array, first: int, field: int) -> Pointer:
    """The chart has no padding: two fields a word, `forward` and `factor`, one sentence after another."""
    row = aligned(address(chart))
    for sentence in range(first):
        row += 2 * field * lengths[sentence]
    return row


@kernel
def forward(
    first: int, last: int, lengths: Array, scratch: Array, emissions: Array, transitions: Array,
    start: Array, end: Array, field: int, chart: Array, log_partitions: Array,
) -> None:  # fmt: skip
    _, size, labels = emissions.shape
    table = aligned(address(scratch))
    step_shift, end_shift = _tables(transitions, start, end, field, table)
    zero = filled(table, 0.0, LANES)
    following = _first_row(chart, lengths, first, field)
    for sentence in range(first, last):
        n, row = lengths[sentence], following
        following += 2 * field * n
        shift = end_shift + (n - 1) * step_shift if n > 1 else end_shift
        for t in range(n):
            scores = address(emissions) + (sentence * size + t) * labels
            shift += _exp(scores, 1, labels, field, row + (2 * t + 1) * field)
        log_partitions[sentence] = math.nan if n else 0.0
        if n == 0 or math.isnan(shift):
            continue

        least, total, scale, log_scale = zero + 1.0, 1.0, 1.0, 0.0
        for t in range(n):
            for c in range(0, field, LANES):
                store(row + c, zero if t else load(table + labels * field + c))
            if t:
                sum_product(row - 2 * field, 1, table, labels, field, row)
            inverse, totals = 1.0 / total, zero
            scale *= total
            if not 1e-50 < scale < 1e50:
                scale, log_scale = 1.0, log_scale + math.log(scale)
            for c in range(0, field, LANES):
                reached, emitted = load(row + c), load(row + field + c)
                value = reached * (emitted * inverse)
                store(row + c, value)
                # Zero for an unreachable tag, whose backward value could otherwise overflow.
                store(row + field + c, if_less(0.0, reached, emitted * inverse, 0.0))
                least = minimum(if_less(0.0, minimum(reached, emitted), value, 1.0), least)
                totals += value
            total = lane_sum(totals)
            row += 2 * field
            total = total if total >= FORWARD_FLOOR else 1.0  # it is a true zero, or `least` has noticed
        if lane_min(least) >= FORWARD_FLOOR:
            total = _dot(row - 2 * field, table + (labels + 1) * field, field)
            log_partitions[sentence] = wide.log(total, shift) + log_scale + math.log(scale)


@inline
def _write(target: Pointer, count: int, values: Vector) -> None:
    if count >= LANES:
        store(target, values)
    else:
        scatter(target, 1, count, values)


@kernel
def backward(
    first: int, last: int, lengths: Array, scratch: Array, transitions: Array, start: Array, end: Array,
    field: int, chart: Array, log_partitions: Array, weights: Array, tiny: float, d_emissions: Array,
) -> None:  # fmt: skip
    """Leaves the gradients of the transitions, start and end at the front of the scratch, unpadded."""
    _, size, labels = d_emissions.shape
    table = aligned(address(scratch) + (labels + 2) * labels)
    transposed, sums = table + (labels + 2) * field, table + (2 * labels + 2) * field
    d_start, d_end = sums + labels * field, sums + (labels + 1) * field
    behind, messages = d_end + field, d_end + 2 * field
    _tables(transitions, start, end, field, table)
    for p in range(labels):
        for c in range(labels):
            transposed[c * field + p] = table[p * field + c]
    following = _first_row(chart, lengths, first, field)
    for sentence in range(first, last):
        n, weight = lengths[sentence], weights[sentence] * 1.0
        following += 2 * field * n
        if n == 0 or weight == 0 or not math.isfinite(log_partitions[sentence]):
            continue
        row, final = following - 2 * field, table + (labels + 1) * field
        unit = 1.0 / _dot(row, final, field)
        for c in range(0, field, LANES):
            store(behind + c, load(final + c) * unit)
            store(d_end + c, multiply_add(load(row + c) * load(behind + c), weight, load(d_end + c)))
        for t in range(n - 1, -1, -1):
            message, target = (
                messages + ((t - 1) % TILE) * field,
                address(d_emissions) + (sentence * size + t) * labels,
            )
            for c in range(0, field, LANES):
                value = load(behind + c)
                marginal = minimum(load(row + c) * value, 1.0)
                # A subnormal gradient would slow down every matrix product after this one.
                marginal = if_less(marginal, tiny, 0.0, marginal) * weight
                _write(target + c, labels - c, marginal)
                store(message + c, value * load(row + field + c))
                store(behind + c, 0.0)
                if t == 0:
                    store(d_start + c, load(d_start + c) + marginal)
            if t == 0:
                break
            row -= 2 * field
            sum_product(message, 1, transposed, labels, field, behind)
            if (t - 1) % TILE == 0:
                words = min(TILE, n - t)
                for at in range(0, words * field, LANES):
                    store(messages + at, load(messages + at) * weight)
                for p in range(labels):
                    sum_product(row + p, 2 * field, messages, words, field, sums + p * field)
    for p in range(labels + 2):
        for c in range(labels):
            factor = table[p * field + c] if p < labels else 1.0
            scratch[p * labels + c] = sums[p * field + c] * factor if factor > 0 else 0.0
