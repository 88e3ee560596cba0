"""Beyond the best analysis: the k best, the likely spans, and the entropy."""

import heapq
from typing import TYPE_CHECKING, Any, TypeVar

import numpy
import torch
from spacy.tokens import Doc, Span

from ..annotations.excerpts import excerpt
from ..annotations.parts import Parts, in_order, joined
from ..annotations.words import Words
from ..tasks.chunks import ChunkedDocs
from .batches import encode
from .decoding import refuse_impossible, scored_batches, with_presets

if TYPE_CHECKING:
    from .pipe import StructuredPipe

T = TypeVar("T")


@torch.no_grad()
def kbest(pipe: "StructuredPipe", sentence: Doc | Span, k: int) -> list[tuple[Doc, float]]:
    if not isinstance(sentence, Doc | Span):
        raise TypeError(f"kbest takes a Doc or a Span, such as nlp(text), not {type(sentence).__name__}.")
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    span = sentence[:] if isinstance(sentence, Doc) else sentence
    doc = sentence if isinstance(sentence, Doc) else excerpt(span)
    docs = pipe.read_presets([doc])
    options: list[list[tuple[float, Parts]]] = []
    for scored in scored_batches(pipe, docs, encode(pipe, Words([span.doc]))[span.start : span.end]):
        results, scores = scored.structure.kbest(k)
        exists = scores > -torch.inf
        refuse_impossible(pipe, docs, scored.chosen, (~exists[0]).cpu().numpy())
        counts = exists.sum(0).tolist()
        results, scores, exists = (each[: max(counts)] for each in (results, scores, exists))
        log_probs = (scores - scored.structure.log_partition()).clamp(max=0.0).tolist()
        results = torch.where(exists.view(*exists.shape, *[1] * (results.ndim - 2)), results, results[0])
        ranks = [
            docs.chunks.out_of_rows(pipe.task.parts(scored, result), scored.chosen) for result in results
        ]
        for row, count in enumerate(counts):
            options.append([(log_probs[r][row], ranks[r][ranks[r]["row"] == row]) for r in range(count)])
    analyses = []
    for log_prob, found in best_combinations(options, k):
        (copy,) = pipe.annotated([doc.copy()], pipe.assemble(docs, joined(found).copy()))
        analyses.append((copy, float(numpy.exp(log_prob))))
    return analyses


@torch.no_grad()
def candidates(pipe: "StructuredPipe", doc: Doc, min_probability: float) -> list[tuple[Span, float]]:
    if pipe.target.name not in ("ents", "spans"):
        raise ValueError(
            f"candidates is for the targets ents and spans, and {pipe.name!r} has {pipe.target.name}."
        )
    if not isinstance(doc, Doc):
        raise TypeError(f"candidates takes a Doc, such as nlp(text), not {type(doc).__name__}.")
    if not 0 <= min_probability <= 1:
        raise ValueError(f"min_probability must be from 0 to 1, not {min_probability}.")
    docs = pipe.read_presets([doc])
    docs.presets["confidence"] = 1.0
    found = [
        docs.chunks.out_of_rows(pipe.task.candidates(scored, min_probability), scored.chosen)
        for scored in scored_batches(pipe, docs, encode(pipe, docs.words))
    ]
    parts, tokens = in_order(with_presets(pipe.target, docs, joined(found))), docs.words.tokens.tolist()
    rows = sorted(parts[["first", "second", "label", "confidence"]].tolist(), key=lambda row: -row[3])
    return [(Span(doc, tokens[first], tokens[end - 1] + 1, label), p) for first, end, label, p in rows]


def sentence_entropies(pipe: "StructuredPipe", doc: Doc) -> list[tuple[Span, float]]:
    docs = pipe.read_presets([doc])
    firsts = numpy.flatnonzero(docs.chunks.sentence_starts)
    totals = numpy.add.reduceat(chunk_entropies(pipe, docs), docs.chunks.of_word[firsts]).clip(min=0.0)
    edges = [0, *docs.words.tokens[firsts[1:]].tolist(), len(doc)]
    return [(doc[edges[i] : edges[i + 1]], total) for i, total in enumerate(totals.tolist())]


@torch.no_grad()
def chunk_entropies(pipe: "StructuredPipe", docs: ChunkedDocs) -> numpy.ndarray:
    entropies = numpy.zeros(len(docs.chunks))
    for scored in scored_batches(pipe, docs, encode(pipe, docs.words)):
        entropies[scored.chosen] = scored.structure.entropy().tolist()
    return entropies


def best_combinations(options: list[list[tuple[float, T]]], k: int) -> list[tuple[float, list[T]]]:
    """The k best ways to pick one option from each list, by summed score. Each list is sorted, best first."""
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
