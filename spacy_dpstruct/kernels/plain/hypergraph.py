"""The verbs of any recurrence, from a list of its steps.

A sentence's scores and items are the nodes of a hypergraph, and lie in one array of log values. A recurrence
sees only arrays of their numbers. The outside pass hands each item's marginal down to its terms: in
proportion for the marginals, and all to the highest for the best structure.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import Problem

Nodes: TypeAlias = NDArray[np.intp]
Floats: TypeAlias = NDArray[np.float64]

EMPTY = 0  # the node that scores zero


class Graph:
    """One sentence. A recurrence adds to it, and the last item that it defines is the goal."""

    def __init__(self) -> None:
        self.size = 1
        self.values = np.zeros(1)
        self._scores: list[tuple[Nodes, Any]] = []
        self._steps: list[tuple[Nodes, tuple[Nodes, ...]]] = []

    def items(self, *shape: int) -> Nodes:
        """New nodes, impossible until they are defined."""
        first, self.size = self.size, self.size + int(np.prod(shape))
        return np.arange(first, self.size).reshape(shape)

    def scores(self, array: Any) -> Nodes:
        nodes = self.items(*array.shape)
        self._scores.append((nodes, array))
        return nodes

    def define(self, items: Nodes, *children: Nodes) -> None:
        """Each of items `[m]` is a sum of k products of children, which broadcast to `[m, k]`."""
        if len(items):
            self._steps.append((items, children))

    def inside(self, best: bool) -> float:
        """The goal's value; NaN if any part scores NaN or +inf."""
        values = self.values = np.full(self.size, -np.inf)
        values[EMPTY] = 0
        for nodes, array in self._scores:
            values[nodes] = array
        valid = True
        for items, children in self._steps:
            terms = self._terms(children)
            top = terms.max(1, initial=-np.inf)
            valid = valid and top.max() < np.inf
            values[items] = top if best else top + np.log(_relative(terms, top).sum(1))
        return values[self._steps[-1][0][0]] if valid else np.nan

    def outside(self, best: bool, weight: float) -> list[Floats]:
        """After `inside`: the weighted marginals of each array of scores."""
        marginals = np.zeros(self.size)
        marginals[self._steps[-1][0]] = 1 if np.isfinite(weight) else np.nan
        for items, children in reversed(self._steps):
            if not (above := marginals[items][:, None]).any():
                continue
            terms = self._terms(children)
            if best:
                shares = above * (np.arange(terms.shape[1]) == terms.argmax(1)[:, None])
            else:
                shares = _relative(terms, terms.max(1, initial=-np.inf))
                shares *= above / np.maximum(shares.sum(1, keepdims=True), 1)
            for child in children:
                np.add.at(marginals, np.broadcast_to(child, shares.shape).ravel(), shares.ravel())
        return [np.where(marginals[nodes] == 0, 0, marginals[nodes] * weight) for nodes, _ in self._scores]

    def _terms(self, children: tuple[Nodes, ...]) -> Floats:
        return sum((self.values[child] for child in children[1:]), self.values[children[0]])


def _relative(terms: Floats, top: Floats) -> Floats:
    return np.exp(terms - np.where(top == -np.inf, 0, top)[:, None])


class Recurrence(NamedTuple):
    """The kernels of one structure."""

    cuts: Callable[[Problem, int, int], list[Any]]  # an index of each array of scores, for a sentence of n
    build: Callable[..., Any]  # from a graph, the problem and the nodes of those scores
    read: Callable[[Floats], Any]  # from the first scores, one at the best's parts, to its rows
    shape: Callable[[Any], tuple[int, ...]]  # from the first scores' shape to that of a batch of structures
    terms: Callable[[Any, Any], Any]  # from that shape and the lengths to the terms in each sentence
    steps: int  # for each word

    def graphs(self, problem: Problem) -> Iterator[tuple[int, Graph, Any]]:
        """The number and the graph of each sentence that has words, and what `build` returned."""
        arrays, lengths = problem.arrays()
        for sentence, n in enumerate(lengths.tolist()):
            if n:
                graph, cuts = Graph(), self.cuts(problem, sentence, n)
                nodes = [graph.scores(array[cut]) for array, cut in zip(arrays, cuts, strict=True)]
                yield sentence, graph, self.build(graph, problem, *nodes)

    def seconds(self, problem: Problem) -> float:
        """Roughly how long a verb takes."""
        lengths = problem.arrays()[1].astype(float)
        return float(
            (4e-5 * self.steps * lengths + 3e-8 * self.terms(problem.scores[0].shape, lengths)).sum()
        )

    @np.errstate(all="ignore")
    def inside(self, problem: Problem, keep: bool) -> tuple[Tensor, None]:
        log_partitions = np.zeros(len(problem.lengths))
        for sentence, graph, _ in self.graphs(problem):
            log_partitions[sentence] = graph.inside(best=False)
        return torch.from_numpy(log_partitions), None

    @np.errstate(all="ignore")
    def outside(self, problem: Problem, state: None, weights: Tensor) -> tuple[Tensor, ...]:
        arrays, lengths = problem.arrays()
        gradients = [np.zeros_like(array) for array in arrays]
        for sentence, graph, _ in self.graphs(problem):
            if (weight := float(weights[sentence])) and (total := graph.inside(best=False)) != -np.inf:
                cuts = self.cuts(problem, sentence, lengths[sentence])
                own = graph.outside(best=False, weight=np.nan if np.isnan(total) else weight)
                for gradient, cut, each in zip(gradients, cuts, own, strict=True):
                    gradient[cut] += each
        return tuple(map(torch.from_numpy, gradients))

    def marginals(self, problem: Problem) -> Tensor:
        return self.outside(problem, None, torch.ones(len(problem.lengths)))[0].clamp_(max=1)

    @np.errstate(all="ignore")
    def best(self, problem: Problem) -> Tensor:
        structures = np.full(self.shape(problem.scores[0].shape), -1, np.int64)
        for sentence, graph, _ in self.graphs(problem):
            if np.isfinite(graph.inside(best=True)):
                rows = self.read(graph.outside(best=True, weight=1)[0])
                structures[sentence, : len(rows)] = rows
        return torch.from_numpy(structures)

    @np.errstate(all="ignore")
    def prefixes(self, problem: Problem) -> Tensor:
        """Chains only, whose `build` returns the nodes of the forward scores."""
        forwards = np.zeros(problem.scores[0].shape)
        for sentence, graph, nodes in self.graphs(problem):
            graph.inside(best=False)
            forwards[sentence, : len(nodes)] = graph.values[nodes]
        return torch.from_numpy(forwards)
