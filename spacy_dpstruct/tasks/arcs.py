"""Dependency trees with one root: projective ones, and all spanning trees."""

from typing import Any

import numpy
from spacy.strings import get_string_id
from torch import Tensor

from ..annotations.constraints import Constraints, Note
from ..annotations.marginals import SoftLabels
from ..annotations.parts import Parts, covered, in_order, make_parts
from ..annotations.sentences import fill_starts
from ..annotations.targets import Target
from ..annotations.targets.heads import ROOT, UNSPECIFIED, refuse_cycles
from ..annotations.words import Words
from ..models.batch import PairScores, SentenceBatch
from ..models.rows import Bools, Ints
from ..structures import DependencyTree, SpanningTree
from ..structures._structure import Structure
from .chunks import ChunkedDocs, Chunks
from .crossing_arcs import MARK, lift_crossing_arcs, marked_labels, restore_arcs
from .distillation import MIN_MARGINAL, Distillation, sum_by_row
from .labels import Labels
from .parsing import (
    Cells,
    chart_cells,
    labelled_marginals,
    labelled_scores,
    marginals_at,
    warn_of_cuts,
    with_labels,
)
from .settings import Settings
from .task import ScoredBatch, Task


class SpanningTreeTask(Task[PairScores], Distillation[PairScores]):
    """A head for each word, from scores [B, T + 1, T + 1] by dependent and head. Arcs may cross.

    Label 0 is ROOT, for which the scorer has no output.
    """

    marginals_kind = "spanning trees"

    @property
    def outputs(self) -> int:
        return len(self.labels) - 1

    def cells(self, length: int) -> int:
        return chart_cells(length)

    def sentence_starts(self, words: Words, constraints: Constraints) -> Bools:
        return fill_starts(
            words, self.target.extent(constraints.parts), hard_breaks=self.settings.hard_breaks
        )

    def drop_unrepresentable(self, constraints: Constraints, chunks: Chunks, *, is_gold: bool) -> None:
        chunks.drop_crossing(constraints, self.target, spans=False)
        self.lift(constraints, chunks)
        constraints.complete[:] = False
        labels = constraints.parts["label"]
        constraints.notes[Note.NEW_LABEL] += int(
            numpy.count_nonzero((self.labels.numbers(labels) < 0) & (labels != 0))
        )

    def lift(self, constraints: Constraints, chunks: Chunks) -> None:
        """Move the arcs that the structure cannot have."""

    def structure(self, scores: PairScores, batch: SentenceBatch) -> Structure:
        if scores.siblings is not None:
            raise ValueError("Spanning trees have no exact inference with siblings: set the scorer's to 0.")
        return SpanningTree(scores.potentials, batch.lengths_tensor)

    def constrain(self, scores: PairScores, batch: SentenceBatch, constraints: Constraints) -> Structure:
        arcs = constraints.parts
        rows, dependents, heads = _cells(arcs["row"], arcs["first"], arcs["second"])
        allowed = numpy.ones(scores.potentials.shape, dtype=bool)
        allowed[rows, dependents] = False
        allowed[rows, dependents, heads] = True
        outputs = self.labels.numbers(arcs["label"]) - 1
        has = outputs >= 0
        cells = rows[has], dependents[has], heads[has]
        scores = with_labels(scores, batch, cells, outputs[has, None] == numpy.arange(self.outputs))
        return self.structure(scores, batch).restrict(batch.tensor(allowed))

    def parts(self, scored: ScoredBatch[PairScores], result: Tensor) -> Parts:
        rows, dependents = scored.batch.positions()
        heads = result.cpu().numpy()[rows, dependents]
        cells, is_root = (rows, dependents + 1, heads), heads == 0
        probabilities = scored.scores.labels(*cells).softmax(1).cpu().numpy()
        outputs = probabilities.argmax(1)
        of_label = probabilities[numpy.arange(len(outputs)), outputs]
        labels, seconds = self.labels.keys[outputs + 1], heads - 1
        labels[is_root], of_label[is_root], seconds[is_root] = ROOT, 1.0, dependents[is_root]
        of_arc: Any = (
            marginals_at(scored.marginals, scored.batch, cells) if self.settings.confidence else numpy.nan
        )
        of_head = of_arc * self.same_head(probabilities, outputs, of_label)
        return make_parts(
            dependents, seconds, labels, row=rows, confidence=of_arc * of_label, unlabelled_confidence=of_head
        )

    def same_head(self, probabilities: numpy.ndarray, outputs: numpy.ndarray, of_label: numpy.ndarray) -> Any:
        """Return for each arc the probability of the labels that leave it with the head that it will get."""
        return 1.0

    def join(self, chunked: ChunkedDocs, parts: Parts, component: str) -> Parts:
        if len(chunked.presets):
            refuse_cycles(chunked.words, parts)
        if len(chunked.chunks) > 1 or len(chunked.presets):
            parts = in_order(parts)
        joined = []
        for start, end in chunked.chunks.cut_sentences:
            arcs = parts[start:end]
            roots = numpy.flatnonzero(arcs["first"] == arcs["second"])
            if len(roots) > 1:
                joined.append((start, end))
                root = roots[arcs["preset"][roots].argmax()]
                others = roots[roots != root]
                arcs[others] = make_parts(start + others, start + root, UNSPECIFIED)
        warn_of_cuts(chunked, joined, component, self.settings.max_length)
        return parts

    def soft_labels(self, scored: ScoredBatch[PairScores], result: Tensor) -> SoftLabels | None:
        kept, (rows, words) = (scored.marginals >= MIN_MARGINAL).cpu().numpy(), scored.batch.positions()
        kept[rows, words + 1, result.cpu().numpy()[rows, words]] = True
        marginals = scored.structure.restrict(scored.batch.tensor(kept)).marginals()
        soft = labelled_marginals(scored.scores, marginals, self.labels.keys[1:])
        is_root = soft["last"] == 0
        soft["first"] -= 1
        soft["last"] = numpy.where(is_root, soft["first"], soft["last"] - 1)
        soft["label"][is_root] = ROOT
        return soft

    def expected_score(self, scores: PairScores, batch: SentenceBatch, soft: SoftLabels) -> Tensor | None:
        if scores.siblings is not None:
            return None
        outputs = self.labels.numbers(soft["label"]) - 1
        cells = _cells(soft["row"], soft["first"], soft["last"])
        return sum_by_row(batch, soft, labelled_scores(scores, batch, cells, outputs))


class ProjectiveTreeTask(SpanningTreeTask):
    """A head for each word, where no arcs cross. Crossing arcs of the gold are lifted until none crosses."""

    marginals_kind = "projective trees"

    def __init__(self, target: Target, labels: Labels, settings: Settings) -> None:
        super().__init__(target, labels, settings)
        # Labels that name the same head, or none, send an arc to the same word.
        goals = numpy.array([label.partition(MARK)[2] for label in labels.names[1:]])
        self._same_goal = goals[:, None] == goals if settings.pseudo_projective and any(goals) else None
        for label in labels.names:
            labels.vocab.strings.add(label.partition(MARK)[0])
        if settings.pseudo_projective:
            self.marginals_kind = "pseudo-projective trees"

    def labels_in(self, gold: Constraints) -> set[str]:
        labels, parts = super().labels_in(gold), gold.parts
        if self.settings.pseudo_projective and len(parts):
            starts, (lows, highs) = numpy.ones(len(gold.complete), dtype=bool), self.target.extent(parts)
            starts[covered(lows + 1, highs)] = False
            lifted = lift_crossing_arcs(Constraints(parts, gold.complete), Chunks(starts, len(starts)))
            labels |= set(marked_labels(self.labels.vocab.strings, parts, lifted)) - {""}
        return labels

    def lift(self, constraints: Constraints, chunks: Chunks) -> None:
        parts, lifted = constraints.parts, lift_crossing_arcs(constraints, chunks)
        if self.settings.pseudo_projective:
            names = marked_labels(self.labels.vocab.strings, parts, lifted)
            keys = numpy.array(list(map(get_string_id, names)), dtype=numpy.uint64)
            is_known = self.labels.numbers(keys) >= 0
            places = constraints.parts["first"].searchsorted(parts["first"][lifted][is_known])
            constraints.parts["label"][places] = keys[is_known]

    def structure(self, scores: PairScores, batch: SentenceBatch) -> Structure:
        return DependencyTree(scores.potentials, batch.lengths_tensor, siblings=scores.siblings)

    def same_head(self, probabilities: numpy.ndarray, outputs: numpy.ndarray, of_label: numpy.ndarray) -> Any:
        if self._same_goal is None:
            return 1.0
        return (probabilities * self._same_goal[outputs]).sum(1).clip(of_label, 1.0)

    def join(self, chunked: ChunkedDocs, parts: Parts, component: str) -> Parts:
        parts = super().join(chunked, parts, component)
        if self._same_goal is not None:
            restore_arcs(self.labels.vocab.strings, parts, chunked.presets["first"])
        return parts


def _cells(rows: Ints, dependents: Ints, heads: Ints) -> Cells:
    """Return the arcs' places in the potentials, where words count from 1 and the root is 0."""
    return rows, dependents + 1, numpy.where(heads == dependents, 0, heads + 1)
