"""The loops over split points that Eisner and CKY share.

A chart has a row for each width, indexed by where the span starts. Then both children of `LANES` neighbouring
spans are neighbours too, so one vector works on that many spans and no sum runs across lanes. From one split
to the next, the left child moves a row on; the right child moves a row back and a place on.

Rows lie `pitch` apart. A row holds each kind of item in turn, as fields that lie `field` apart. Lanes past
the sentence's end work on leftovers, which is harmless: mantissas are always finite, and marginals there are
zero. The functions for a whole row take a `PAIR` of vectors at a time, which uses all of each cache line.
"""

import math

from . import wide
from .jit import Pointer, Vector, inline
from .lanes import (
    LANES,
    PAIR,
    exponent_of,
    filled,
    lane_max,
    mantissa_of,
    maximum,
    multiply_add,
    power_of_two,
    splat,
)
from .memory import before, load, load_like, store

# An item's fields are its mantissa, exponent and marginal.
ITEM_FIELDS = 3
# A long sentence's chart outgrows the cache, and each split lies on other pages of memory. In a strip of
# starts, the children of one width are still cached for the next. In a run of splits, the pages of one vector
# of spans are still mapped for the next.
STRIP, RUN = 8 * LANES, 32


def layout(places: int, fields: int) -> tuple[int, int]:
    """`field` and `pitch` for rows of that many places."""
    field = (places + LANES + PAIR - 2) // PAIR * PAIR
    # An odd number of cache lines, so that the rows do not compete for a few cache sets.
    return field, ((fields * field + 15) // 16 | 1) * 16


@inline
def put(item: Pointer, field: int, mantissa: Vector, exponent: Vector) -> None:
    mantissa, exponent = wide.normalise(mantissa, exponent)
    store(item, mantissa)
    store(item + field, exponent)
    store(item + 2 * field, 0.0)


@inline
def best(left: Pointer, right: Pointer, splits: int, pitch: int, like: Vector) -> Vector:
    """The largest sum of two children, for as many spans as `like` has lanes."""
    top, last = load_like(left, like) + load_like(right, like), left + (splits - 1) * pitch
    while before(left, last):
        left += pitch
        right -= pitch - 1
        top = maximum(load_like(left, like) + load_like(right, like), top)
    return top


@inline
def best_split(left: Pointer, right: Pointer, splits: int, pitch: int) -> int:
    """Which split gave `best` its first lane."""
    top, chosen, split, last = left[0] + right[0], 0, 0, left + (splits - 1) * pitch
    while before(left, last):
        left, right, split = left + pitch, right - (pitch - 1), split + 1
        chosen = split if left[0] + right[0] > top else chosen
        top = max(top, left[0] + right[0])
    return chosen


@inline
def total(
    left: Pointer, right: Pointer, splits: int, pitch: int, field: int, kept: Pointer, like: Vector,
    adding: bool,
) -> None:  # fmt: skip
    """Write the sum of products of two children to the two fields at `kept`, or add it to what they hold."""
    top = best(left + field, right + field, splits, pitch, like)
    mantissa, end = splat(like, 0.0), left + splits * pitch
    if adding:
        earlier = load_like(kept + field, like)
        top = maximum(earlier, top)
        mantissa = load_like(kept, like) * power_of_two(earlier - top)
    while before(left, end):
        scale = power_of_two(load_like(left + field, like) + load_like(right + field, like) - top)
        mantissa = multiply_add(load_like(left, like) * load_like(right, like), scale, mantissa)
        left += pitch
        right -= pitch - 1
    store(kept, mantissa)
    store(kept + field, top)


@inline
def share(
    left: Pointer, right: Pointer, splits: int, pitch: int, field: int, kept: Pointer, marginal: Vector
) -> None:
    """Hand a sum's marginal down to the children, in proportion to each split's product.

    The exponents are those that `total` used, bit for bit, so the shares add up at any scale of scores.
    """
    if lane_max(marginal) == 0:
        return
    top = load_like(kept + field, marginal)
    unit = wide.per_unit(marginal, load_like(kept, top))
    # With its exponent inside the power, a tiny share becomes zero and never a slow subnormal.
    unit, shift = mantissa_of(unit), exponent_of(unit)
    end = left + splits * pitch
    while before(left, end):
        scale = power_of_two(load_like(left + field, top) + load_like(right + field, top) - top + shift)
        product = load_like(left, top) * load_like(right, top) * unit
        store(left + 2 * field, multiply_add(product, scale, load_like(left + 2 * field, top)))
        store(right + 2 * field, multiply_add(product, scale, load_like(right + 2 * field, top)))
        left += pitch
        right -= pitch - 1


@inline
def bests(left: Pointer, right: Pointer, splits: int, pitch: int, out: Pointer, spans: int) -> None:
    """Write `best` for a row of spans."""
    i = 0
    while i < spans - LANES:
        store(out + i, best(left + i, right + i, splits, pitch, filled(out, 0.0, PAIR)))
        i += PAIR
    if i < spans:
        store(out + i, best(left + i, right + i, splits, pitch, filled(out, 0.0, LANES)))


@inline
def totals(
    left: Pointer, right: Pointer, splits: int, pitch: int, field: int, kept: Pointer, spans: int
) -> None:
    """Write `total` for a row of spans."""
    done = 0
    while done < splits:
        run, i = min(RUN, splits - done), 0
        while i < spans - LANES:
            total(left + i, right + i, run, pitch, field, kept + i, filled(kept, 0.0, PAIR), done > 0)
            i += PAIR
        if i < spans:
            total(left + i, right + i, run, pitch, field, kept + i, filled(kept, 0.0, LANES), done > 0)
        left, right, done = left + RUN * pitch, right - RUN * (pitch - 1), done + RUN


@inline
def shares(
    left: Pointer, right: Pointer, splits: int, pitch: int, field: int, kept: Pointer, spans: int,
    item: Pointer,
) -> None:  # fmt: skip
    """`share` for a row of spans, whose marginals are those of `item`."""
    marginals, pair = item + 2 * field, filled(kept, 0.0, PAIR)
    while splits > 0:
        run, i = min(RUN, splits), 0
        while i < spans - LANES:
            share(left + i, right + i, run, pitch, field, kept + i, load_like(marginals + i, pair))
            i += PAIR
        if i < spans:
            share(left + i, right + i, run, pitch, field, kept + i, load(marginals + i))
        left, right, splits = left + RUN * pitch, right - RUN * (pitch - 1), splits - RUN


@inline
def checked(log_partition: float, invalid: Vector) -> float:
    return math.nan if lane_max(invalid) > 0 else log_partition
