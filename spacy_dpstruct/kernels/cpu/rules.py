"""CKY over a binary grammar, in float64. For a rule r = A -> B C:

    below[i, j, A] = sum over r and k of  as_left[i, k, r] * as_right[k, j, r]
    inside[i, j, A] = span(i, j, A) * below[i, j, A]
    as_left[i, k, r] = inside[i, k, B] * start(i, r) * split(k, r)
    as_right[k, j, r] = inside[k, j, C] * end(j, r)

So the cubic loop runs along contiguous rules. `children[rows[i, k]]` holds as_left and `children[rows[j, k]]`
as_right, each as a mantissa, an exponent and a marginal; the best tree needs only one field, of logs. A span
that no symbol may cover has row 0, and costs neither time nor memory.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from . import wide
from .jit import Array, Pointer, inline, kernel
from .lanes import LANES, maximum, multiply_add, power_of_two
from .memory import address, load, store

START, SPLIT, END = range(3)


@inline
def _to_wide(item: Pointer, field: int) -> None:
    """Turn the logs in an item's first field into mantissas and exponents."""
    for r in range(0, field, LANES):
        mantissa, exponent = wide.exp(load(item + r))
        store(item + r, mantissa)
        store(item + field + r, exponent)


@inline
def _sum_splits(children: Array, rows: Array, i: int, j: int, summing: bool, sums: Pointer) -> None:
    """For each rule, the sum's mantissa and exponent; or the largest log in the exponent's place."""
    field = children.shape[2]
    pitch, logs = children.shape[1] * field, field * summing
    for r in range(0, field, LANES):
        store(sums + r, 0.0)
        store(sums + field + r, -math.inf)
    for k in range(i + 1, j):
        if rows[i, k] and rows[j, k]:
            left, right = address(children) + rows[i, k] * pitch, address(children) + rows[j, k] * pitch
            for r in range(0, field, LANES):
                one, other = left + r, right + r
                exponent, before = load(one + logs) + load(other + logs), load(sums + field + r)
                top = maximum(exponent, before)
                store(sums + field + r, top)
                if summing:
                    term = load(one) * load(other) * power_of_two(exponent - top)
                    store(sums + r, multiply_add(load(sums + r), power_of_two(before - top), term))


@kernel
def _inside(
    spans: Array, anchors: Array, rules: Array, summing: bool, below: Array, rows: Array, children: Array,
    room: Array,
) -> None:  # fmt: skip
    size, symbols, field = len(spans), spans.shape[2], children.shape[2]
    sums, pitch = address(room), children.shape[1] * field
    tops = sums + 2 * field
    for width in range(1, size):
        for i in range(size - width):
            j = i + width
            if not rows[i, j]:
                continue
            own = address(below) + (i * size + j) * symbols
            if width > 1:
                _sum_splits(children, rows, i, j, summing, sums)
                for symbol in range(symbols):
                    tops[symbol] = -math.inf
                for r in range(len(rules)):
                    tops[rules[r, 0]] = max(tops[rules[r, 0]], sums[field + r])
                if summing:
                    for r in range(len(rules)):
                        sums[field + r] -= tops[rules[r, 0]]
                    for r in range(0, field, LANES):
                        store(sums + r, load(sums + r) * power_of_two(load(sums + field + r)))
                    for r in range(len(rules)):
                        own[rules[r, 0]] += sums[r]
                for symbol in range(symbols):
                    own[symbol] = wide.log(own[symbol], tops[symbol]) if summing else tops[symbol]
            left, right = address(children) + rows[i, j] * pitch, address(children) + rows[j, i] * pitch
            for r in range(len(rules)):
                first, second = rules[r, 1], rules[r, 2]
                left[r] = own[first] + spans[i, j, first] + anchors[i, START, r] + anchors[j, SPLIT, r]
                right[r] = own[second] + spans[i, j, second] + anchors[j, END, r]
            if summing:
                _to_wide(left, field)
                _to_wide(right, field)


@kernel
def _outside(
    rules: Array, below: Array, rows: Array, children: Array, room: Array, d_spans: Array, d_anchors: Array
) -> None:
    """`d_spans` comes with the marginals of the whole sentence's symbols."""
    size, symbols, field = len(below), below.shape[2], children.shape[2]
    units, pitch = address(room), 3 * field
    logs = units + 2 * field
    for width in range(size - 1, 0, -1):
        for i in range(size - width):
            j = i + width
            if not rows[i, j]:
                continue
            left, right = address(children) + rows[i, j] * pitch, address(children) + rows[j, i] * pitch
            for r in range(len(rules)):
                as_left, as_right = left[2 * field + r], right[2 * field + r]
                d_spans[i, j, rules[r, 1]] += as_left
                d_spans[i, j, rules[r, 2]] += as_right
                d_anchors[i, START, r] += as_left
                d_anchors[j, SPLIT, r] += as_left
                d_anchors[j, END, r] += as_right
            for symbol in range(symbols):
                marginal = d_spans[i, j, symbol]
                logs[symbol] = math.log(marginal) - below[i, j, symbol] if marginal > 0 else -math.inf
            for r in range(field):
                units[r] = logs[rules[r, 0]] if r < len(rules) else -math.inf
            _to_wide(units, field)
            for k in range(i + 1, j):
                if rows[i, k] and rows[j, k]:
                    left, right = (
                        address(children) + rows[i, k] * pitch,
                        address(children) + rows[j, k] * pitch,
                    )
                    for r in range(0, field, LANES):
                        one, other = left + r, right + r
                        exponent = load(one + field) + load(other + field) + load(units + field + r)
                        amount = load(one) * load(other) * load(units + r) * power_of_two(exponent)
                        store(one + 2 * field, load(one + 2 * field) + amount)
                        store(other + 2 * field, load(other + 2 * field) + amount)


class _Sentence:
    def __init__(self, problem: Problem, number: int, n: int) -> None:
        spans, anchors = problem.arrays()[0]
        self.n, self.rules = n, problem.rules
        self.is_span = np.triu(np.ones((n + 1, n + 1), bool), 1)[:, :, None]
        # A rule cannot start at the last two gaps, split at an edge or end at the first two.
        gaps = np.arange(n + 1)
        self.is_anchor = np.stack([gaps < n - 1, (gaps > 0) & (gaps < n), gaps > 1], 1)[:, :, None]
        self.spans = np.where(self.is_span, spans[number, : n + 1, : n + 1], -np.inf).astype(np.float64)
        self.anchors = np.where(self.is_anchor, anchors[number, : n + 1], -np.inf).astype(np.float64)
        self.is_valid = bool((self.spans < np.inf).all() and (self.anchors < np.inf).all())

    def sweep(self, summing: bool) -> float:
        """The log-partition, or the best score."""
        if not self.is_valid:
            return math.nan
        field = len(self.rules) // LANES * LANES + LANES
        self.below = np.zeros(self.spans.shape)
        alive: Array = (self.spans > -np.inf).any(2)
        alive = alive | alive.T
        self.rows = alive * alive.cumsum().reshape(alive.shape)
        self.children = np.zeros((alive.sum() + 1, 3 if summing else 1, field))
        self.room = np.zeros(2 * field + self.spans.shape[2])
        _inside(
            self.spans, self.anchors, self.rules, summing, self.below, self.rows, self.children, self.room
        )
        self.roots = self.spans[0, -1] + self.below[0, -1]
        return float(np.logaddexp.reduce(self.roots) if summing else self.roots.max())

    def marginals(self, log_partition: float) -> tuple[Array, Array]:
        if math.isnan(log_partition):
            return np.where(self.is_span, np.nan, 0.0), np.where(self.is_anchor, np.nan, 0.0)
        d_spans, d_anchors = np.zeros(self.spans.shape), np.zeros(self.anchors.shape)
        if log_partition > -math.inf:
            d_spans[0, -1] = np.exp(self.roots - log_partition)
            _outside(self.rules, self.below, self.rows, self.children, self.room, d_spans, d_anchors)
        return d_spans.clip(max=1.0), d_anchors

    def trace(self) -> Iterator[tuple[int, int, int]]:
        stack = [(0, self.n, int(self.roots.argmax()))]
        while stack:
            i, j, symbol = stack.pop()
            yield i, j, symbol
            if j > i + 1:
                own = slice(*self.rules[:, 0].searchsorted([symbol, symbol + 1]))
                left, right = self.rows[i, i + 1 : j], self.rows[j, i + 1 : j]
                terms = self.children[left, 0, own] + self.children[right, 0, own]
                terms[(left == 0) | (right == 0)] = -np.inf
                k, r = divmod(int(terms.argmax()), terms.shape[1])
                _, first, second = self.rules[own][r].tolist()
                stack += [(i + 1 + k, j, second), (i, i + 1 + k, first)]


def _sentences(problem: Problem) -> Iterator[tuple[int, _Sentence]]:
    return ((at, _Sentence(problem, at, n)) for at, n in enumerate(problem.lengths.tolist()) if n)


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    """A chart is far larger than its marginals, so those are what is kept."""
    log_partitions = np.zeros(len(problem.lengths))
    d_spans, d_anchors = (np.zeros(each.shape if keep else 0, each.dtype) for each in problem.arrays()[0])
    for at, sentence in _sentences(problem):
        log_partitions[at], gaps = sentence.sweep(summing=True), slice(sentence.n + 1)
        if keep:
            d_spans[at, gaps, gaps], d_anchors[at, gaps] = sentence.marginals(log_partitions[at])
    return torch.from_numpy(log_partitions), (torch.from_numpy(d_spans), torch.from_numpy(d_anchors))


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    weights = weights[:, None, None, None]
    return tuple((each * weights).where(weights != 0, 0) for each in state)


def best(problem: Problem) -> Tensor:
    batch, size = problem.scores[0].shape[:2]
    rows = np.full((batch, max(2 * size - 3, 0), 3), -1, np.int64)
    for at, sentence in _sentences(problem):
        if math.isfinite(sentence.sweep(summing=False)):
            rows[at, : 2 * sentence.n - 1] = list(sentence.trace())
    return torch.from_numpy(rows)


def _cells(problem: Problem, structure: Tensor) -> Iterator[tuple[int, tuple[Any, Any]]]:
    """Each sentence that has a legal tree, with its cells in the spans and in the anchors."""
    numbers = {tuple(rule): r for r, rule in enumerate(problem.rules.tolist())}
    symbols = range(problem.scores[0].shape[3])
    for at, (n, rows) in enumerate(zip(problem.lengths.tolist(), structure.tolist(), strict=True)):
        rows = rows[: next((number for number, row in enumerate(rows) if row[0] < 0), len(rows))]
        stack: list[list[int]] = []
        anchors = []
        for i, j, symbol in reversed(rows):  # children before their parent, and the left one on top
            if j > i + 1:
                if len(stack) < 2:
                    break
                (start, k, first), (middle, end, second) = stack.pop(), stack.pop()
                if (start, middle, end) != (i, k, j) or (r := numbers.get((symbol, first, second))) is None:
                    break
                anchors += [(i, START, r), (k, SPLIT, r), (j, END, r)]
            elif j != i + 1 or symbol not in symbols:
                break
            stack.append([i, j, symbol])
        else:
            if [row[:2] for row in stack] == ([[0, n]] if n else []):
                yield at, tuple((at, *np.array(each, np.int64).reshape(-1, 3).T) for each in (rows, anchors))  # type: ignore[misc]


def score(problem: Problem, structure: Tensor) -> Tensor:
    totals = np.full(len(structure), -np.inf)
    for at, cells in _cells(problem, structure):
        totals[at] = sum(
            each[own].sum(dtype=np.float64) for each, own in zip(problem.arrays()[0], cells, strict=True)
        )
    return torch.from_numpy(totals)


def count(problem: Problem, structure: Tensor, weights: Tensor, gradients: tuple[Tensor, ...]) -> None:
    for at, cells in _cells(problem, structure):
        for gradient, own in zip(gradients, cells, strict=True):
            np.add.at(gradient.numpy(), own, weights[at].item())
