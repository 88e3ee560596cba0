"""Beyond the best analysis: the k best, the likely spans, and the entropy."""

import heapq
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy
import torch
from spacy.tokens import Span

from ..annotations.parts import Parts, in_order, joined
from ..annotations.targets import Target
from ..tasks.chunks import ChunkedDocs
from ..tasks.task import AnyTask, ScoredBatch
from ..tasks.thresholds import Thresholding
from .decoding import refuse_impossible, with_presets

T = TypeVar("T")
Batches = Iterable[ScoredBatch[Any]]  # those of `decoding.scored_batches`


@torch.no_grad()
def kbest(
    task: AnyTask, chunked: ChunkedDocs, batches: Batches, k: int, component: str
) -> list[tuple[Parts, float]]:
    """Return the k likeliest analyses of all the chunks together, with their probabilities."""
    options: list[list[tuple[float, Parts]]] = []
    for scored in batches:
        results, scores = scored.structure.kbest(k)
        exists = scores > -torch.inf
        refuse_impossible(chunked, scored.chosen[(~exists[0]).cpu().numpy()], component)
        counts = exists.sum(0).tolist()
        results, scores, exists = (each[: max(counts)] for each in (results, scores, exists))
        log_probs = (scores - scored.structure.log_partition()).clamp(max=0.0).tolist()
        results = torch.where(exists.view(*exists.shape, *[1] * (results.ndim - 2)), results, results[0])
        ranks = [chunked.chunks.out_of_rows(task.parts(scored, result), scored.chosen) for result in results]
        for row, count in enumerate(counts):
            options.append([(log_probs[r][row], ranks[r][ranks[r]["row"] == row]) for r in range(count)])
    best = best_combinations(options, k)
    return [(joined(found).copy(), float(numpy.exp(log_prob))) for log_prob, found in best]


@torch.no_grad()
def candidates(
    task: Thresholding[Any], target: Target, chunked: ChunkedDocs, batches: Batches, min_probability: float
) -> list[tuple[Span, float]]:
    """Return the labelled spans of one Doc that are at least so likely, likeliest first."""
    chunked.presets["confidence"] = 1.0
    found = [
        chunked.chunks.out_of_rows(task.candidates(each, min_probability), each.chosen) for each in batches
    ]
    parts = in_order(with_presets(target, chunked.presets, joined(found)))
    rows = sorted(parts[["first", "second", "label", "confidence"]].tolist(), key=lambda row: -row[3])
    (doc,), tokens = chunked.words.docs, chunked.words.tokens.tolist()
    return [(Span(doc, tokens[first], tokens[end - 1] + 1, label), p) for first, end, label, p in rows]


@torch.no_grad()
def chunk_entropies(chunked: ChunkedDocs, batches: Batches) -> numpy.ndarray:
    """Return the entropy of each chunk's analyses, in nats."""
    entropies = numpy.zeros(len(chunked.chunks))
    for scored in batches:
        entropies[scored.chosen] = scored.structure.entropy().tolist()
    return entropies


def best_combinations(options: list[list[tuple[float, T]]], k: int) -> list[tuple[float, list[T]]]:
    """Return the k best ways to pick one option from each list, by summed score. Lists are best first."""
    best: list[tuple[float, Any]] = [(0.0, None)]
    for choices in options:
        # The pair of ranks (i, j) is beaten by (i + 1) * (j + 1) - 1 others.
        pairs = (
            (total + score, (choice, earlier))
            for rank, (total, earlier) in enumerate(best, 1)
            for score, choice in choices[: k // rank]
        )
        best = heapq.nlargest(k, pairs, key=lambda pair: pair[0])
    return [(total, _unlink(picks)) for total, picks in best]


def _unlink(picks: Any) -> list[Any]:
    flat = []
    while picks is not None:
        choice, picks = picks
        flat.append(choice)
    return flat
