"""`eisner_parser`: projective dependency trees with one root. The scorer has no output for the label ROOT."""

from typing import Any

import numpy
from spacy.strings import get_string_id
from spacy.tokens import Doc, Span
from torch import Tensor

from ..annotations.parts import Known, Note, Parts, covered, in_order, make_parts
from ..annotations.targets.heads import ROOT, UNSPECIFIED, refuse_cycles
from ..models.batch import PairScores, SentenceBatch
from ..structures import DependencyTree
from ..tasks.chunks import Evidence, Pieces
from ..tasks.lifting import lift_crossing_arcs
from ..tasks.pseudo_projective import MARK, marked_labels, restore_arcs
from .base import Decoded, Prediction
from .charted import Batch
from .parser import ParserPipe


class EisnerParser(ParserPipe):
    targets = ("heads",)

    def __init__(self, *args: Any, pseudo_projective: bool = False, **kwargs: Any) -> None:
        self._marks_lifts = pseudo_projective
        super().__init__(*args, **kwargs)

    def _index_labels(self) -> None:
        super()._index_labels()
        # Labels that name the same head, or none, send an arc to the same word.
        goals = numpy.array([label.partition(MARK)[2] for label in self.labels[1:]])
        self._same_goal = goals[:, None] == goals if self._marks_lifts and any(goals) else None
        for label in self.labels:
            self.vocab.strings.add(label.partition(MARK)[0])

    def _labels_in(self, gold: Known) -> set[str]:
        labels, parts = super()._labels_in(gold), gold.parts
        if self._marks_lifts and len(parts):
            starts, (lows, highs) = numpy.ones(len(gold.complete), dtype=bool), self._target.extent(parts)
            starts[covered(lows + 1, highs)] = False
            lifted = lift_crossing_arcs(Known(parts, gold.complete), Pieces(starts, len(starts)))
            labels |= set(marked_labels(self.vocab.strings, parts, lifted)) - {""}
        return labels

    def _outputs(self) -> int:
        return len(self._labels) - 1

    def _fit(self, known: Known, pieces: Pieces) -> None:
        super()._fit(known, pieces)
        parts, lifted = known.parts, lift_crossing_arcs(known, pieces)
        if self._marks_lifts:
            names = marked_labels(self.vocab.strings, parts, lifted)
            keys = numpy.array(list(map(get_string_id, names)), dtype=numpy.uint64)
            is_known = self._labels.numbers(keys) >= 0
            places = known.parts["first"].searchsorted(parts["first"][lifted][is_known])
            known.parts["label"][places] = keys[is_known]
        known.complete[:] = False
        labels = known.parts["label"]
        known.notes[Note.NEW_LABEL] += int(
            numpy.count_nonzero((self._labels.numbers(labels) < 0) & (labels != 0))
        )

    def _structure(self, scores: PairScores, chart: SentenceBatch) -> DependencyTree:
        return DependencyTree(scores.parts, chart.lengths_tensor, siblings=scores.siblings)

    def _given(self, scores: PairScores, chart: SentenceBatch, evidence: Evidence) -> DependencyTree:
        parts = evidence.parts
        sentences, dependents = parts["sentence"], parts["first"] + 1
        heads = numpy.where(parts["second"] == parts["first"], 0, parts["second"] + 1)
        allowed = numpy.ones(scores.parts.shape, dtype=bool)
        allowed[sentences, dependents] = False
        allowed[sentences, dependents, heads] = True
        outputs = self._labels.numbers(parts["label"]) - 1
        has = outputs >= 0
        cells = sentences[has], dependents[has], heads[has]
        scores = self._with_labels(scores, chart, cells, outputs[has, None] == numpy.arange(self._outputs()))
        return self._structure(scores, chart).restrict(chart.tensor(allowed))

    def _parts(self, decoded: Decoded, result: Tensor) -> Parts:
        sentences, dependents = decoded.chart.positions()
        heads = result.cpu().numpy()[sentences, dependents]
        cells, is_root = (sentences, dependents + 1, heads), heads == 0
        probabilities = decoded.scores.labels(*cells).softmax(1)
        label_probs, outputs = (each.cpu().numpy() for each in probabilities.max(1))
        labels, seconds = self._labels.keys[outputs + 1], heads - 1
        labels[is_root], label_probs[is_root], seconds[is_root] = ROOT, 1.0, dependents[is_root]
        sure: Any = numpy.nan
        if self._settings.confidence:
            sure = self._marginals_at(decoded.marginals, decoded.chart, cells)
        labelled = sure * label_probs
        if self._same_goal is not None:
            stays = (probabilities.cpu().numpy() * self._same_goal[outputs]).sum(1).clip(label_probs, 1.0)
            sure = sure * stays
        return make_parts(dependents, seconds, labels, sentence=sentences, unlabelled=sure, labelled=labelled)

    def _prediction(self, batch: Batch, found: list[Parts]) -> Prediction:
        prediction = super()._prediction(batch, found)
        if self._same_goal is not None:
            restore_arcs(self.vocab.strings, prediction.parts, batch.held["first"])
        return prediction

    def kbest(self, sentence: Doc | Span, k: int) -> list[tuple[Doc, float]]:
        """Projective trees that are restored to the same tree count as one, so there may be fewer than k."""
        merged: dict[tuple[int, ...], tuple[Doc, float]] = {}
        for doc, probability in super().kbest(sentence, k):
            first, total = merged.get(heads := tuple(token.head.i for token in doc), (doc, 0.0))
            merged[heads] = first, total + probability
        return sorted(merged.values(), key=lambda analysis: -analysis[1])

    def _join(self, batch: Batch, parts: Parts) -> Parts:
        if len(batch.held):
            refuse_cycles(batch.words, parts)
        if batch.pieces.cut_sentences:
            parts = in_order(parts)
        joined = []
        for start, end in batch.pieces.cut_sentences:
            arcs = parts[start:end]
            roots = numpy.flatnonzero(arcs["first"] == arcs["second"])
            if len(roots) > 1:
                joined.append((start, end))
                root = roots[arcs["held"][roots].argmax()]
                others = roots[roots != root]
                arcs[others] = make_parts(start + others, start + root, UNSPECIFIED)
        self._warn_of_cuts(batch, joined)
        return parts
