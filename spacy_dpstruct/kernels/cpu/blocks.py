"""A table of transitions as a dense block and a few single steps.

Among BILUO tags, a tag inside a span has two successors, and any other is followed only by a tag that starts
something. So the block is a quarter of the table, and fits a nearer cache.

The room holds, in units of `field`: the block's rows, its columns, two vectors to work in, the single steps
as source, goal and weight, and then the block and its transpose. Indices are stored as floats.
"""

from .jit import Pointer, inline
from .lanes import LANES, filled, if_less, lane_sum, maximum
from .memory import load, store
from .products import sum_product

Sizes = tuple[int, int, int]  # the block's rows and columns, and the single steps; no rows means no block

_FEWEST_TAGS = 40  # below this, gathering costs more than the zeros do
_NARROW = 2  # a row with at most so many steps is left out of the block
_STEPS, _BLOCK = 4, 4 + 3 * _NARROW


@inline
def _pitch(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


@inline
def split(labels: int, field: int, table: Pointer, room: Pointer) -> Sizes:
    """Fill `room`, which is as large as the table, if the block and its transpose fit, or leave zeros."""
    if labels < _FEWEST_TAGS:
        return 0, 0, 0
    zero, used, steps = filled(table, 0.0, LANES), room + 2 * field, room + _STEPS * field
    rows = columns = singles = 0
    for c in range(0, field, LANES):
        store(used + c, zero)
    for p in range(labels):
        count, row = zero, table + p * field
        for c in range(0, field, LANES):
            count += if_less(0.0, load(row + c), zero + 1.0, 0.0)
        if lane_sum(count) > _NARROW:
            room[rows], rows = p, rows + 1
            for c in range(0, field, LANES):
                store(used + c, maximum(load(used + c), load(row + c)))
            continue
        for c in range(labels):
            if row[c] > 0:
                steps[3 * singles], steps[3 * singles + 1], steps[3 * singles + 2] = p, c, row[c]
                singles += 1
    for c in range(labels):
        if used[c] > 0:
            room[field + columns], columns = c, columns + 1
    across, down = _pitch(columns), _pitch(rows)
    if not rows or _BLOCK * field + rows * across + columns * down > labels * field:
        for at in range(0, _BLOCK * field, LANES):
            store(room + at, zero)
        return 0, 0, 0
    block = room + _BLOCK * field
    for at in range(0, rows * across + columns * down, LANES):
        store(block + at, zero)
    for i in range(rows):
        for j in range(columns):
            weight = table[int(room[i]) * field + int(room[field + j])]
            block[i * across + j] = block[rows * across + j * down + i] = weight
    return rows, columns, singles


@inline
def step(
    vector: Pointer, labels: int, field: int, table: Pointer, room: Pointer, sizes: Sizes, backward: bool,
    out: Pointer,
) -> None:  # fmt: skip
    """Multiply a vector by the table, or if `backward` by its transpose, into `out`, whose padding is zero.

    Without a block, `room` must hold that transpose.
    """
    rows, columns, singles = sizes
    sources, goals, count, width = room, room + field, rows, columns
    gathered, sums, matrix = room + 2 * field, room + 3 * field, room + _BLOCK * field
    if backward:
        sources, goals, count, width = goals, sources, columns, rows
        matrix += rows * _pitch(columns)
    pitch = _pitch(width)
    for i in range(count):
        gathered[i] = vector[int(sources[i])]
    for c in range(0, field if rows else 0, LANES):
        store(out + c, 0.0)
    if not rows:  # one call for both cases, since each is compiled in place
        gathered, matrix, sums = vector, room if backward else table, out
        count, width, pitch = labels, labels, field
    sum_product(gathered, matrix, count, width, pitch, sums)
    for j in range(width if rows else 0):
        out[int(goals[j])] = sums[j]
    for k in range(singles):
        single = room + _STEPS * field + 3 * k
        out[int(single[1 - backward])] += vector[int(single[0 + backward])] * single[2]
