"""The loops over split points that Eisner and CKY share.

A chart has a row for each width, indexed by where the span starts. Then both children of `LANES` neighbouring
spans are neighbours too, so one vector works on that many spans and no sum runs across lanes. From one split
to the next, the left child moves a row on; the right child moves a row back and a place on.

Rows lie `pitch` apart. A row holds each kind of item in turn, as fields that lie `field` apart. Lanes past
the sentence's end work on leftovers, which is harmless: mantissas are always finite, and marginals there are
zero.
"""

import math

from . import wide
from .jit import Pointer, Vector, inline
from .lanes import LANES, exponent_of, filled, lane_max, mantissa_of, maximum, multiply_add, power_of_two
from .memory import before, load, store

# An item's fields are its mantissa, exponent and marginal.
ITEM_FIELDS = 3
# A long sentence's chart outgrows the cache, and each split lies on other pages of memory. In a strip of
# starts, the children of one width are still cached for the next. In a run of splits, the pages of one vector
# of spans are still mapped for the next.
STRIP, RUN = 8 * LANES, 32


def layout(places: int, fields: int) -> tuple[int, int]:
    """`field` and `pitch` for rows of that many places."""
    field = (places + 2 * LANES - 1) // LANES * LANES
    # An odd number of cache lines, so that the rows do not compete for a few cache sets.
    return field, ((fields * field + 15) // 16 | 1) * 16


@inline
def put(item: Pointer, field: int, mantissa: Vector, exponent: Vector) -> None:
    mantissa, exponent = wide.normalise(mantissa, exponent)
    store(item, mantissa)
    store(item + field, exponent)
    store(item + 2 * field, 0.0)


@inline
def best(left: Pointer, right: Pointer, splits: int, pitch: int) -> Vector:
    """The largest sum of two children."""
    top, last = load(left) + load(right), left + (splits - 1) * pitch
    while before(left, last):
        left += pitch
        right -= pitch - 1
        top = maximum(load(left) + load(right), top)
    return top


@inline
def best_split(left: Pointer, right: Pointer, splits: int, pitch: int) -> int:
    """Which split gave `best` its first lane."""
    top, chosen = left[0] + right[0], 0
    for split in range(1, splits):
        value = left[split * pitch] + right[split * (1 - pitch)]
        chosen = split if value > top else chosen
        top = value if value > top else top
    return chosen


@inline
def total(
    left: Pointer, right: Pointer, splits: int, pitch: int, field: int, kept: Pointer
) -> tuple[Vector, Vector]:
    """The sum of products of two children. It is also left in the two fields at `kept`, for `share`."""
    top = best(left + field, right + field, splits, pitch)
    mantissa, end = filled(left, 0.0, LANES), left + splits * pitch
    while before(left, end):
        scale = power_of_two(load(left + field) + load(right + field) - top)
        mantissa = multiply_add(load(left) * load(right), scale, mantissa)
        left += pitch
        right -= pitch - 1
    store(kept, mantissa)
    store(kept + field, top)
    return mantissa, top


@inline
def share(
    left: Pointer, right: Pointer, splits: int, pitch: int, field: int, kept: Pointer, marginal: Vector
) -> None:
    """Hand a sum's marginal down to the children, in proportion to each split's product.

    The terms are those that `total` added, bit for bit, so the shares add up at any scale of scores.
    """
    if lane_max(marginal) == 0:
        return
    top = load(kept + field)
    unit = wide.per_unit(marginal, load(kept))
    # With its exponent inside the power, a tiny share becomes zero and never a slow subnormal.
    unit, shift = mantissa_of(unit), exponent_of(unit)
    end = left + splits * pitch
    while before(left, end):
        scale = power_of_two(load(left + field) + load(right + field) - top + shift)
        amount = load(left) * load(right) * unit * scale
        store(left + 2 * field, load(left + 2 * field) + amount)
        store(right + 2 * field, load(right + 2 * field) + amount)
        left += pitch
        right -= pitch - 1


@inline
def totals(
    left: Pointer, right: Pointer, splits: int, pitch: int, field: int, kept: Pointer, spans: int
) -> None:
    """`total` for a row of spans, left only at `kept`."""
    for done in range(0, splits, RUN):
        first, second = left + done * pitch, right - done * (pitch - 1)
        for i in range(0, spans, LANES):
            earlier, power = load(kept + i), load(kept + i + field)
            mantissa, top = total(first + i, second + i, min(RUN, splits - done), pitch, field, kept + i)
            if done:
                mantissa, top = wide.add(mantissa, top, earlier, power)
                store(kept + i, mantissa)
                store(kept + i + field, top)


@inline
def shares(
    left: Pointer, right: Pointer, splits: int, pitch: int, field: int, kept: Pointer, spans: int,
    item: Pointer,
) -> None:  # fmt: skip
    """`share` for a row of spans, whose marginals are those of `item`."""
    for done in range(0, splits, RUN):
        first, second = left + done * pitch, right - done * (pitch - 1)
        for i in range(0, spans, LANES):
            marginal = load(item + i + 2 * field)
            share(first + i, second + i, min(RUN, splits - done), pitch, field, kept + i, marginal)


@inline
def checked(log_partition: float, invalid: Vector) -> float:
    return math.nan if lane_max(invalid) > 0 else log_partition
