"""k-best lists and samples of spanning trees, which have no chart to search. Both fix one head at a time."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..kernels import Kernels, Problem, choice
from ._expectations import expected_counts

CELLS = 2**21  # the most scores that go to the kernels in one call


def _sentences(problem: Problem) -> Iterator[tuple[int, int, Any]]:
    """Each sentence's number, length and float64 arcs `[n+1, n+1]`."""
    (arcs,), lengths = problem.arrays()
    for sentence, n in enumerate(lengths.tolist()):
        yield sentence, n, arcs[sentence, : n + 1, : n + 1].astype(np.float64)


def _copies(arcs: Any, heads: Any) -> Any:
    """A copy of `arcs` for each row of `heads` `[N, n]`, with only that head for the words that have one."""
    heads = np.pad(heads, ((0, 0), (1, 0)), constant_values=-1)[:, :, None]
    return np.where((heads < 0) | (heads == np.arange(len(arcs))), arcs, -np.inf)


def _problem(copies: Any, single_root: bool) -> Problem:
    lengths = torch.from_numpy(np.full(len(copies), copies.shape[1] - 1, np.int64))
    return Problem((torch.from_numpy(copies),), lengths, single_root)


def _runs(count: int, arcs: Any) -> Iterator[slice]:
    step = max(CELLS // arcs.size, 1)
    return (slice(first, first + step) for first in range(0, count, step))


def _ranked(verbs: Kernels, arcs: Any, single_root: bool) -> Iterator[tuple[list[int], float]]:
    """Every tree and its score, best first, by Lawler's partition.

    An entry of the queue is the best of the trees that share its heads before some word, and give that word
    none of the barred heads. The rest of those trees are split by the first word at which they leave it.
    """
    words = np.arange(len(arcs) - 1)
    queue: list[tuple[float, list[int], int, list[int]]] = []

    def offer(heads: Any, turns: Any, barred: list[list[int]]) -> None:
        copies = _copies(arcs, np.where(words < turns[:, None], heads, -1))
        for copy, turn, each in zip(copies, turns, barred, strict=True):
            copy[turn + 1, each] = -np.inf
        found = verbs.best(_problem(copies, single_root)).numpy()
        costs = -arcs[words + 1, found].sum(1)
        for entry in zip(costs.tolist(), found.tolist(), turns.tolist(), barred, strict=True):
            if entry[1][0] >= 0:
                heapq.heappush(queue, entry)

    offer(words, words[:1], [[]])
    while queue:
        cost, heads, turn, barred = heapq.heappop(queue)
        yield heads, -cost
        bars = [[*barred, heads[turn]], *([head] for head in heads[turn + 1 :])]
        for run in _runs(len(bars), arcs):
            offer(heads, words[turn:][run], bars[run])


def kbest(name: str, problem: Problem, shape: tuple[int, ...], k: int) -> tuple[Tensor, Tensor]:
    """The trees `[k, *shape]` and their float64 scores `[k, B]`."""
    verbs = choice.backend(name, problem.lengths.device)
    trees, scores = np.full((k, *shape), -1, np.int64), np.full((k, shape[0]), -np.inf)
    for sentence, n, arcs in _sentences(problem):
        np.fill_diagonal(arcs, 0)
        if n == 0:
            scores[0, sentence] = 0.0
        elif not (arcs[1:] < np.inf).all():
            scores[:, sentence] = np.nan
        else:
            for rank, (heads, score) in enumerate(islice(_ranked(verbs, arcs, problem.single_root), k)):
                trees[rank, sentence, :n], scores[rank, sentence] = heads, score
    # Trees that tie may add up in different orders, and so round apart.
    return torch.from_numpy(trees), torch.from_numpy(np.minimum.accumulate(scores))


def _marginals(verbs: Kernels, arcs: Any, heads: Any, single_root: bool) -> Any:
    return expected_counts(verbs, _problem(_copies(arcs, heads), single_root))[0].numpy()


def sample(
    name: str, problem: Problem, shape: tuple[int, ...], n: int, generator: torch.Generator | None
) -> Tensor:
    """Independent draws, `[n, *shape]`. Each head is drawn from its marginals given the heads before it.

    Wilson's random walk is quicker on mild scores, but can circle a confident cycle for ever.
    """
    verbs = choice.backend(name, problem.lengths.device)
    trees = np.full((n, *shape), -1, np.int64)
    device = "cpu" if generator is None else generator.device
    for sentence, length, arcs in _sentences(problem):
        heads = trees[:, sentence, :length]
        if not _marginals(verbs, arcs, heads[:1], problem.single_root).sum() > 0:
            continue
        uniforms = (
            torch.rand(length, n, generator=generator, dtype=torch.float64, device=device).cpu().numpy()
        )
        group = np.zeros(n, np.int64)  # draws that agree so far share their marginals
        for word in range(length):
            _, leaders, group = np.unique(group, return_index=True, return_inverse=True)
            sums = [
                _marginals(verbs, arcs, heads[leaders[run]], problem.single_root)[:, word + 1].cumsum(1)
                for run in _runs(len(leaders), arcs)
            ]
            limits = np.concatenate(sums)[group]
            heads[:, word] = (limits <= uniforms[word, :, None] * limits[:, -1:]).sum(1)
            group = group * (length + 1) + heads[:, word]
    return torch.from_numpy(trees)
