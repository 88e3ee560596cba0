"""What a task offers in order to teach a student with its marginals, or to learn from a teacher's."""

import abc
from typing import Generic

import torch
from torch import Tensor

from ..annotations.marginals import SoftLabels
from ..models.batch import SentenceBatch
from ..models.rows import Bools
from .task import S, ScoredBatch

MIN_MARGINAL = 0.01  # a teacher saves no part that is less likely


class Distillation(abc.ABC, Generic[S]):
    """A task that inherits this also sets `marginals_kind`. A student learns only marginals of its kind."""

    @abc.abstractmethod
    def soft_labels(self, scored: ScoredBatch[S], result: Tensor) -> SoftLabels | None:
        """Return a teacher's marginals, or None if these scores have none to give.

        They are exact for the analyses that use only `result` and parts of at least `MIN_MARGINAL`.
        Marginals that were merely cut off would fit no distribution, and leave the student's loss no floor.
        """

    @abc.abstractmethod
    def expected_score(self, scores: S, batch: SentenceBatch, soft: SoftLabels) -> Tensor | None:
        """Return the student's mean score [B] of the teacher's analyses, or None if it cannot be known."""

    def weighted_partition(
        self, scores: S, batch: SentenceBatch, soft: SoftLabels, unlabelled: Bools
    ) -> Tensor | None:
        """Return the log-partition [B] with each part weighted by its marginal, or None if that is unknown.

        It takes the place of `expected_score` where the teacher lacks some of the student's labels, so that
        its "outside" may be any of those. unlabelled: as in `Constraints`.
        """
        return None

    def label_of(self, soft_label: str) -> str | None:
        """Return the component's label that a soft label stands for, if it stands for any."""
        return soft_label


def sum_by_row(batch: SentenceBatch, soft: SoftLabels, scores: Tensor) -> Tensor:
    """Sum the scores of each row's soft labels, weighted by their probabilities. The result is [B]."""
    weighted = scores * batch.tensor(soft["probability"].copy())
    rows = batch.tensor(soft["row"].copy())
    return torch.index_add(scores.new_zeros(len(batch.lengths)), 0, rows, weighted)
