"""How far noisy sources of entities can be trusted, learnt without gold.

The model is a hidden Markov model whose states are the true BILUO tags, with a confusion matrix for each
source, fitted by EM (Lison et al. 2020). As in Simpson and Gurevych (2019), a source's tag also depends on
whether the source is inside an entity, so that a long entity does not count as many separate votes.
"""

from typing import NamedTuple

import numpy
import torch
from torch import Tensor

from ..models.batch import SentenceBatch, SequenceScores
from ..structures import LinearChain
from ..tasks import biluo
from ..tasks.chunks import Chunks

UNKNOWN = -1  # the tag of a word about which a source says nothing
_ROUNDS = 3  # later ones begin to model the errors that the sources share
_PRIOR_WORDS = 20  # the weight of the first guess at a confusion matrix, in each of its rows


class Counts(NamedTuple):
    """What the E step expects of the true tags."""

    tags: Tensor  # [words, C]
    pairs: Tensor  # [C, C]
    start: Tensor  # [C]


def expect(scores: SequenceScores, chunks: Chunks) -> Counts:
    """The E step: the counts are the gradient of the log-partition. scores.potentials is [words, C]."""
    emissions, *shared = scores
    pairs, start, end = (each.detach().requires_grad_() for each in shared)
    tags = torch.zeros_like(emissions)
    for chosen in chunks.batches(numpy.arange(len(chunks)), lambda n: n * len(start), 2**20, tight=True):
        batch, words = SentenceBatch(chunks.lengths[chosen], emissions.device), chunks.words(chosen)
        own = emissions[words].requires_grad_()
        chain = LinearChain(batch.pad(own), pairs, batch.lengths_tensor, start=start, end=end)
        chain.log_partition().sum().backward()
        tags[words] = own.grad  # type: ignore[assignment]
    return Counts(tags, pairs.grad, start.grad)  # type: ignore[arg-type]


def fit(observed: Tensor, forms: Tensor, chunks: Chunks, labels: int) -> tuple[SequenceScores, Tensor]:
    """Return the scores of the true tags given all sources, and the tags' marginals [words, C].

    observed: each source's tags [sources, words]. forms: [words], the same number for the same word.
    """
    size, legal = biluo.tag_count(labels), biluo.penalties(labels, observed.device)
    sources = [_Source(tags, labels) for tags in observed]
    weights = _weights(observed)
    known = observed.clamp(min=0)
    pairs = torch.bincount((known[:, :-1] * size + known[:, 1:]).flatten(), minlength=size**2).view(
        size, size
    )
    counts = Counts(torch.zeros(len(forms), size), pairs / len(observed), pairs.sum(0) / len(observed))
    for _ in range(_ROUNDS):
        emissions = _same_word_scores(counts.tags, forms, labels)
        for source, weight in zip(sources, weights, strict=True):
            emissions[source.words] += weight * source.log_likelihoods(counts.tags)
        pairs, start = (
            (own.log1p() + mask).log_softmax(-1) for own, mask in zip(counts[1:], legal, strict=False)
        )
        scores = SequenceScores(emissions, pairs, start, legal[2])
        counts = expect(scores, chunks)
    return scores, counts.tags


def types_of(tags: Tensor) -> Tensor:
    """Return 0 for outside, and else 1 more than the number of the tag's label."""
    return (tags + 3) // 4


class _Source:
    """One source's tags, and a first guess at its confusion matrices [context, observed, true].

    The context of a word is the type of the entity that the source has left open before it, or 0.
    """

    def __init__(self, tags: Tensor, labels: int) -> None:
        size, self.words = biluo.tag_count(labels), tags != UNKNOWN
        before = tags.roll(1)
        self.cells = (types_of(before) * ((before - 1) % 4 < biluo.LAST) * size + tags)[self.words]
        every = torch.arange(size)
        types, is_entity = types_of(every), (every > 0)[:, None] & (every > 0)
        guess = 0.7 * torch.eye(size) + 0.01 / size
        guess += is_entity * (
            0.1 / labels * (every[:, None] % 4 == every % 4) + 0.03 * (types[:, None] == types)
        )
        guess = guess * torch.isin(types, types_of(tags))[:, None] + 1e-4  # it covers only the types it uses
        guess[0], guess[0, 0] = 0.1, 1.0
        follows = biluo.penalties(labels, tags.device)[0][[0, *range(1, size, 4)]].exp()
        guess = guess / guess.sum(0) * follows[:, :, None] + 1e-6
        self.prior = _PRIOR_WORDS * guess / guess.sum(1, keepdim=True)

    def log_likelihoods(self, marginals: Tensor) -> Tensor:
        """The M step: return log P(its tag | true tag) for each word that the source tags, [words, C]."""
        counts = self.prior.flatten(0, 1).index_add(0, self.cells, marginals[self.words]).view_as(self.prior)
        return (counts / counts.sum(1, keepdim=True)).log().flatten(0, 1)[self.cells]


def _weights(observed: Tensor) -> Tensor:
    """Return each source's weight. Sources that mostly agree, as like pipelines do, count for less."""
    found, known = (observed > 0).float(), (observed != UNKNOWN).float()
    same = torch.stack([((observed == tags) & (tags > 0)).sum(1) for tags in observed])
    agreement = 2 * same / (found @ known.T + known @ found.T).clamp(min=1)
    # A source is redundant only as far as the other covers its words.
    overlap = known @ known.T / known.sum(1, keepdim=True).clamp(min=1)
    votes = (agreement**2 * overlap).sum(1).clamp(min=1)
    return votes.min() / votes


def _same_word_scores(marginals: Tensor, forms: Tensor, labels: int) -> Tensor:
    """Return [words, C]: how much likelier each type is at the word's other occurrences than at any word."""
    types = types_of(torch.arange(marginals.shape[1]))
    own = torch.zeros(len(forms), 1 + labels).index_add_(1, types, marginals)
    others = torch.zeros(int(forms.max()) + 1, 1 + labels).index_add_(0, forms, own)[forms] - own
    return (others.clamp(min=0) / (own.mean(0) + 1e-6)).log1p()[:, types]
