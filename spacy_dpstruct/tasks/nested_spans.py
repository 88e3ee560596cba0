"""The distribution over all sets of labelled spans that do not cross."""

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softplus

from ..models.batch import SentenceBatch
from ..models.rows import Bools, Ints
from ..structures import ConstituencyTree
from .parsing import Cells

_TINY = 1e-30


class NestedSpans(ConstituencyTree):
    """A set's score is the sum of its labelled spans' scores, and a span may have several labels.

    It is a tree of brackets whose top may be null. A bracket stands for all the non-empty sets of labels on
    its span, so its score is the log of their summed weights. In a result, a bracket's label r is its
    r-th best set.

    cells: the N spans that may have labels, in order. scores: theirs, [N, L].
    optional, required: [N, L]; a label that is neither is forbidden.
    may_be_null: [B, T + 1, T + 1]
    """

    def __init__(
        self,
        batch: SentenceBatch,
        cells: Cells,
        scores: Tensor,
        optional: Bools,
        required: Bools,
        may_be_null: Bools,
    ) -> None:
        self.batch, self.cells, self.scores = batch, cells, scores
        self._optional, self._required = batch.tensor(optional), batch.tensor(required)
        self._null = scores.new_zeros(may_be_null.shape).where(batch.tensor(may_be_null), -torch.inf)
        self._index = tuple(batch.tensor(numpy.stack(cells)))
        self._is_held = self._required.any(1)  # so its optional labels may all be off
        self._base = scores.where(self._required, 0).sum(1)
        free = softplus(scores).where(self._optional, 0).sum(1).clamp(min=_TINY)
        self._any_optional = -torch.expm1(-free)
        brackets = torch.where(self._is_held, self._base + free, free + self._any_optional.log())
        brackets = brackets.where(self._is_held | self._optional.any(1), -torch.inf)
        super().__init__(self._chart(brackets[:, None]), batch.lengths_tensor, null_label=0)

    def _chart(self, brackets: Tensor) -> Tensor:
        """[N, R] to [B, T + 1, T + 1, 1 + R]."""
        chart = brackets.new_full((*self._null.shape, brackets.shape[1]), -torch.inf)
        return torch.cat([self._null[..., None], chart.index_put(self._index, brackets)], 3)

    def span_marginals(self) -> tuple[Tensor, Tensor]:
        """The probability of each span with each label [N, L], and with any [N]."""
        of_span = self.marginals()[(*self._index, 1)]
        given_span = (
            self.scores.detach().sigmoid() / self._any_optional.detach().where(~self._is_held, 1)[:, None]
        )
        return of_span[:, None] * given_span.clamp(max=1).where(self._optional, self._required), of_span

    def argmax(self) -> Tensor:
        optional = self.scores.detach().where(self._optional, -torch.inf)
        gains, best = optional.clamp(min=0).sum(1), optional.amax(1)
        return self._tree(
            (self._base.detach() + gains.where(self._is_held | (best > 0), best))[:, None]
        ).argmax()

    def kbest(self, k: int) -> tuple[Tensor, Tensor]:
        scores = self.label_sets(numpy.arange(len(self.scores)), k)[0]
        return self._tree(self.batch.tensor(scores).to(self.scores.dtype)).kbest(k)

    def _tree(self, brackets: Tensor) -> ConstituencyTree:
        return ConstituencyTree(self._chart(brackets), self.batch.lengths_tensor, null_label=0)

    def entropy(self, *, differentiable: bool = True) -> Tensor:
        expected = (self.span_marginals()[0] * self.scores.detach()).sum(1)
        return self.log_partition().detach().index_add(0, self._index[0], -expected).clamp(min=0)

    def label_sets(self, spans: Ints, count: int) -> tuple[NDArray[numpy.float64], Bools]:
        """The best non-empty sets of labels on n of the N spans: their scores [n, R] and members [n, R, L].

        R is at most `count`. Ties are broken alike for every `count`.
        """
        scores, optional, required = (
            self.batch.pick(each.detach(), spans) for each in (self.scores, self._optional, self._required)
        )
        totals, members = (scores * required).sum(1, keepdims=True, dtype=float), required[:, None]
        for label in range(scores.shape[1]):
            added = members.copy()
            added[..., label] = True
            gain = numpy.where(optional[:, label], scores[:, label], -numpy.inf)[:, None]
            totals, members = _best(
                numpy.hstack([totals, totals + gain]), numpy.hstack([members, added]), count + 1
            )
        return _best(numpy.where(members.any(2), totals, -numpy.inf), members, count)


def _best(totals: NDArray, members: Bools, count: int) -> tuple[NDArray, Bools]:
    order = numpy.argsort(-totals, axis=1, kind="stable")[:, :count]
    spans = numpy.arange(len(totals))[:, None]
    return totals[spans, order], members[spans, order]
