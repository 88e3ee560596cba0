"""What the tagger and the segmenter share: labels or flat spans along a sentence."""

from collections.abc import Callable

import numpy
import torch
from torch import Tensor

from ..annotations.marginals import SoftLabels
from ..models.batch import SentenceBatch, SequenceScores
from ..models.rows import Ints
from ..structures._structure import Structure
from .distillation import sum_by_row

OUTSIDE = "::outside"  # the soft label of a word in no span
_RATE_WEIGHT = 0.5
_NUDGE = 0.05


def entity_rate_loss(
    structure: Callable[[SequenceScores, SentenceBatch], Structure],
    scores: SequenceScores,
    batch: SentenceBatch,
    entity_words: Tensor,
    rate: float,
) -> Tensor:
    """Return a penalty [1] for the gap between the expected entity words and `rate` of all the words.

    entity_words: how many words each part puts inside an entity. It broadcasts against the potentials.
    """
    # The expected number of entity words is the log-partition's derivative along `nudge`.
    # A central difference gives it in a form whose own gradient the kernels can supply.
    nudge = _NUDGE * entity_words
    above, below = (
        structure(scores._replace(potentials=scores.potentials + step), batch).log_partition()
        for step in (nudge, -nudge)
    )
    expected = (above - below).sum(0, keepdim=True) / (2 * _NUDGE)
    return _RATE_WEIGHT * torch.abs(expected - rate * int(batch.lengths.sum()))


def expected_sequence_score(
    scores: SequenceScores, batch: SentenceBatch, soft: SoftLabels, own: Tensor, labels: Ints, previous: Ints
) -> Tensor:
    """Return the mean score [B] of a teacher's sequences, transitions included.

    own: each soft label's score without transitions. previous: the label before it, or -1 for none.
    """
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
