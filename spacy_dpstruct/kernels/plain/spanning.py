"""Spanning trees: the sums of `kernels.elimination`, and Chu-Liu-Edmonds as in `kernels.cpu.spanning`."""

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from ..elimination import inside, outside
from .hypergraph import Floats


def seconds(problem: Problem) -> float:
    batch, size, _ = problem.scores[0].shape
    return 4e-4 * size + batch * (5e-5 * size + 5e-8 * size**3)


def marginals(problem: Problem) -> Tensor:
    return outside(problem, inside(problem, True)[1], problem.scores[0].new_ones(len(problem.lengths)))[0]


def best(problem: Problem) -> Tensor:
    (arcs,), lengths = problem.arrays()
    heads = np.full((len(arcs), arcs.shape[1] - 1), -1, np.int64)
    for sentence, n in enumerate(lengths.tolist()):
        scores = arcs[sentence, : n + 1, : n + 1].astype(np.float64)
        scores[0] = -np.inf
        np.fill_diagonal(scores, -np.inf)
        if (scores < np.inf).all():
            heads[sentence, :n] = _best_heads(scores, problem.single_root) or -1
    return torch.from_numpy(heads)


def _best_heads(scores: Floats, single_root: bool) -> list[int] | None:
    """A node is a word or a contracted cycle of nodes. Its row has its best score for each word as head."""
    rows, heads, cycles = list(scores), [0], {}
    owner = np.arange(len(scores))  # the outermost node that holds each word
    while (node := len(heads)) < len(rows):
        row = rows[node]
        # With a single root, any other head comes before it. That leaves the fewest arcs from the root.
        head = int(row[1:].argmax() + 1 if single_root and row[1:].max() > -np.inf else row.argmax())
        heads.append(head)
        if row[head] == -np.inf or (single_root and heads.count(0) > 2):
            return None
        row -= row[head]
        path = [node]
        while 0 < (reached := owner[heads[path[-1]]]) < node:
            path.append(reached)
        if reached == node:
            cycles[len(rows)] = path
            within = np.isin(owner, path)
            owner[within] = len(rows)
            rows.append(np.where(within, -np.inf, np.max([rows[member] for member in path], 0)))
    # The arc into a cycle replaces that of the member which gave the cycle its score.
    for cycle, members in reversed(cycles.items()):
        heads[members[np.argmax([rows[member][heads[cycle]] for member in members])]] = heads[cycle]
    return heads[1 : len(scores)]
