"""What the tagger and the segmenter share: labels or flat spans along a sentence."""

import numpy
import torch
from torch import Tensor

from ..annotations.parts import Known, Note, Parts, covered
from ..annotations.sentences import read_starts
from ..annotations.words import Words
from ..models.batch import SentenceBatch, SequenceScores
from ..models.rows import Bools
from ..tasks.chunks import Evidence, Pieces
from .base import StructuredPipe

_RATE_WEIGHT = 0.5
_NUDGE = 0.05


class SequencePipe(StructuredPipe):
    def _entity_words(self, scores: SequenceScores) -> Tensor:
        """How many words each part puts inside an entity. It broadcasts against `scores.parts`."""
        raise NotImplementedError

    def _sentence_starts(self, words: Words, known: Known) -> Bools:
        return read_starts(words) == 1

    def _fit(self, known: Known, pieces: Pieces) -> None:
        super()._fit(known, pieces)
        known.drop(self._labels.numbers(known.parts["label"]) < 0, Note.NEW_LABEL, spans=self._target.spans)
        known.wrong = known.wrong[self._labels.numbers(known.wrong["label"]) >= 0]
        if self._target.spans:
            known.drop(_overlapped(known.parts), Note.OVERLAP)
            known.complete[covered(known.parts["first"], known.parts["second"])] = True

    def _fit_presets(self, known: Known, pieces: Pieces) -> None:
        # A preset span that the model cannot express is decoded as "outside", and put back afterwards.
        taken = covered(known.parts["first"], known.parts["second"])
        self._fit(known, pieces)
        known.complete[taken] = True

    def _further_loss(
        self, scores: SequenceScores, chart: SentenceBatch, evidence: Evidence
    ) -> Tensor | float:
        if (rate := self._settings.entity_rate) is None:
            return 0.0
        # The expected number of entity words is the log-partition's derivative along `nudge`.
        # A central difference gives it in a form whose own gradient the kernels can supply.
        nudge = _NUDGE * self._entity_words(scores)
        above, below = (
            self._structure(scores._replace(parts=scores.parts + step), chart).log_partition()
            for step in (nudge, -nudge)
        )
        expected = (above - below).sum() / (2 * _NUDGE)
        return _RATE_WEIGHT * torch.abs(expected - rate * int(chart.lengths.sum()))


def _overlapped(parts: Parts) -> Bools:
    """Which of the spans, in order, must go so that the rest do not overlap. Longer ones stay."""
    lost = numpy.zeros(len(parts), dtype=bool)
    if (parts["first"][1:] < parts["second"][:-1]).any():
        taken = numpy.zeros(parts["second"].max(), dtype=bool)
        for index in numpy.argsort(parts["first"] - parts["second"], kind="stable"):
            words = taken[parts["first"][index] : parts["second"][index]]
            lost[index] = words.any()
            words |= not lost[index]
    return lost
