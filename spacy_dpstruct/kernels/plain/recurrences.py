"""Each structure's recurrence, as its module in `kernels.cpu` states it, and with ties broken as there."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .. import Problem
from .hypergraph import EMPTY, Floats, Graph, Nodes, Recurrence


def _sequence_cuts(problem: Problem, sentence: int, n: int) -> list[Any]:
    transitions = ... if problem.scores[1].dim() == 2 else np.s_[sentence, : n - 1]
    return [np.s_[sentence, :n], transitions, ..., ...]


def _semimarkov(
    graph: Graph, problem: Problem, segments: Nodes, transitions: Nodes, start: Nodes, end: Nodes
) -> Nodes:
    n, widest, labels = segments.shape
    transitions = np.broadcast_to(transitions, (n - 1, labels, labels))
    enter, leave = graph.items(n, labels), graph.items(n, labels)  # before and after each word
    enter[0] = start
    for t in range(n):
        if t:
            graph.define(enter[t], leave[t - 1][None], transitions[t - 1].T)
        starts = np.arange(max(t + 1 - widest, 0), t + 1)
        graph.define(leave[t], enter[starts].T, segments[starts, t - starts].T)
    graph.define(graph.items(1), leave[-1][None], end[None])
    return leave


def _chain(graph: Graph, problem: Problem, emissions: Nodes, *tables: Nodes) -> Nodes:
    return _semimarkov(graph, problem, emissions[:, None], *tables)


def _segments(chosen: Floats) -> Any:
    starts, widths, labels = chosen.nonzero()
    return np.stack([starts, starts + widths + 1, labels], 1)


def _chart_cuts(problem: Problem, sentence: int, n: int) -> list[Any]:
    return [np.s_[sentence, : n + 1, : n + 1]]


def _splits(left: Nodes, right: Nodes, width: int, first: int, gap: int, count: int) -> tuple[Nodes, Nodes]:
    """`left[i, k]` and `right[k + gap, i + width]`, for each i and `count` places k from `i + first`."""
    shape, (row, column) = (len(left) - width, count), left.strides
    return (
        as_strided(left[0, first:], shape, (row + column, column)),
        as_strided(right[first + gap :, width], shape, (row + column, row)),
    )


def _eisner(graph: Graph, problem: Problem, arcs: Nodes) -> None:
    n = len(arcs) - 1
    pair, to_right, to_left, right, left = graph.items(5, n + 1, n + 1)
    np.fill_diagonal(right, EMPTY)
    np.fill_diagonal(left, EMPTY)
    for width in range(1, n + 1):
        pairs = pair.diagonal(width)[:, None]
        graph.define(pairs[:, 0], *_splits(right, left, width, 0, 1, width))
        graph.define(to_right.diagonal(width), pairs, arcs.diagonal(-width)[:, None])
        graph.define(to_left.diagonal(width)[1:], pairs[1:], arcs.diagonal(width)[1:, None])
        graph.define(left.diagonal(width), *_splits(left, to_left, width, 0, 0, width))
        first = int(problem.single_root and width < n)
        inner, outer = _splits(to_right, right, width, 1, 0, width)
        graph.define(right.diagonal(width)[first:], inner[first:], outer[first:])


def _cky(graph: Graph, problem: Problem, spans: Nodes) -> None:
    n = len(spans) - 1
    as_left, as_right, below = graph.items(3, n + 1, n + 1)
    np.fill_diagonal(below[:, 1:], EMPTY)
    allowed = np.arange(spans.shape[2]) != problem.null_label
    for width in range(1, n + 1):
        if width > 1:
            graph.define(below.diagonal(width), *_splits(as_left, as_right, width, 1, 0, width - 1))
        children, cells = below.diagonal(width)[:, None], spans.diagonal(width).T
        graph.define(as_left.diagonal(width), children, cells[:, allowed] if width > 1 else cells)
        graph.define(as_right.diagonal(width), children, cells)


def _brackets(chosen: Floats) -> Any:
    """In preorder."""
    rows = np.argwhere(chosen)
    return rows[np.lexsort((-rows[:, 1], rows[:, 0]))]


RECURRENCES = {
    "chain": Recurrence(
        _sequence_cuts,
        _chain,
        read=lambda chosen: chosen.argmax(1),
        shape=lambda scores: scores[:2],
        terms=lambda scores, n: n * scores[2] ** 2,
        steps=2,
    ),
    "semimarkov": Recurrence(
        _sequence_cuts,
        _semimarkov,
        read=_segments,
        shape=lambda scores: (*scores[:2], 3),
        terms=lambda scores, n: n * scores[3] * (scores[2] + scores[3]),
        steps=2,
    ),
    "eisner": Recurrence(
        _chart_cuts,
        _eisner,
        read=lambda chosen: chosen[1:].argmax(1),
        shape=lambda scores: (scores[0], scores[1] - 1),
        terms=lambda scores, n: n**3 / 2,
        steps=5,
    ),
    "cky": Recurrence(
        _chart_cuts,
        _cky,
        read=_brackets,
        shape=lambda scores: (scores[0], max(2 * scores[1] - 3, 0), 3),
        terms=lambda scores, n: n**3 / 6 + n**2 * scores[3],
        steps=3,
    ),
}
