"""The verbs `score` and `count`: one walk over a given structure's parts, which checks it as it goes.

With weights, a walk adds each sentence's weight to the arrays at its parts. With an empty array of weights,
it adds up what it finds there. `totals` starts at -inf, and stays so for an illegal structure.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from .jit import Array, Pointer, inline, kernel
from .memory import address


@inline
def _visit(place: Pointer, weight: float) -> float:
    if weight != 0:
        place[0] += weight
    return place[0] * 1.0


@inline
def _weight(weights: Array, sentence: int) -> tuple[float, bool]:
    """A sentence's weight, and whether there is nothing to do for it."""
    weight = weights[sentence] * 1.0 if weights.size else 0.0
    return weight, weights.size > 0 and weight == 0


@kernel
def _chain(
    lengths: Array, tags: Array, weights: Array, totals: Array,
    emissions: Array, transitions: Array, start: Array, end: Array,
) -> None:  # fmt: skip
    _, size, labels = emissions.shape
    step = 0 if transitions.ndim == 2 else labels * labels
    for sentence in range(len(lengths)):
        n, (weight, idle) = lengths[sentence], _weight(weights, sentence)
        if idle:
            continue
        total, previous, row = 0.0, 0, address(tags) + sentence * size
        words, table = (
            address(emissions) + sentence * size * labels,
            address(transitions) + sentence * (size - 1) * step,
        )
        for t in range(n):
            tag = row[t]
            if not 0 <= tag < labels:
                break
            before = table + (t - 1) * step + previous * labels if t else address(start)
            total += _visit(before + tag, weight) + _visit(words + t * labels + tag, weight)
            previous = tag
        else:
            totals[sentence] = total + _visit(address(end) + previous, weight) if n else 0.0


@kernel
def _semimarkov(
    lengths: Array, rows: Array, weights: Array, totals: Array,
    segments: Array, transitions: Array, start: Array, end: Array,
) -> None:  # fmt: skip
    _, size, widest, labels = segments.shape
    for sentence in range(len(lengths)):
        n, (weight, idle) = lengths[sentence], _weight(weights, sentence)
        if idle:
            continue
        total, reached, previous = 0.0, 0, 0
        for number in range(rows.shape[1]):
            i, j, label = rows[sentence, number, 0], rows[sentence, number, 1], rows[sentence, number, 2]
            if i < 0:
                break
            if not (i == reached and i < j <= min(n, i + widest) and 0 <= label < labels):
                reached = -1
                break
            before = address(transitions) + previous * labels if i else address(start)
            segment = address(segments) + ((sentence * size + i) * widest + j - i - 1) * labels
            total += _visit(before + label, weight) + _visit(segment + label, weight)
            reached, previous = j, label
        if reached == n:
            totals[sentence] = total + _visit(address(end) + previous, weight) if n else 0.0


@kernel
def _eisner(
    lengths: Array, heads: Array, weights: Array, totals: Array, arcs: Array, single_root: bool, room: Array
) -> None:
    size, stack, waiting = arcs.shape[1], address(room), address(room) + arcs.shape[1]
    for sentence in range(len(lengths)):
        n, (weight, idle) = lengths[sentence], _weight(weights, sentence)
        if idle:
            continue
        head = address(heads) + sentence * (size - 1) - 1
        total, legal = 0.0, True
        for word in range(n + 1):
            waiting[word] = 0
        for word in range(1, n + 1):
            if not 0 <= head[word] <= n:
                legal = False
                break
            waiting[head[word]] += 1
            total += _visit(address(arcs) + (sentence * size + word) * size + head[word], weight)
        if weights.size or not legal or (single_root and waiting[0] > 1):
            continue

        # Exactly the projective trees can be built by joining neighbours on a stack, children before heads.
        stack[0], depth = 0, 0
        for word in range(1, n + 1):
            top = word
            while depth and head[stack[depth]] == top and waiting[stack[depth]] == 0:
                waiting[top] -= 1
                depth -= 1
            while top and waiting[top] == 0 and head[top] == stack[depth]:
                top = stack[depth]
                waiting[top] -= 1
                depth -= 1
            depth += 1
            stack[depth] = top
        if depth == 0:
            totals[sentence] = total


@kernel
def _spanning(
    lengths: Array, heads: Array, weights: Array, totals: Array, arcs: Array, single_root: bool, seen: Array
) -> None:
    size = arcs.shape[1]
    for sentence in range(len(lengths)):
        n, (weight, idle) = lengths[sentence], _weight(weights, sentence)
        if idle:
            continue
        head = address(heads) + sentence * (size - 1) - 1
        total, roots, legal, seen[0] = 0.0, 0, True, -1
        for word in range(1, n + 1):
            if not 0 <= head[word] <= n:
                legal = False
                break
            roots, seen[word] = roots + (head[word] == 0), 0
            total += _visit(address(arcs) + (sentence * size + word) * size + head[word], weight)
        if weights.size or not legal or (single_root and roots > 1):
            continue
        # A climb from a word ends on an earlier climb, or on itself in a cycle.
        for word in range(1, n + 1):
            above = word
            while seen[above] == 0:
                seen[above] = word
                above = head[above]
            legal &= seen[above] != word
        if legal:
            totals[sentence] = total


@kernel
def _siblings(
    lengths: Array, heads: Array, weights: Array, totals: Array, siblings: Array, inner: Array
) -> None:
    """Goes on from `_eisner`, which has checked the trees."""
    size = siblings.shape[1]
    for sentence in range(len(lengths)):
        n, (weight, idle) = lengths[sentence], _weight(weights, sentence)
        if idle or (weights.size == 0 and totals[sentence] == -np.inf):
            continue
        for rightwards in (True, False):
            for word in range(n + 1):
                inner[word] = 0
            for step in range(n):
                word = step + 1 if rightwards else n - step
                head = heads[sentence, word - 1]
                if 0 <= head <= n and (head < word) == rightwards:
                    if inner[head]:
                        cell = ((sentence * size + word) * size + head) * size + inner[head]
                        totals[sentence] += _visit(address(siblings) + cell, weight)
                    inner[head] = word


def _second_order(
    lengths: Array, heads: Array, weights: Array, totals: Array, arcs: Array, siblings: Array, *options: Any
) -> None:
    _eisner(lengths, heads, weights, totals, arcs, *options)
    _siblings(lengths, heads, weights, totals, siblings, options[1])


@inline
def _has_children(row: Pointer, null: int) -> bool:
    """Whether the rows of a span's children split it in two. A subtree of w words fills 2w - 1 rows."""
    i, j = row[0], row[1]
    is_wide = j > i + 1  # a single word stands in for its own children, which is quicker than a branch
    left = row + 3 * is_wide
    k = min(max(left[1], i + 1), j - is_wide)
    right = row + 6 * (k - i) * is_wide
    meet = (left[0] == i) & (left[1] == k) & (right[0] == k - 1 + is_wide) & (right[1] == j)
    return meet & ((k == i + 1) | (left[2] != null))


@kernel
def _cky(lengths: Array, rows: Array, weights: Array, totals: Array, spans: Array, null: int) -> None:
    size, labels = spans.shape[2], spans.shape[3]
    for sentence in range(len(lengths)):
        n, (weight, idle) = lengths[sentence], _weight(weights, sentence)
        count, row = max(2 * n - 1, 0), address(rows) + sentence * rows.shape[1] * 3
        if idle or rows.shape[1] < count or (rows.shape[1] > count and row[3 * count] >= 0):
            continue
        if n and (row[0] != 0 or row[1] != n):
            continue
        total, cells = 0.0, address(spans) + sentence * size * size * labels
        for _ in range(count):
            i, j, label = row[0], row[1], row[2]
            is_part = (i >= 0) & (i < j) & (j <= n) & (label >= 0) & (label < labels)
            if not is_part or (weights.size == 0 and not _has_children(row, null)):
                break
            total += _visit(cells + (i * size + j) * labels + label, weight)
            row += 3
        else:
            totals[sentence] = total


@dataclass(frozen=True)
class Walk:
    walk: Callable[..., None]
    options: Callable[[Problem], tuple] = lambda problem: ()

    def score(self, problem: Problem, structure: Tensor) -> Tensor:
        arrays, lengths = problem.arrays()
        totals, weights = np.empty(len(lengths)), np.empty(0, arrays[0].dtype)
        totals.fill(-np.inf)
        self.walk(lengths, structure.numpy(), weights, totals, *arrays, *self.options(problem))
        return torch.from_numpy(totals)

    def count(
        self, problem: Problem, structure: Tensor, weights: Tensor, gradients: tuple[Tensor, ...]
    ) -> None:
        arrays, lengths = [each.numpy() for each in gradients], problem.arrays()[1]
        self.walk(
            lengths,
            structure.numpy(),
            weights.numpy(),
            np.empty(len(lengths)),
            *arrays,
            *self.options(problem),
        )


def _room(problem: Problem) -> Array:
    return np.empty(2 * problem.scores[0].shape[1], np.int64)


CHAIN, SEMIMARKOV = Walk(_chain), Walk(_semimarkov)
EISNER = Walk(_eisner, lambda problem: (problem.single_root, _room(problem)))
SIBLINGS = Walk(_second_order, EISNER.options)
SPANNING = Walk(_spanning, EISNER.options)
CKY = Walk(_cky, lambda problem: (problem.null_label,))
