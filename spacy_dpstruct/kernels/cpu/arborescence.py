"""The best spanning tree, by Chu-Liu-Edmonds on a dense table of float64 scores, in quadratic time."""

import math

from . import wide
from .jit import Array, Pointer, Vector, inline, kernel
from .lanes import LANES, filled, if_less, lane_max, lane_min, lane_numbers, maximum
from .memory import address, aligned, load, load_scores, store


@inline
def pitch_for(n: int) -> int:
    """The root and n words, in whole vectors."""
    return (n // LANES + 1) * LANES


@inline
def head_scores(row: Pointer, n: int, word: int, h: int) -> Vector:
    """A word's scores for the heads from h on; -inf for itself and past the sentence."""
    distance = lane_numbers(row) + (h - word)
    return if_less(distance * distance, 0.5, -math.inf, load_scores(row + h, n + 1 - h))


@inline
def _read(arcs: Pointer, size: int, n: int, pitch: int, rows: Pointer) -> bool:
    """Copy a sentence's scores. False if one is NaN or +inf."""
    invalid = filled(arcs, 0.0, LANES)
    for word in range(1, n + 1):
        for h in range(0, pitch, LANES):
            scores = head_scores(arcs + word * size, n, word, h)
            invalid = wide.note_invalid(invalid, scores)
            store(rows + word * pitch + h, scores)
    return lane_max(invalid) == 0


@inline
def _best_head(row: Pointer, n: int, single_root: bool) -> int:
    """With a single root, any other head comes before it. That leaves the fewest arcs from the root."""
    heads = lane_numbers(row)
    tops = if_less(heads, single_root, -math.inf, load(row))
    for h in range(LANES, n + 1, LANES):
        tops, heads = maximum(load(row + h), tops), if_less(tops, load(row + h), lane_numbers(row) + h, heads)
    return int(lane_min(if_less(tops, lane_max(tops), math.inf, heads)))


@kernel
def best(
    first: int, last: int, lengths: Array, scratch: Array, arcs: Array, single_root: bool, room: Array,
    heads: Array,
) -> None:  # fmt: skip
    """A node is a word or a contracted cycle of nodes. Its row has its best score for each word as head.

    `owner` is the outermost node that holds a word. `following` links the nodes of a cycle, of which `member`
    names one.
    """
    size, rows = arcs.shape[1], aligned(address(scratch))
    head = address(room) + first * room.shape[1]
    owner, following, member = head + 2 * size, head + 4 * size, head + 6 * size
    for sentence in range(first, last):
        n = lengths[sentence]
        pitch, nodes, node, roots = pitch_for(n), n, 0, 0
        legal = _read(address(arcs) + sentence * size * size, size, n, pitch, rows)
        for word in range(n + 1):
            owner[word], following[word] = word, 0
        while legal and node < nodes:
            node += 1
            row = rows + node * pitch
            head[node] = _best_head(row, n, single_root)
            top, roots = row[head[node]], roots + (head[node] == 0)
            legal = top > -math.inf and (roots <= 1 or not single_root)
            for h in range(0, n + 1, LANES):
                store(row + h, load(row + h) - top)
            reached = owner[head[node]]
            while 0 < reached < node:
                reached = owner[head[reached]]
            if reached != node or not legal:
                continue
            nodes += 1
            member[nodes], following[nodes], row = node, 0, rows + nodes * pitch
            for h in range(0, n + 1, LANES):
                store(row + h, -math.inf)
            while not following[reached]:
                for h in range(0, n + 1, LANES):
                    store(row + h, maximum(load(rows + reached * pitch + h), load(row + h)))
                following[reached] = owner[head[reached]]
                reached = following[reached]
            for word in range(1, n + 1):
                inner = following[owner[word]] != 0
                owner[word], row[word] = nodes if inner else owner[word], -math.inf if inner else row[word]
        if not legal:
            continue

        # The arc into a cycle replaces that of the member which gave the cycle its score.
        for cycle in range(nodes, n, -1):
            chosen, node, scores = member[cycle], following[member[cycle]], rows + head[cycle]
            while node != member[cycle]:
                chosen, node = (
                    node if scores[node * pitch] > scores[chosen * pitch] else chosen,
                    following[node],
                )
            head[chosen] = head[cycle]
        for word in range(1, n + 1):
            heads[sentence, word - 1] = head[word]
