"""Inference, shared by all components, which derive from `StructuredPipe`.

A component supplies its structure, what known annotations allow in it, and the parts of a decoded result.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy
import torch
from spacy.tokens import Doc, Span
from torch import Tensor

from ..annotations import records
from ..annotations.excerpts import excerpt
from ..annotations.parts import PART, Known, Parts, in_order, make_parts
from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Bools, Ints, as_tensor
from ..tasks.chunks import Pieces
from ..tasks.losses import least_risk
from .alternatives import best_combinations
from .charted import Batch
from .training import LearningPipe
from .vectors import check_vectors


@dataclass
class Decoded:
    """One chart, ready for inference under the batch's constraints."""

    pieces: Ints
    chart: SentenceBatch
    scores: Any
    structure: Any

    @functools.cached_property
    def marginals(self) -> Tensor:
        return self.structure.marginals()


class Prediction(NamedTuple):
    words: Words
    parts: Parts
    sentence_starts: Bools


class StructuredPipe(LearningPipe):
    _has_null = False  # label 0 of the structure stands for no part

    def _parts(self, decoded: Decoded, result: Tensor) -> Parts:
        """The parts of one result for each of the chart's sentences."""
        raise NotImplementedError

    def _with_certainties(self, scores: Any, batch: Batch, pieces: Ints) -> Any:
        """The scores for prediction, less what is impossible whatever the Doc and `overwrite` say."""
        return scores

    def _marginals(self, decoded: Decoded) -> Tensor:
        """For each cell of the structure, the probability of what it would write."""
        return decoded.marginals

    def _join(self, batch: Batch, parts: Parts) -> Parts:
        """Put together the pieces of sentences that were cut."""
        return parts

    def predict(self, docs: Iterable[Doc]) -> Prediction | None:
        if not (docs := list(docs)) or self.cfg.get("idle"):
            return None
        batch = self._presets(docs)
        return self._prediction(batch, self._best(batch, self._encode(batch.words)))

    # Not around the encoder, which may be anyone's, and may keep tensors to train with later.
    @torch.inference_mode()
    def _best(self, batch: Batch, vectors: Tensor) -> list[Parts]:
        found = []
        for decoded in self._decode(batch, vectors):
            if self._settings.decoding == "min_risk":
                best = least_risk(decoded.structure, self._marginals(decoded), has_null=self._has_null).cpu()
            else:
                best = decoded.structure.argmax().cpu()
            firsts = best.numpy().reshape(len(decoded.pieces), -1)[:, 0].tolist()
            self._refuse_impossible(batch, decoded, [first < 0 for first in firsts])
            found.append(batch.pieces.out_of_chart(self._parts(decoded, best), decoded.pieces))
        return found

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        if prediction is None:
            return
        words, parts, sentence_starts = prediction
        docs = list(docs)
        if any(doc is not own for doc, own in zip(docs, words.docs, strict=True)):
            words = Words(docs)
        records.record(self.name, self._target, words, parts)
        self._target.write(words, parts, sentence_starts, overwrite=self._settings.overwrite)

    def _annotated(self, docs: list[Doc], prediction: Prediction | None) -> list[Doc]:
        self.set_annotations(docs, prediction)
        return docs

    def _predicted(self, words: Words) -> Parts:
        """The parts on annotated Docs that this component predicted, with their confidences."""
        parts = self._target.read(words).parts
        parts = parts[records.authored_by(self.name, self._target, words, parts)]
        parts["labelled"] = records.confidences(self._target, words, parts)
        return parts

    @torch.no_grad()
    def kbest(self, sentence: Doc | Span, k: int) -> list[tuple[Doc, float]]:
        """The k likeliest analyses, best first, as annotated copies with their probabilities.

        The parsers rank trees without their labels. A Span is read in the context of its Doc.
        """
        if not isinstance(sentence, Doc | Span):
            raise TypeError(f"kbest takes a Doc or a Span, such as nlp(text), not {type(sentence).__name__}.")
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        span = sentence[:] if isinstance(sentence, Doc) else sentence
        doc = sentence if isinstance(sentence, Doc) else excerpt(span)
        batch = self._presets([doc])
        options: list[list[tuple[float, Parts]]] = []
        for decoded in self._decode(batch, self._encode(Words([span.doc]))[span.start : span.end]):
            results, scores = decoded.structure.kbest(k)
            exists = scores > -torch.inf
            self._refuse_impossible(batch, decoded, (~exists[0]).tolist())
            log_probs = (scores - decoded.structure.log_partition()).clamp(max=0.0).tolist()
            results = torch.where(exists.view(*exists.shape, *[1] * (results.ndim - 2)), results, results[0])
            ranks = [
                batch.pieces.out_of_chart(self._parts(decoded, result), decoded.pieces)
                for result in results[: int(exists.sum(0).max())]
            ]
            for row, count in enumerate(exists.sum(0).tolist()):
                options.append(
                    [(log_probs[r][row], ranks[r][ranks[r]["sentence"] == row]) for r in range(count)]
                )
        analyses = []
        for log_prob, found in best_combinations(options, k):
            (copy,) = self._annotated(
                [doc.copy()], self._prediction(batch, [parts.copy() for parts in found])
            )
            analyses.append((copy, float(numpy.exp(log_prob))))
        return analyses

    def entropy(self, doc: Doc) -> list[tuple[Span, float]]:
        """Each sentence with the entropy, in nats, of its analyses. The parsers leave labels out."""
        batch = self._presets([doc])
        by_piece = self._entropies(batch)
        firsts = numpy.flatnonzero(batch.pieces.sentence_starts)
        totals = numpy.add.reduceat(by_piece, batch.pieces.of_word[firsts]).clip(min=0.0).tolist()
        edges = [0, *batch.words.tokens[firsts[1:]].tolist(), len(doc)]
        return [(doc[edges[i] : edges[i + 1]], total) for i, total in enumerate(totals)]

    @torch.no_grad()
    def _entropies(self, batch: Batch) -> numpy.ndarray:
        by_piece = numpy.zeros(len(batch.pieces.starts))
        for decoded in self._decode(batch, self._encode(batch.words)):
            by_piece[decoded.pieces] = decoded.structure.entropy().tolist()
        return by_piece

    def _presets(self, docs: list[Doc]) -> Batch:
        words = Words(docs)
        if self._settings.overwrite or not any(map(self._target.is_on, docs)):
            known = Known.nothing(len(words))
            pieces = Pieces(self._sentence_starts(words, known), self._settings.max_length)
            return Batch(words, pieces, known, known.parts)
        known = self._target.presets(words)
        if len(known.parts):  # the component's own earlier output is no constraint
            known.parts = known.parts[~records.authored_by(self.name, self._target, words, known.parts)]
        held = known.parts.copy()
        held["held"] = True
        pieces = Pieces(self._sentence_starts(words, known), self._settings.max_length)
        if len(held):
            self._fit_presets(known, pieces)
        return Batch(words, pieces, known, held)

    def _fit_presets(self, known: Known, pieces: Pieces) -> None:
        self._fit(known, pieces)

    def _encode(self, words: Words) -> Tensor:
        if not len(words):
            return torch.empty(0)
        vectors = as_tensor(self.model.predict(words.docs))
        check_vectors(self.name, self.model, words, vectors)
        return vectors

    def _decode(self, batch: Batch, vectors: Tensor) -> Iterator[Decoded]:
        everything = numpy.arange(len(batch.pieces.starts))
        for pieces in self._charts(batch, everything, tight=True):
            chart, scores = self._score(batch, pieces, vectors, is_train=False)
            if self.temperature != 1.0:
                scores = scores.at(self.temperature)
            scores = self._with_certainties(scores, batch, pieces)
            evidence = batch.pieces.evidence(batch.known, pieces, chart) if batch.known else None
            structure = self._given(scores, chart, evidence) if evidence else self._structure(scores, chart)
            yield Decoded(pieces, chart, scores, structure)

    def _refuse_impossible(self, batch: Batch, decoded: Decoded, impossible: list[bool]) -> None:
        if any(impossible):
            piece = decoded.pieces[impossible.index(True)]
            raise ValueError(
                f"{self.name!r} finds no analysis of "
                f"{batch.words.quote(batch.pieces.starts[piece], batch.pieces.ends[piece])}: the annotations "
                "on the Doc contradict each other (overwrite = true ignores them), or its scores are NaN."
            )

    def _prediction(self, batch: Batch, found: list[Parts]) -> Prediction:
        parts = found[0] if len(found) == 1 else numpy.concatenate([make_parts(), *found], dtype=PART)
        if len(batch.held) and len(held := self._target.kept(batch.held)):
            taken = numpy.isin(self._target.places(parts), self._target.places(held))
            parts = numpy.concatenate([parts[~taken], held], dtype=PART)
        elif len(batch.pieces.starts) == 1 and not self._target.spans:  # in order, with nothing to join
            return Prediction(batch.words, parts, batch.pieces.sentence_starts)
        return Prediction(batch.words, in_order(self._join(batch, parts)), batch.pieces.sentence_starts)
