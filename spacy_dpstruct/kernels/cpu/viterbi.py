"""The best tags of a chain with shared transitions.

    best[t] = emissions[t] + max over tags p of  best[t - 1][p] + transitions[p, :]

No back pointers are kept: finding one again for the chosen tag is cheaper than storing one for every tag.
"""

import math

from . import wide
from .jit import Array, Pointer, inline, kernel
from .lanes import LANES, filled, if_less, lane_max, lane_min, lane_numbers, maximum
from .memory import address, aligned, load, load_scores, store
from .products import max_product

RECENTRE = 16  # words between shifts that keep the sums small, and so their rounding


@inline
def _best_tag(scores: Pointer, onward: Pointer, field: int) -> int:
    """The first tag with the highest sum, or -1 if that is not finite."""
    top, tags = load(scores) + load(onward), lane_numbers(scores)
    for c in range(LANES, field, LANES):
        values = load(scores + c) + load(onward + c)
        top, tags = maximum(values, top), if_less(top, values, lane_numbers(scores) + c, tags)
    highest = lane_max(top)
    return int(lane_min(if_less(top, highest, math.inf, tags))) if math.isfinite(highest) else -1


@kernel
def best(
    first: int, last: int, lengths: Array, scratch: Array, emissions: Array, transitions: Array,
    start: Array, end: Array, field: int, tags: Array,
) -> None:  # fmt: skip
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
            if t:
                for c in range(0, field, LANES):
                    store(row + c, -math.inf)
                max_product(row - field, 1, table, labels, labels, field, row)
            else:
                for c in range(0, field, LANES):
                    store(row + c, load_scores(address(start) + c, labels - c))
            scores, top = address(emissions) + (sentence * size + t) * labels, filled(row, -3e38, LANES)
            for c in range(0, field, LANES):
                values = load(row + c) + load_scores(scores + c, labels - c)
                store(row + c, values)
                top, invalid = maximum(values, top), wide.note_invalid(invalid, values)
            if t % RECENTRE == RECENTRE - 1:
                highest = lane_max(top)
                for c in range(0, field, LANES):
                    store(row + c, load(row + c) - highest)
            row += field
        onward = final
        for t in range(n - 1 if lane_max(invalid) == 0 else -1, -1, -1):
            tag = _best_tag(chart + t * field, onward, field)
            if tag < 0:
                break
            out[t], onward = tag, transposed + tag * field
