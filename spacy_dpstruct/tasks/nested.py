"""Nested spans, such as entities inside entities."""

import numpy
from torch import Tensor

from ..annotations.constraints import Constraints, Note
from ..annotations.marginals import SoftLabels, make_soft_labels
from ..annotations.parts import Parts, make_parts
from ..annotations.sentences import fill_starts
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.batch import PairScores, SentenceBatch
from ..models.rows import Bools, Ints
from .brackets import uncrossed
from .chunks import Chunks
from .distillation import MIN_MARGINAL, Distillation, sum_by_row
from .labels import Labels
from .nested_spans import NestedSpans
from .parsing import Cells, chart_cells
from .settings import Settings
from .task import ScoredBatch, Task
from .thresholds import Thresholding, best_nested

Scored = ScoredBatch[PairScores]


class NestedSpanTask(Task[PairScores], Thresholding[PairScores], Distillation[PairScores]):
    """Any labelled spans that do not cross. A span's score for a label is its bracket's plus its label's.

    Only spans of up to `max_width` words are scored.
    """

    losses = ("likelihood",)
    marginals_kind = "nested spans"

    def __init__(self, target: Target, labels: Labels, settings: Settings, max_width: int | None) -> None:
        super().__init__(target, labels, settings)
        self.max_width = max_width or 1

    @property
    def outputs(self) -> int:
        return len(self.labels)

    def cells(self, length: int) -> int:
        # The labeller's hidden layer, for each span, outweighs the chart.
        return chart_cells(length) + 8 * length * min(length, self.max_width)

    def sentence_starts(self, words: Words, constraints: Constraints) -> Bools:
        return fill_starts(words, self.target.extent(constraints.parts))

    def drop_unrepresentable(self, constraints: Constraints, chunks: Chunks, *, is_gold: bool) -> None:
        chunks.drop_crossing(constraints, self.target, spans=False)
        constraints.drop(_crossing(constraints.parts), Note.CROSSING)
        constraints.wrong = constraints.wrong[self._is_expressible(constraints.wrong)]
        if is_gold:  # a preset stays, since no predicted span may cross it
            constraints.drop(self.labels.numbers(constraints.parts["label"]) < 0, Note.NEW_LABEL)
            constraints.drop(~self._is_expressible(constraints.parts), Note.TOO_WIDE, spans=False)

    def _is_expressible(self, parts: Parts) -> Bools:
        return (parts["second"] - parts["first"] <= self.max_width) & (
            self.labels.numbers(parts["label"]) >= 0
        )

    def structure(self, scores: PairScores, batch: SentenceBatch) -> NestedSpans:
        cells = self._spans(batch)
        everything = numpy.ones((len(cells[0]), self.outputs), dtype=bool)
        may_be_null = numpy.ones(scores.potentials.shape, dtype=bool)
        return NestedSpans(
            batch, cells, _span_scores(scores, batch, cells), everything, ~everything, may_be_null
        )

    def _spans(self, batch: SentenceBatch) -> Cells:
        rows, starts, widths = numpy.nonzero(
            numpy.arange(batch.size)[:, None] + numpy.arange(min(self.max_width, batch.size))
            < batch.lengths[:, None, None]
        )
        return rows, starts, starts + widths + 1

    def constrain(self, scores: PairScores, batch: SentenceBatch, constraints: Constraints) -> NestedSpans:
        given = constraints.parts[self._is_expressible(constraints.parts)]
        # A span that is not listed is possible only if none of its words is complete.
        complete = numpy.pad(constraints.complete.cumsum(1), [(0, 0), (1, 0)])
        is_open = (complete[:, :, None] == complete[:, None, :]) & uncrossed(constraints.parts, batch)
        may_be_null, is_scored = uncrossed(given, batch), numpy.zeros_like(is_open)
        is_scored[self._spans(batch)] = True
        is_scored &= is_open
        is_scored[_cells(given)], may_be_null[_cells(given)] = True, False
        rows, starts, ends = is_scored.nonzero()
        cells = rows, starts, ends
        optional = is_open[cells][:, None].repeat(self.outputs, 1)
        required = numpy.zeros_like(optional)
        wrong = constraints.wrong[is_scored[_cells(constraints.wrong)]]
        optional[_numbers(cells, _cells(wrong), batch), self.labels.numbers(wrong["label"])] = False
        required[_numbers(cells, _cells(given), batch), self.labels.numbers(given["label"])] = True
        return NestedSpans(
            batch, cells, _span_scores(scores, batch, cells), optional & ~required, required, may_be_null
        )

    def parts(self, scored: Scored, result: Tensor) -> Parts:
        structure, brackets = _nested(scored), result.cpu().numpy()
        rows, places = numpy.nonzero(brackets[..., 2] > 0)
        starts, ends, ranks = brackets[rows, places].T
        spans = _numbers(structure.cells, (rows, starts, ends), scored.batch)
        members = structure.label_sets(spans, int(ranks.max(initial=1)))[1][
            numpy.arange(len(spans)), ranks - 1
        ]
        chosen, labels = members.nonzero()
        marginals = (
            [each.cpu().numpy() for each in structure.span_marginals()] if self.settings.confidence else None
        )
        return self._labelled(structure, spans[chosen], labels, marginals)

    def candidates(self, scored: Scored, min_probability: float) -> Parts:
        marginals = [each.cpu().numpy() for each in _nested(scored).span_marginals()]
        spans, labels = ((marginals[0] >= min_probability) & (marginals[0] > 0)).nonzero()
        return self._labelled(_nested(scored), spans, labels, marginals)

    def _labelled(
        self, structure: NestedSpans, spans: Ints, labels: Ints, marginals: list[numpy.ndarray] | None
    ) -> Parts:
        rows, starts, ends = (each[spans] for each in structure.cells)
        parts = make_parts(
            starts,
            ends,
            self.labels.keys[labels],
            row=rows,
            confidence=numpy.nan,
            unlabelled_confidence=numpy.nan,
        )
        if marginals is not None:
            parts["confidence"] = marginals[0][spans, labels].clip(max=1.0)
            parts["unlabelled_confidence"] = marginals[1][spans].clip(max=1.0)
        return parts

    def best_legal(self, batch: SentenceBatch, candidates: Parts, threshold: float) -> Parts:
        return best_nested(batch, candidates, threshold)

    def soft_labels(self, scored: Scored, result: Tensor) -> SoftLabels | None:
        # An analysis stays legal without a span, so these too are the marginals of some distribution.
        parts = self.candidates(scored, MIN_MARGINAL)
        return make_soft_labels(
            parts["row"],
            parts["first"],
            parts["second"] - 1,
            label=parts["label"],
            probability=parts["confidence"],
        )

    def expected_score(self, scores: PairScores, batch: SentenceBatch, soft: SoftLabels) -> Tensor | None:
        soft = soft[soft["last"] - soft["first"] < self.max_width]
        by_label = _span_scores(scores, batch, (soft["row"], soft["first"], soft["last"] + 1))
        return sum_by_row(
            batch, soft, by_label.gather(1, batch.tensor(self.labels.numbers(soft["label"]))[:, None])[:, 0]
        )


def _nested(scored: Scored) -> NestedSpans:
    assert isinstance(scored.structure, NestedSpans)
    return scored.structure


def _span_scores(scores: PairScores, batch: SentenceBatch, cells: Cells) -> Tensor:
    """Return the score [N, L] of each of N spans with each label."""
    return scores.potentials[tuple(batch.tensor(numpy.stack(cells)))][:, None] + scores.labels(*cells)


def _cells(parts: Parts) -> Cells:
    return parts["row"], parts["first"], parts["second"]


def _numbers(cells: Cells, wanted: Cells, batch: SentenceBatch) -> Ints:
    """Return the index of each wanted cell in `cells`, which must be in order."""
    shape = len(batch.lengths), batch.size + 1, batch.size + 1
    return numpy.ravel_multi_index(cells, shape).searchsorted(numpy.ravel_multi_index(wanted, shape))


def _crossing(parts: Parts) -> Bools:
    """Tell which spans cross another. They must be in order."""
    crossing = numpy.zeros(len(parts), dtype=bool)
    around: list[tuple[int, int]] = []  # the earlier spans that are still open, with their ends
    for index, (start, end) in enumerate(parts[["first", "second"]].tolist()):
        around = [(other, last) for other, last in around if last > start]
        for other, last in around:
            if last < end:
                crossing[[other, index]] = True
        around.append((index, end))
    return crossing
