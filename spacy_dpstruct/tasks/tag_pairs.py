"""A second-order chain as a first-order one, whose states are the legal pairs of neighbouring tags."""

import functools

import numpy
import torch
from torch import Tensor

from ..models.batch import SentenceBatch, SequenceScores
from ..models.rows import Ints, beside
from ..structures import LinearChain
from . import biluo

MAX_STATES = 1024


class TagPairs:
    """The states of a second-order chain.

    State s is the tag `tags[s]` after `before[s] - 1`; a `before` of 0 is the sentence's start.
    """

    def __init__(self, tags: int, span_labels: int | None) -> None:
        steps = numpy.ones((tags, tags), dtype=bool)
        start = end = numpy.ones(tags, dtype=bool)
        if span_labels is not None:
            steps, start, end = (
                each.numpy() == 0 for each in biluo.penalties(span_labels, torch.device("cpu"))
            )
        self.before, self.tags = numpy.vstack([start, steps]).nonzero()
        if len(self.tags) > MAX_STATES:
            raise ValueError(
                f"A second-order chain over {tags} tags has {len(self.tags):,} states, and takes time by the "
                f"square of that. The limit is {MAX_STATES:,}: 31 tags, or 14 labels of spans."
            )
        self.closes = end[self.tags]
        self.steps = (self.tags[:, None] + 1 == self.before).nonzero()

    def chain(self, scores: SequenceScores, batch: SentenceBatch) -> LinearChain:
        """scores.transitions: [C + 1, C, C], by the tag two back, the previous tag and the next."""
        tags, (origins, goals) = batch.tensor(self.tags), self.steps
        triples = numpy.stack([self.before[origins], self.tags[origins], self.tags[goals]])
        transitions = scores.transitions.new_full((len(tags), len(tags)), -torch.inf).index_put(
            tuple(batch.tensor(numpy.stack(self.steps))), scores.transitions[tuple(batch.tensor(triples))]
        )
        start = scores.start[tags].where(batch.tensor(self.before == 0), -torch.inf)
        end = scores.end[tags].where(batch.tensor(self.closes), -torch.inf)
        return LinearChain(
            scores.potentials.index_select(2, tags), transitions, batch.lengths_tensor, start=start, end=end
        )

    def tags_of(self, states: Ints) -> Ints:
        return numpy.where(states < 0, -1, self.tags[states])

    def pooled(self, marginals: Tensor) -> Tensor:
        """For each state, the marginal of its tag."""
        tags = beside(marginals, self.tags)
        by_tag = marginals.new_zeros(*marginals.shape[:2], int(self.tags.max()) + 1)
        return by_tag.index_add_(2, tags, marginals).index_select(2, tags)


tag_pairs = functools.lru_cache(maxsize=8)(TagPairs)
