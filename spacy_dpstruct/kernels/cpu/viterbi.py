"""The best tags of a chain with shared transitions.

    reach[t] = max over tags p of  best[t - 1][p] + transitions[p, :]
    best[t] = reach[t] + emissions[t]

No back pointers are kept. Finding the p that gave the chosen tag its `reach` is cheaper than storing one for
every tag.
"""

import math

from . import wide
from .jit import Array, Pointer, inline, kernel
from .lanes import LANES, filled, first_equal, lane_max, maximum, without_avx512
from .memory import address, aligned, load, load_scores, store
from .products import max_product

RECENTRE = 16  # words between shifts that keep the sums small, and so their rounding


@inline
def _first_tag(scores: Pointer, onward: Pointer, field: int, highest: float) -> int:
    """The first tag whose sum is `highest`."""
    tag = 0
    for c in range(field - LANES, -1, -LANES):
        lane = first_equal(load(scores + c) + load(onward + c), highest)
        tag = c + lane if lane < LANES else tag
    return tag


@kernel
def best(
    first: int, last: int, lengths: Array, scratch: Array, emissions: Array, transitions: Array,
    start: Array, end: Array, field: int, tags: Array,
) -> None:  # fmt: skip
    without_avx512()
    _, size, labels = emissions.shape
    table = aligned(address(scratch))
    transposed, final, chart = (
        table + labels * field,
        table + 2 * labels * field,
        table + (2 * labels + 1) * field,
    )
    invalid_table = invalid_ends = filled(table, 0.0, LANES)
    for c in range(0, field, LANES):
        store(final + c, load_scores(address(end) + c, labels - c))
        invalid_ends = wide.note_invalid(invalid_ends, load(final + c))
        for p in range(labels):
            store(table + p * field + c, load_scores(address(transitions) + p * labels + c, labels - c))
            invalid_table = wide.note_invalid(invalid_table, load(table + p * field + c))
    for p in range(labels):
        for c in range(labels):
            transposed[c * field + p] = table[p * field + c]

    for sentence in range(first, last):
        n, row, out = lengths[sentence], chart, address(tags) + sentence * size
        invalid = invalid_ends + invalid_table if n > 1 else invalid_ends
        for t in range(n):
            reach = row + field
            if t:
                max_product(row - 2 * field, table, labels, labels, field, reach)
            else:
                for c in range(0, field, LANES):
                    store(reach + c, load_scores(address(start) + c, labels - c))
            scores, top = address(emissions) + (sentence * size + t) * labels, filled(row, -3e38, LANES)
            for c in range(0, field, LANES):
                values = load(reach + c) + load_scores(scores + c, labels - c)
                store(row + c, values)
                top, invalid = maximum(values, top), wide.note_invalid(invalid, values)
            if t % RECENTRE == RECENTRE - 1:
                highest = lane_max(top)
                for c in range(0, field, LANES):
                    store(row + c, load(row + c) - highest)
            row += 2 * field
        if n == 0 or lane_max(invalid) > 0:
            continue
        top = filled(row, -math.inf, LANES)
        for c in range(0, field, LANES):
            top = maximum(load(row - 2 * field + c) + load(final + c), top)
        highest, onward = lane_max(top), final
        for t in range(n - 1 if math.isfinite(highest) else -1, -1, -1):
            row -= 2 * field
            out[t] = tag = _first_tag(row, onward, field, highest)
            highest, onward = row[field + tag], transposed + tag * field
