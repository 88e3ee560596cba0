"""Forward-backward on plain float64 probabilities, rescaled at each word, for shared transitions.

    factor[t] = emissions[t] / sum(forward[t - 1])
    forward[t] = (forward[t - 1] @ transitions) * factor[t]
    backward[t - 1] = transitions @ (backward[t] * factor[t])
    marginals[t] = forward[t] * backward[t]

The inner loops are bare multiply-adds, which is exact as long as nothing underflows. So every value that is
not truly zero is held against a floor. A sentence that goes below it gets NaN, and the caller uses wide
numbers. That happens if an emission exceeds about 228, if a reachable tag's forward score falls below about
-450 after rescaling, or if finite transitions differ by more than about 150. A score of -inf costs nothing.
"""

import math

from . import blocks, wide
from .jit import Array, Pointer, Vector, inline, kernel
from .lanes import (
    LANES,
    PAIR,
    double,
    filled,
    if_less,
    is_single,
    lane_max,
    lane_min,
    lane_sum,
    maximum,
    minimum,
    multiply_add,
    power_of_two,
    without_avx512,
)
from .memory import address, aligned, load, load_like, load_scores, store, store_first
from .products import add_matrix_product

# About e^-450, e^-150 and e^228. No product or quotient of the recurrences can then leave float64's range.
FORWARD_FLOOR, TABLE_FLOOR, CEILING_EXPONENT = 2.0**-650, 2.0**-220, 330
TILE = 32  # words whose rows stay in the first-level cache while the transitions' gradient is summed


@inline
def _exp_vector(scores: Vector, shift: float, out: Pointer, refused: Vector) -> Vector:
    mantissa, exponent = wide.exp(scores)
    refused = if_less(exponent - shift, CEILING_EXPONENT, refused, 1.0)
    exponent = if_less(-math.inf, exponent, maximum(exponent - shift, -1000.0), -math.inf)
    store(out, double(mantissa) * power_of_two(double(minimum(exponent, CEILING_EXPONENT))))
    return refused


@inline
def _exp(scores: Pointer, count: int, shift: float, out: Pointer) -> bool:
    """Write exp(scores) / 2 ** shift, zero only for -inf, up to a whole vector. False if one is too large."""
    in_pairs, in_rest, paired = filled(scores, 0.0, PAIR), filled(scores, 0.0, LANES), count - count % PAIR
    for at in range(0, paired, PAIR):
        in_pairs = _exp_vector(load_like(scores + at, in_pairs), shift, out + at, in_pairs)
    for at in range(paired, count, LANES):
        in_rest = _exp_vector(load_scores(scores + at, count - at), shift, out + at, in_rest)
    return lane_max(in_pairs) + lane_max(in_rest) == 0


@inline
def _tables(transitions: Array, start: Array, end: Array, field: int, table: Pointer) -> tuple[float, float]:
    """Write the transitions, start and end, scaled to at most about one.

    Returns the binary shifts of a step and of both ends together; the second is NaN if the tables will not
    do.
    """
    labels, usable, step, ends = len(start), True, 0.0, 0.0
    for part in range(3):
        scores = address(transitions) if part == 0 else address(start) if part == 1 else address(end)
        rows, out = (1, table + (labels + part - 1) * field) if part else (labels, table)
        highest = filled(scores, -1e6, LANES)
        for at in range(0, rows * labels, LANES):
            highest = maximum(load_scores(scores + at, rows * labels - at), highest)
        shift = lane_max(wide.nearest_exponent(highest)) * 1.0
        for row in range(rows):
            usable &= _exp(scores + row * labels, labels, shift, out + row * field)
        step, ends = (step, ends + shift) if part else (shift, ends)
    least = filled(table, 1.0, LANES)
    for at in range(0, (labels + 2) * field, LANES):
        least = minimum(if_less(0.0, load(table + at), load(table + at), 1.0), least)
    return step, ends if usable and lane_min(least) >= TABLE_FLOOR else math.nan


@inline
def _dot(left: Pointer, right: Pointer, field: int) -> float:
    total = filled(left, 0.0, LANES)
    for c in range(0, field, LANES):
        total = multiply_add(load(left + c), load(right + c), total)
    return lane_sum(total)


@inline
def _forward(
    n: int, labels: int, field: int, table: Pointer, room: Pointer, sizes: blocks.Sizes, words: Pointer,
    row: Pointer,
) -> float:  # fmt: skip
    """Fill the chart with `forward` and `factor` for each word. Returns the log of the total, or NaN."""
    zero = filled(table, 0.0, LANES)
    least, total, scale, log_scale = zero + 1.0, 1.0, 1.0, 0.0
    for t in range(n):
        if t:
            blocks.step(row - 2 * field, labels, field, table, room, sizes, False, row)
        else:
            for c in range(0, field, LANES):
                store(row + c, load(table + labels * field + c))
        inverse, totals = 1.0 / total, zero
        scale *= total
        if not 1e-50 < scale < 1e50:
            scale, log_scale = 1.0, log_scale + math.log(scale)
        for c in range(0, field, LANES):
            # Lanes past the last tag hold the next word's emissions, but are never reached.
            reached, emitted = load(row + c), load(words + t * labels + c)
            value = reached * (emitted * inverse)
            store(row + c, value)
            # Zero for an unreachable tag, whose backward value could otherwise overflow.
            store(row + field + c, if_less(0.0, reached, emitted * inverse, 0.0))
            least = minimum(if_less(0.0, minimum(reached, emitted), value, 1.0), least)
            totals += value
        total = lane_sum(totals)
        total = total if total >= FORWARD_FLOOR else 1.0  # it is a true zero, or `least` has noticed
        row += 2 * field
    if not lane_min(least) >= FORWARD_FLOOR:
        return math.nan
    return math.log(_dot(row - 2 * field, table + (labels + 1) * field, field)) + log_scale + math.log(scale)


@inline
def _backward(
    n: int, labels: int, field: int, final: Pointer, room: Pointer, sizes: blocks.Sizes, chart: Pointer,
    weight: float, with_table: bool, behind: Pointer, d_emissions: Pointer,
) -> None:  # fmt: skip
    """Write the emissions' gradient, and add to the tables' sums, which follow the room at `behind`."""
    messages, row = behind + field, chart + 2 * field * (n - 1)
    d_start = messages + TILE * field
    d_end, d_table = d_start + field, d_start + 2 * field
    # A subnormal gradient would slow down every matrix product after this one.
    tiny = 1e-30 if is_single(filled(d_emissions, 0.0, LANES)) else 1e-290
    unit = 1.0 / _dot(row, final, field)
    for c in range(0, field, LANES):
        store(behind + c, load(final + c) * unit)
        store(d_end + c, multiply_add(load(row + c) * load(behind + c), weight, load(d_end + c)))
    for t in range(n - 1, -1, -1):
        message = messages + ((t - 1) % TILE) * field
        for c in range(0, field, LANES):
            value = load(behind + c)
            marginal = minimum(load(row + c) * value, 1.0)
            marginal = if_less(marginal, tiny, 0.0, marginal) * weight
            store_first(d_emissions + t * labels + c, labels - c, marginal)
            store(message + c, value * load(row + field + c))
            if t == 0:
                store(d_start + c, load(d_start + c) + marginal)
        if t == 0:
            break
        row -= 2 * field
        blocks.step(message, labels, field, room, room, sizes, True, behind)
        if with_table and (t - 1) % TILE == 0:
            words = min(TILE, n - t)
            for at in range(0, words * field if weight != 1 else 0, LANES):
                store(messages + at, load(messages + at) * weight)
            add_matrix_product(row, 1, 2 * field, messages, labels, words, labels, field, d_table)


def room(size: int, labels: int, field: int, with_tables: bool) -> int:
    """The scratch that `sweep` needs."""
    return ((2 + with_tables) * labels + 8 + TILE + 3 * size) * field


@kernel
def sweep(
    first: int, last: int, lengths: Array, scratch: Array, emissions: Array, transitions: Array, start: Array,
    end: Array, field: int, weights: Array, with_tables: bool, log_partitions: Array, forwards: Array,
    d_emissions: Array,
) -> None:  # fmt: skip
    """Both passes, a sentence at a time, so that its chart stays in cache.

    Empty `weights` are all one; empty `forwards` and `d_emissions` are not wanted. If `with_tables`, the
    gradients of the transitions, start and end are left at the front of the scratch, unpadded.
    """
    without_avx512()
    _, size, labels = emissions.shape
    table = aligned(address(scratch))
    final, chart = table + (labels + 1) * field, table + (labels + 2) * field
    words, transposed = chart + 2 * size * field, chart + 3 * size * field
    behind = transposed + labels * field
    step_shift, end_shift = _tables(transitions, start, end, field, table)
    sizes = blocks.split(labels, field, table, transposed)
    for p in range(labels if d_emissions.size and not sizes[0] else 0):
        for c in range(labels):
            transposed[c * field + p] = table[p * field + c]
    for sentence in range(first, last):
        n, at = lengths[sentence], sentence * size * labels
        shift = end_shift + (n - 1) * step_shift if n > 1 else end_shift
        log_partitions[sentence] = math.nan if n else 0.0
        if n == 0 or math.isnan(shift) or not _exp(address(emissions) + at, n * labels, 0.0, words):
            continue
        total = _forward(n, labels, field, table, transposed, sizes, words, chart)
        log_partitions[sentence] = total + shift * wide.LN2
        for t in range(n if forwards.size else 0):
            for c in range(labels):
                forwards[sentence, t, c] = chart[2 * t * field + c]
        weight = weights[sentence] * 1.0 if weights.size else 1.0
        if d_emissions.size and weight != 0 and math.isfinite(log_partitions[sentence]):
            out = address(d_emissions) + at
            _backward(n, labels, field, final, transposed, sizes, chart, weight, with_tables, behind, out)
    # The results overwrite the table, and never get ahead of what is still to be read.
    d_start = behind + (1 + TILE) * field
    for p in range(labels + 2 if with_tables else 0):
        sums = d_start + (p + 2 if p < labels else p - labels) * field
        for c in range(0, field, LANES):
            factor = load(table + p * field + c) if p < labels else filled(table, 1.0, LANES)
            store(address(scratch) + p * labels + c, if_less(0.0, factor, load(sums + c) * factor, 0.0))
