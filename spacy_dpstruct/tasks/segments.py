"""Semi-Markov CRFs: labelled spans, and the division of characters into words."""

import numpy
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from ..annotations.constraints import Constraints, Note
from ..annotations.marginals import SoftLabels
from ..annotations.parts import Parts, covered, make_parts
from ..annotations.targets import Target
from ..models.batch import SentenceBatch, SequenceScores
from ..models.rows import Bools, Ints
from ..structures import SemiMarkov
from .chunks import Chunks
from .distillation import MIN_MARGINAL, Distillation
from .labels import Labels
from .lattice import pair_marginals
from .losses import mbr_decode
from .sequence import OUTSIDE, entity_rate_loss, expected_sequence_score
from .settings import Settings
from .task import ScoredBatch, Task
from .thresholds import Thresholding


class SegmentTask(Task[SequenceScores], Thresholding[SequenceScores], Distillation[SequenceScores]):
    """Spans that do not overlap, from scores [B, T, W, C] by start, width and label.

    Label 0 is "outside", and such segments are one word wide.
    """

    _first_label = 1  # the output of the first label, which comes after that of "outside"
    marginals_kind: str | None = "segments"

    def __init__(self, target: Target, labels: Labels, settings: Settings, max_width: int | None) -> None:
        super().__init__(target, labels, settings)
        self.max_width = max_width
        self._names = Labels(labels.vocab, [OUTSIDE, *labels.names])

    @property
    def outputs(self) -> int:
        return len(self.labels) + self._first_label

    def sizes(self, widest: int) -> dict[str, int]:
        return super().sizes(widest) | {"max_width": self.settings.width_limit(widest)}

    def cells(self, length: int) -> int:
        # The scorer's hidden layer outweighs a few labels.
        return length * min(length, self.max_width or 1) * max(self.outputs, 8)

    def drop_unrepresentable(self, constraints: Constraints, chunks: Chunks, *, is_gold: bool) -> None:
        given, limit = constraints.parts, self.max_width or numpy.inf
        constraints.drop(_widths(constraints.parts) > limit, Note.TOO_WIDE)
        constraints.wrong = constraints.wrong[_widths(constraints.wrong) <= limit]
        super().drop_unrepresentable(constraints, chunks, is_gold=is_gold)
        if not is_gold:  # a preset that is too wide is decoded as "outside" too
            constraints.complete[covered(given["first"], given["second"])] = True

    def structure(self, scores: SequenceScores, batch: SentenceBatch) -> SemiMarkov:
        segments, transitions, start, end = scores
        if self._first_label:
            penalty = segments.new_zeros(segments.shape[2:])
            penalty[1:, 0] = -torch.inf
            segments = segments + penalty
        return SemiMarkov(segments, transitions, batch.lengths_tensor, start=start, end=end)

    def constrain(self, scores: SequenceScores, batch: SentenceBatch, constraints: Constraints) -> SemiMarkov:
        width, outputs = scores.potentials.shape[2:]
        parts = constraints.parts
        inside = parts["row"].repeat(_widths(parts)), covered(parts["first"], parts["second"])
        closed = constraints.complete[..., None].repeat(outputs, 2)  # [B, T, C]
        if constraints.unlabelled is not None:
            closed[..., 1:] &= ~constraints.unlabelled
            closed[inside] = True
        touched = sliding_window_view(numpy.pad(closed, [(0, 0), (0, width - 1), (0, 0)]), width, axis=1)
        allowed = ~numpy.logical_or.accumulate(touched.swapaxes(2, 3), axis=2)
        allowed[:, :, 0, 0] = True
        allowed[(*inside, 0, 0)] = False
        allowed[self._cells_of(constraints.wrong)] = False
        allowed[self._cells_of(parts)] = True
        return self.structure(scores, batch).restrict(batch.tensor(allowed))

    def _cells_of(self, parts: Parts) -> tuple[Ints, Ints, Ints, Ints]:
        labels = self.labels.numbers(parts["label"]) + self._first_label
        return parts["row"], parts["first"], _widths(parts) - 1, labels

    def parts(self, scored: ScoredBatch[SequenceScores], result: Tensor) -> Parts:
        segments = result.cpu().numpy()
        rows, ranks = numpy.nonzero(segments[..., 2] >= self._first_label)
        starts, ends, labels = segments[rows, ranks].T
        keys = self.labels.keys[labels - self._first_label]
        parts = make_parts(
            starts, ends, keys, row=rows, confidence=numpy.nan, unlabelled_confidence=numpy.nan
        )
        if self.settings.confidence and len(parts):
            by_label = scored.batch.pick(scored.marginals, rows, starts, ends - starts - 1)
            parts["confidence"] = by_label[numpy.arange(len(labels)), labels].clip(0.0, 1.0)
            parts["unlabelled_confidence"] = by_label[:, self._first_label :].sum(1).clip(0.0, 1.0)
        return parts

    def candidates(self, scored: ScoredBatch[SequenceScores], min_probability: float) -> Parts:
        marginals = scored.marginals[..., 1:].cpu().numpy()
        rows, starts, widths, labels = cells = ((marginals >= min_probability) & (marginals > 0)).nonzero()
        return make_parts(
            starts,
            starts + widths + 1,
            self.labels.keys[labels],
            row=rows,
            confidence=marginals[cells].clip(max=1.0),
            unlabelled_confidence=marginals[cells[:3]].sum(1).clip(max=1.0),
        )

    def decode_min_risk(self, scored: ScoredBatch[SequenceScores]) -> Tensor:
        return mbr_decode(scored.structure, scored.marginals, slice(self._first_label, None))

    def loss(self, scores: SequenceScores, batch: SentenceBatch, gold: Constraints) -> Tensor:
        terms = super().loss(scores, batch, gold)
        if (rate := self.settings.entity_rate) is None:
            return terms
        widths = torch.arange(1.0, scores.potentials.shape[2] + 1, device=batch.device)
        in_entity = widths[:, None] * (torch.arange(self.outputs, device=batch.device) > 0)
        return torch.cat([terms, entity_rate_loss(self.structure, scores, batch, in_entity, rate)])

    def soft_labels(self, scored: ScoredBatch[SequenceScores], result: Tensor) -> SoftLabels | None:
        kept, best = (scored.marginals >= MIN_MARGINAL).cpu().numpy(), result.cpu().numpy()
        rows, ranks = numpy.nonzero(best[..., 2] >= 0)
        starts, ends, labels = best[rows, ranks].T
        kept[rows, starts, ends - starts - 1, labels] = True
        rows, starts, widths, labels = cells = kept.nonzero()
        segments, own = (
            (rows, starts, starts + widths + 1, labels),
            scored.batch.pick(scored.scores.potentials, *cells),
        )
        return pair_marginals(scored.scores, scored.batch, segments, own, self._names.keys)

    def expected_score(self, scores: SequenceScores, batch: SentenceBatch, soft: SoftLabels) -> Tensor | None:
        labels, previous = self._names.numbers(soft["label"]), self._names.numbers(soft["previous"])
        widths, widest = soft["last"] - soft["first"], scores.potentials.shape[2] - 1
        cells = numpy.stack([soft["row"], soft["first"], widths.clip(max=widest), labels])
        own = scores.potentials[tuple(batch.tensor(cells))].where(batch.tensor(widths <= widest), -torch.inf)
        return expected_sequence_score(scores, batch, soft, own, labels, previous)

    def label_of(self, soft_label: str) -> str | None:
        return None if soft_label == OUTSIDE else soft_label


class WordTask(SegmentTask):
    """The division of characters into words: segments with no "outside".

    Its constraints have `boundaries`, and each of their parts is a run of characters that no boundary cuts.
    """

    _first_label = 0
    marginals_kind = None

    def drop_unrepresentable(self, constraints: Constraints, chunks: Chunks, *, is_gold: bool) -> None:
        if is_gold:
            edges = numpy.concatenate([constraints.parts["first"], constraints.parts["second"]])
            constraints.boundaries = numpy.isin(numpy.arange(len(constraints.complete)), edges)
        constraints.drop(
            _widths(constraints.parts) > (self.max_width or numpy.inf), Note.TOO_WIDE, spans=False
        )
        chunks.drop_crossing(constraints, self.target, spans=False)

    def constrain(self, scores: SequenceScores, batch: SentenceBatch, constraints: Constraints) -> SemiMarkov:
        width, parts, boundaries = scores.potentials.shape[2], constraints.parts, constraints.boundaries
        assert boundaries is not None

        def ahead(flags: Bools) -> Bools:
            """Return the flag of the token after each segment, as [B, T, W]."""
            return sliding_window_view(numpy.pad(flags[:, 1:], [(0, 0), (0, width)]), width, axis=1)

        glued = numpy.zeros_like(boundaries)
        glued[parts["row"].repeat(_widths(parts) - 1), covered(parts["first"] + 1, parts["second"])] = True
        allowed = ~glued[..., None] & ~ahead(glued)
        allowed[..., 1:] &= ~numpy.logical_or.accumulate(ahead(boundaries), axis=2)[..., :-1]
        allowed = allowed[..., None].repeat(len(self.labels), axis=3)
        *cells, labels = self._cells_of(parts[self.labels.numbers(parts["label"]) >= 0])
        allowed[tuple(cells)] &= labels[:, None] == numpy.arange(len(self.labels))
        return self.structure(scores, batch).restrict(batch.tensor(allowed))


def _widths(parts: Parts) -> Ints:
    return parts["second"] - parts["first"]
