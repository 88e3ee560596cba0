"""`semicrf_segmenter`: a semi-Markov CRF. Label 0 is "outside", and such segments are one word wide."""

from typing import Any, ClassVar

import numpy
import torch
from torch import Tensor

from ..annotations.parts import Known, Note, Parts, covered, make_parts
from ..models.batch import SentenceBatch, SequenceScores
from ..structures import SemiMarkov
from ..tasks.chunks import Evidence, Pieces
from .base import Decoded
from .sequence import SequencePipe

_WIDTH_WITHOUT_DATA = 8


class SemiCRFSegmenter(SequencePipe):
    targets: ClassVar[tuple[str, ...]] = ("ents", "spans")
    _first_label = 1  # in the structure
    _has_null = True

    def __init__(self, *args: Any, max_width: int | None, **kwargs: Any) -> None:
        if max_width is not None and max_width < 1:
            raise ValueError(f"max_width must be at least 1, not {max_width}.")
        super().__init__(*args, **kwargs)
        self._chosen_width = max_width

    @property
    def max_width(self) -> int | None:
        """The widest span that can be predicted, in words. None until the training data has settled it."""
        return self._shim.cfg.get("max_width", self._chosen_width)

    def _other_sizes(self, widest: int) -> dict[str, int]:
        return {"max_width": self._chosen_width or widest or _WIDTH_WITHOUT_DATA}

    def _outputs(self) -> int:
        return len(self._labels) + self._first_label

    def _cells(self, length: int) -> int:
        # The scorer's hidden layer outweighs a few labels.
        return length * min(length, self.max_width or 1) * max(self._outputs(), 8)

    def _fit(self, known: Known, pieces: Pieces) -> None:
        limit = self.max_width or numpy.inf
        known.drop(known.parts["second"] - known.parts["first"] > limit, Note.TOO_WIDE)
        known.wrong = known.wrong[known.wrong["second"] - known.wrong["first"] <= limit]
        super()._fit(known, pieces)

    def _structure(self, scores: SequenceScores, chart: SentenceBatch) -> SemiMarkov:
        penalty = scores.parts.new_zeros(scores.parts.shape[2:])
        penalty[1:, 0] = -torch.inf
        segments = scores.parts + penalty
        return SemiMarkov(
            segments, scores.transitions, chart.lengths_tensor, start=scores.start, end=scores.end
        )

    def _given(self, scores: SequenceScores, chart: SentenceBatch, evidence: Evidence) -> SemiMarkov:
        width, outputs = scores.parts.shape[2:]
        parts = evidence.parts
        complete = numpy.pad(evidence.complete, [(0, 0), (0, width - 1)])
        touched = numpy.lib.stride_tricks.sliding_window_view(complete, width, axis=1)
        allowed = numpy.repeat(~numpy.logical_or.accumulate(touched, axis=2)[..., None], outputs, axis=3)
        allowed[:, :, 0, 0] = True
        inside = numpy.repeat(parts["sentence"], parts["second"] - parts["first"])
        allowed[inside, covered(parts["first"], parts["second"]), 0, 0] = False
        allowed[self._cells_of(evidence.wrong)] = False
        allowed[self._cells_of(parts)] = True
        return self._structure(scores, chart).restrict(chart.tensor(allowed))

    def _cells_of(self, parts: Parts) -> tuple[numpy.ndarray, ...]:
        labels = self._labels.numbers(parts["label"]) + self._first_label
        return parts["sentence"], parts["first"], parts["second"] - parts["first"] - 1, labels

    def _parts(self, decoded: Decoded, result: Tensor) -> Parts:
        rows = result.cpu().numpy()
        sentences, ranks = numpy.nonzero(rows[..., 2] >= self._first_label)
        starts, ends, labels = rows[sentences, ranks].T
        parts = make_parts(
            starts,
            ends,
            self._labels.keys[labels - self._first_label],
            sentence=sentences,
            labelled=numpy.nan,
            unlabelled=numpy.nan,
        )
        if self._settings.confidence and len(parts):
            cells = sentences, starts, ends - starts - 1
            by_label = decoded.chart.pick(decoded.marginals, *cells)
            parts["labelled"] = by_label[numpy.arange(len(labels)), labels].clip(0.0, 1.0)
            parts["unlabelled"] = by_label[:, self._first_label :].sum(1).clip(0.0, 1.0)
        return parts

    def _entity_words(self, scores: SequenceScores) -> Tensor:
        width, outputs = scores.parts.shape[2:]
        device = scores.parts.device
        return torch.arange(1.0, width + 1, device=device)[:, None] * (
            torch.arange(outputs, device=device) > 0
        )
