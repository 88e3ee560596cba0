"""Spanning trees: sums by the elimination of `kernels.elimination`, and the best tree by Chu-Liu-Edmonds.

Sums use plain float64 weights, with each word's heads scaled to add up to one. The sum over trees is then at
most one, and no weight can change it by more than its own size. So underflow is harmless as long as the sum
stays above `SMALLEST`. The rare sentence for which it does not goes to `kernels.elimination`.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Problem, elimination
from . import scoring, wide
from .jit import Array, Pointer, inline, kernel
from .lanes import (
    LANES,
    double,
    filled,
    if_less,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sum,
    maximum,
    minimum,
    multiply_add,
    power_of_two,
)
from .memory import address, aligned, load, load_scores, store, store_first
from .threads import spread

score, count = scoring.SPANNING.score, scoring.SPANNING.count
SMALLEST = 1e-250


@inline
def _read(arcs: Pointer, size: int, n: int, pitch: int, rows: Pointer) -> bool:
    """Copy a sentence's scores, with -inf in cells that name no arc. False if one is NaN or +inf."""
    invalid = filled(rows, 0.0, LANES)
    for word in range(1, n + 1):
        for h in range(0, n + 1, LANES):
            scores = double(load_scores(arcs + word * size + h, n + 1 - h))
            distance = lane_numbers(rows) + (h - word)
            scores = if_less(distance * distance, 0.5, -math.inf, scores)
            invalid = wide.note_invalid(invalid, scores)
            store(rows + word * pitch + h, scores)
    return lane_max(invalid) == 0


@inline
def _normalise(rows: Pointer, n: int, pitch: int, copy: Pointer) -> float:
    """Turn each row of scores into probabilities, and return the log of all that was divided out."""
    shift, mass = 0.0, 1.0
    for word in range(1, n + 1):
        row = rows + word * pitch
        tops, sums = load(row), filled(rows, 0.0, LANES)
        for h in range(LANES, n + 1, LANES):
            tops = maximum(load(row + h), tops)
        top = lane_max(tops)
        for h in range(0, n + 1, LANES):
            mantissa, exponent = wide.exp(load(row + h) - top)
            store(row + h, mantissa * power_of_two(exponent))
            sums += load(row + h)
        total = lane_sum(sums)
        for h in range(0, n + 1, LANES):
            store(row + h, load(row + h) * (1 / total))
            store(copy + word * pitch + h, load(row + h))
        shift, mass = shift + top, mass * total
        if mass > 1 / SMALLEST:
            shift, mass = shift + math.log(mass), 1.0
    return shift + math.log(mass)


@inline
def _eliminate(weights: Pointer, onward: Pointer, n: int, pitch: int, single_root: bool) -> tuple[float, int]:
    """Remove the words from the last to the first. Row 0 of `onward` gets the reciprocals of the pivots.

    Returns the sum over trees, and the first word whose pivot counts the root. For a single root, that is the
    first with no other head left. It then stands for the root, whose own arcs to the rest are dropped.
    """
    product, opened = 1.0, 0 if single_root else n + 1
    for k in range(n, 0, -1):
        row, shares, sums = weights + k * pitch, onward + k * pitch, filled(weights, 0.0, LANES)
        for h in range(0, k, LANES):
            heads = if_less(lane_numbers(row), k - h, load(row + h), 0.0)
            store(shares + h, heads)
            sums += if_less(lane_numbers(row), 1 - h, 0.0, heads)
        pivot = lane_sum(sums)
        if pivot == 0 and not opened:
            opened = k
            for d in range(1, k):
                weights[d * pitch] = 0.0
        pivot += row[0] if opened else 0.0
        product *= pivot
        if not SMALLEST < product < 2:
            return math.nan, opened
        onward[k] = 1 / pivot
        for h in range(0, k, LANES):
            store(shares + h, load(shares + h) * onward[k])
        for d in range(k - 1, 0, -1):
            row = weights + d * pitch
            through = row[k]
            for h in range(0, k, LANES):
                store(row + h, multiply_add(load(shares + h), through, load(row + h)))
    return product, opened


@inline
def _differentiate(weights: Pointer, onward: Pointer, n: int, pitch: int, opened: int, out: Pointer) -> None:
    """The derivative of the log of the sum for each weight, by putting the words back in turn."""
    zero = filled(weights, 0.0, LANES)
    for k in range(1, n + 1):
        row, shares, passing = out + k * pitch, onward + k * pitch, zero
        for h in range(0, k, LANES):
            even = odd = zero
            for d in range(1, k, 2):  # row 0 is zero, and evens out the count
                at = (k - d) * pitch
                even = multiply_add(load(out + at + h), weights[at + k], even)
                odd = multiply_add(load(out + at - pitch + h), weights[at - pitch + k], odd)
            store(row + h, even + odd)
            passing = multiply_add(even + odd, load(shares + h), passing)
        rest = 1 - lane_sum(passing)
        for h in range(0, n + 1, LANES):
            own = if_less(lane_numbers(row), (k > opened) - h, 0.0, rest)
            derivatives = maximum((load(row + h) + own) * onward[k], 0.0)
            store(row + h, if_less(lane_numbers(row), k - h, derivatives, 0.0))
        for d in range(1, k):
            sums = zero
            for h in range(0, k, LANES):
                sums = multiply_add(load(out + d * pitch + h), load(shares + h), sums)
            out[d * pitch + k] = lane_sum(sums)
        for d in range(1, k if k == opened else 0):
            out[d * pitch] = 0.0


@inline
def _pitch(n: int) -> int:
    return (n // LANES + 1) * LANES


@kernel
def _inside(
    first: int, last: int, lengths: Array, scratch: Array, arcs: Array, single_root: bool,
    log_partitions: Array, marginals: Array,
) -> None:  # fmt: skip
    """Leaves NaN for a sentence that it cannot do."""
    size, probabilities = arcs.shape[1], aligned(address(scratch))
    for sentence in range(first, last):
        n = lengths[sentence]
        pitch = _pitch(n)
        cells = (n + 1) * pitch
        weights, onward, derivatives = (
            probabilities + cells,
            probabilities + 2 * cells,
            probabilities + 3 * cells,
        )
        log_partitions[sentence] = math.nan
        if not _read(address(arcs) + sentence * size * size, size, n, pitch, probabilities):
            continue
        shift = _normalise(probabilities, n, pitch, weights)
        total, opened = _eliminate(weights, onward, n, pitch, single_root)
        log_partitions[sentence] = shift + math.log(total)
        if marginals.size == 0 or math.isnan(total):
            continue
        for h in range(0, pitch, LANES):
            store(weights + h, 0.0)
            store(derivatives + h, 0.0)
        _differentiate(weights, onward, n, pitch, opened, derivatives)
        packed = address(marginals) + sentence * marginals.shape[1]
        for at in range(pitch, cells, LANES):
            store(packed + at, minimum(load(probabilities + at) * load(derivatives + at), 1.0))


@kernel
def _unpack(lengths: Array, log_partitions: Array, marginals: Array, weights: Array, gradient: Array) -> None:
    size = gradient.shape[1]
    for sentence in range(len(lengths)):
        n, weight = lengths[sentence], weights[sentence]
        if weight == 0 or math.isnan(log_partitions[sentence]):
            continue
        for word in range(1, n + 1):
            packed = address(marginals) + sentence * marginals.shape[1] + word * _pitch(n)
            row = address(gradient) + (sentence * size + word) * size
            for h in range(0, n + 1, LANES):
                store_first(row + h, n + 1 - h, load(packed + h) * weight)


@inline
def _best_head(row: Pointer, n: int, single_root: bool) -> int:
    """With a single root, any other head comes before it. That leaves the fewest arcs from the root."""
    heads = lane_numbers(row)
    tops = if_less(heads, single_root, -math.inf, load(row))
    for h in range(LANES, n + 1, LANES):
        tops, heads = maximum(load(row + h), tops), if_less(tops, load(row + h), lane_numbers(row) + h, heads)
    return int(lane_min(if_less(tops, lane_max(tops), math.inf, heads)))


@kernel
def _best(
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
        pitch, nodes, node, roots = _pitch(n), n, 0, 0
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


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    (arcs,), lengths = problem.arrays()
    batch, size, _ = arcs.shape
    cells = size * (size + LANES)
    log_partitions, marginals = np.empty(batch), np.empty((batch, cells if keep else 0), arcs.dtype)
    room = 4 * cells, np.float64
    spread(_inside, lengths, (0.3, 3), room, arcs, problem.single_root, log_partitions, marginals)
    if not math.isnan(log_partitions.sum()):
        return torch.from_numpy(log_partitions), (log_partitions, marginals, None)
    hard = np.flatnonzero(np.isnan(log_partitions))
    reach = lengths[hard].max() + 1
    scores = torch.from_numpy(arcs[hard, :reach, :reach])
    rest = Problem((scores,), torch.from_numpy(lengths[hard]), problem.single_root)
    totals = log_partitions.copy()
    found, state = elimination.inside(rest, keep)
    totals[hard] = found.numpy()
    return torch.from_numpy(totals), (log_partitions, marginals, (hard, reach, rest, state))


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    (arcs,), lengths = problem.arrays()
    gradient = np.zeros(arcs.shape, arcs.dtype)
    _unpack(lengths, *state[:2], weights.numpy(), gradient)
    if state[2]:
        hard, reach, rest, inner = state[2]
        gradient[hard, :reach, :reach] = elimination.outside(rest, inner, weights[hard])[0].numpy()
    return (torch.from_numpy(gradient),)


def best(problem: Problem) -> Tensor:
    (arcs,), lengths = problem.arrays()
    batch, size, _ = arcs.shape
    nodes, heads = np.empty((batch, 8 * size), np.int64), np.full((batch, size - 1), -1, np.int64)
    room = 2 * size * (size + LANES), np.float64
    spread(_best, lengths, (4, 2), room, arcs, problem.single_root, nodes, heads)
    return torch.from_numpy(heads)
