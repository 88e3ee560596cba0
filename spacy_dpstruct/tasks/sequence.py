"""What the tagger and the segmenter share: labels or flat spans along a sentence."""

import abc

import numpy
import torch
from torch import Tensor

from ..annotations.constraints import Constraints, Note
from ..annotations.marginals import SoftLabels
from ..annotations.parts import Parts, covered
from ..annotations.sentences import read_starts
from ..annotations.words import Words
from ..models.batch import SentenceBatch, SequenceScores
from ..models.rows import Bools, Ints
from .chunks import Chunks
from .task import Task, sum_by_row
from .thresholds import best_flat

OUTSIDE = "::outside"  # the soft label of a word in no span
_RATE_WEIGHT = 0.5
_NUDGE = 0.05


class SequenceTask(Task[SequenceScores]):
    """A task whose analysis is a sequence of labels, with a transition between neighbours."""

    @abc.abstractmethod
    def entity_words(self, scores: SequenceScores) -> Tensor:
        """How many words each part puts inside an entity. It broadcasts against `scores.potentials`."""

    def sentence_starts(self, words: Words, constraints: Constraints) -> Bools:
        return read_starts(words) == 1

    def drop_unrepresentable(self, constraints: Constraints, chunks: Chunks, *, is_gold: bool) -> None:
        given = constraints.parts
        self.drop_too_wide(constraints)
        super().drop_unrepresentable(constraints, chunks, is_gold=is_gold)
        is_new = self.labels.numbers(constraints.parts["label"]) < 0
        constraints.drop(is_new, Note.NEW_LABEL, spans=self.target.spans)
        constraints.wrong = constraints.wrong[self.labels.numbers(constraints.wrong["label"]) >= 0]
        if self.target.spans:
            constraints.drop(_overlapped(constraints.parts), Note.OVERLAP)
        # A preset span that the model cannot express is decoded as "outside", and put back afterwards.
        settled = constraints.parts if is_gold else given
        constraints.complete[covered(settled["first"], settled["second"])] = True

    def drop_too_wide(self, constraints: Constraints) -> None:
        """Drop the spans past the structure's limit on width, if it has one."""

    def best_legal(self, batch: SentenceBatch, candidates: Parts, threshold: float) -> Parts:
        return best_flat(batch, candidates, threshold)

    def auxiliary_loss(
        self, scores: SequenceScores, batch: SentenceBatch, gold: Constraints
    ) -> Tensor | float:
        if (rate := self.settings.entity_rate) is None:
            return 0.0
        # The expected number of entity words is the log-partition's derivative along `nudge`.
        # A central difference gives it in a form whose own gradient the kernels can supply.
        nudge = _NUDGE * self.entity_words(scores)
        above, below = (
            self.structure(scores._replace(potentials=scores.potentials + step), batch).log_partition()
            for step in (nudge, -nudge)
        )
        expected = (above - below).sum() / (2 * _NUDGE)
        return _RATE_WEIGHT * torch.abs(expected - rate * int(batch.lengths.sum()))


def expected_sequence_score(
    scores: SequenceScores, batch: SentenceBatch, soft: SoftLabels, own: Tensor, labels: Ints, previous: Ints
) -> Tensor:
    """[B]. `own` are the soft labels' scores without transitions, and `previous` is -1 for no label."""
    if scores.transitions is None:
        return sum_by_row(batch, soft, own)
    is_first, is_last = soft["first"] == 0, soft["last"] + 1 == batch.lengths[soft["row"]]
    label, follows = batch.tensor(labels), (~is_first & (previous >= 0)).nonzero()[0]
    pair = [previous[follows], labels[follows]]
    if scores.transitions.ndim == 4:
        pair = [soft["row"][follows], soft["first"][follows] - 1, *pair]
    steps = scores.transitions[tuple(batch.tensor(numpy.stack(pair)))]
    edges = scores.start[label].where(batch.tensor(is_first), 0) + scores.end[label].where(
        batch.tensor(is_last), 0
    )
    return sum_by_row(batch, soft, (own + edges).index_add(0, batch.tensor(follows), steps))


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
