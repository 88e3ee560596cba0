"""What the scorers of arcs and brackets share."""

import functools
from collections.abc import Callable

import numpy
import torch
from torch import Tensor, nn

from ...kernels.dense import rows
from ..batch import SentenceBatch
from ..linear import output_layer
from ..rows import Ints, ranges

Labeller = Callable[[Ints, Ints, Ints], Tensor]  # the sentence and both ends of n pairs, to logits [n, C]
_DISTANCES = numpy.array([-30, -15, -9, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 10, 16, 31])
BUCKETS = len(_DISTANCES) + 1


def _buckets_of(distances: Ints) -> Ints:
    return _DISTANCES.searchsorted(distances, side="right")


def distance_buckets(nodes: int) -> Ints:
    """[nodes, nodes]: the bucket of the signed distance from the row to the column."""
    positions = numpy.arange(nodes)
    return _buckets_of(positions - positions[:, None])


@functools.lru_cache(maxsize=256)
def buckets_by_distance(longest: int) -> Ints:
    """Return the bucket of each signed distance from -`longest` to `longest`."""
    return _buckets_of(numpy.arange(-longest, longest + 1))


def with_edge(words: Tensor, edge: Tensor, batch: SentenceBatch, *, leading: bool) -> Tensor:
    """[words, n] to [words + B, n]: put `edge` [n] before, or after, the words of each sentence."""
    if len(batch.lengths) == 1:
        return torch.cat([edge[None], words] if leading else [words, edge[None]])
    sentences = numpy.arange(len(batch.lengths))
    source = numpy.zeros(len(words) + len(sentences), dtype=numpy.int64)
    source[ranges(batch.offsets + sentences + leading, batch.lengths)] = numpy.arange(len(words))
    edges = batch.tensor(batch.offsets + sentences + (0 if leading else batch.lengths))
    return words.index_select(0, batch.tensor(source)).index_copy_(0, edges, edge.expand(len(edges), -1))


def _tanh(x: Tensor) -> Tensor:
    """On an AMD processor, torch's sigmoid takes an eighth of the time of its tanh."""
    return (x + x).sigmoid_().mul(2).sub_(1)


class PairLabels(nn.Module):
    """An MLP that labels the pairs that are asked for."""

    def add_label_layers(self, outputs: int, hidden: int, precision: str = "float32") -> None:
        self.label_distance = nn.Parameter(torch.zeros(BUCKETS, hidden))
        self.label = output_layer(2 * hidden, outputs, precision=precision)

    def labeller(self, for_labels: Tensor, batch: SentenceBatch) -> Labeller:
        """for_labels: [words + B, 2 * hidden]"""

        def labels(sentence: Ints, i: Ints, j: Ints) -> Tensor:
            offset = batch.offsets[sentence] + sentence if len(batch.lengths) > 1 else 0
            buckets = _buckets_of(j - i)
            if rows.can_read(for_labels):
                lefts, rights = (numpy.add(offset, each, dtype=numpy.int64) for each in (i, j))
                return self.label(rows.pair_features(for_labels, lefts, rights, self.label_distance, buckets))
            as_first, as_second = for_labels.chunk(2, -1)
            left = as_first.index_select(0, batch.tensor(offset + i))
            right = as_second.index_select(0, batch.tensor(offset + j))
            distance = self.label_distance.index_select(0, batch.tensor(buckets))
            hidden = torch.cat([(left + right + distance).relu_(), _tanh(left) * _tanh(right)], -1)
            return self.label(hidden)

        return labels


class Siblings(nn.Module):
    """A trilinear score of low rank, [B, T + 1, T + 1, T + 1], by dependent, head and inner sibling."""

    def __init__(self, inputs: int, rank: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, 3 * rank)
        self.root = nn.Parameter(torch.zeros(3 * rank))
        self.scale = 1 / rank**0.5

    def forward(self, words: Tensor, batch: SentenceBatch) -> Tensor:
        nodes = batch.pad(with_edge(self.project(words), self.root, batch, leading=True), 1)
        dependents, heads, siblings = nodes.chunk(3, -1)
        pairs = (dependents * self.scale)[:, :, None] * heads[:, None]
        return (pairs.flatten(1, 2) @ siblings.mT).unflatten(1, pairs.shape[1:3])
