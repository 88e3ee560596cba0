"""k-best lists and samples for any structure that `graphs` describes. These exist only for the CPU."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from . import graphs, search
from .graphs import Graph
from .jit import Array

WORTH_COUNTING = 256  # from this k on, the search gets room only for the derivations that exist


def _evaluated(name: str, problem: Problem, summing: bool) -> Iterator[tuple[int, Graph, Array]]:
    """Each sentence that has words, with its nodes' values. The root's is NaN if a score is."""
    for sentence, length in enumerate(problem.lengths.tolist()):
        if length:
            graph = getattr(graphs, name)(problem, sentence, length)
            values = np.empty(len(graph.table))
            if not search.evaluate(graph.table, graph.weights, summing, values):
                values[graph.root] = np.nan
            yield sentence, graph, values


def _write(graph: Graph, used: Array, out: Array) -> None:
    """Turn the weights that derivations used into structures."""
    named = (used >= 0) & (used < graph.parts)
    counts = named.sum(1, keepdims=True)
    indices = np.full((len(used), counts.max()), -1)
    indices[np.arange(indices.shape[1]) < counts] = used[named]
    out[: len(used), : indices.shape[1]] = graph.read(indices)


def _derivations(graph: Graph) -> int:
    """How many derivations have a finite score, rounded up, or more than any k."""
    values = np.empty(len(graph.table))
    search.evaluate(graph.table, np.where(graph.weights > -np.inf, 0.0, -np.inf), True, values)
    return int(np.exp(min(values[graph.root], 40)) * (1 + 1e-9)) + 1


def kbest(name: str, problem: Problem, shape: tuple[int, ...], k: int) -> tuple[Tensor, Tensor]:
    """The structures `[k, *shape]` and their float64 scores `[k, B]`."""
    structures, scores = np.full((k, *shape), -1, np.int64), np.full((shape[0], k), -np.inf)
    scores[problem.lengths.numpy() == 0, 0] = 0.0
    for sentence, graph, values in _evaluated(name, problem, summing=False):
        if not np.isfinite(values[graph.root]):
            scores[sentence] = values[graph.root]
            continue
        wanted = min(k, _derivations(graph)) if k > WORTH_COUNTING else k
        edges, used = np.full((2, wanted, graph.steps), -1, np.int64)
        offers = np.full((wanted, graph.steps), -np.inf)
        room = edges, offers, np.full(2 << wanted.bit_length(), -np.inf), np.empty(graph.steps + 2, np.int64)
        found = search.kbest(
            graph.table, graph.weights, values, graph.root, *room, used, scores[sentence, :wanted]
        )
        _write(graph, used[:found], structures[:, sentence])
    return torch.from_numpy(structures), torch.from_numpy(scores.T.copy())


def sample(
    name: str, problem: Problem, shape: tuple[int, ...], n: int, generator: torch.Generator | None
) -> Tensor:
    """Independent draws, `[n, *shape]`."""
    structures = np.full((n, *shape), -1, np.int64)
    device = "cpu" if generator is None else generator.device
    for sentence, graph, values in _evaluated(name, problem, summing=True):
        if np.isfinite(values[graph.root]):
            uniforms = torch.rand(n, graph.steps, generator=generator, dtype=torch.float64, device=device)
            used, stack = np.full((n, graph.steps), -1, np.int64), np.empty(graph.steps + 2, np.int64)
            search.sample(graph.table, graph.weights, values, graph.root, uniforms.cpu().numpy(), stack, used)
            _write(graph, used, structures[:, sentence])
    return torch.from_numpy(structures)
