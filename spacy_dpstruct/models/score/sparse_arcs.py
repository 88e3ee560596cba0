"""The classical features of an arc (McDonald, Crammer and Pereira 2005), hashed."""

import functools

import numpy
import torch
from spacy.util import registry
from torch import Tensor, nn

from ..batch import SentenceBatch
from ..features.hashed_weights import HashedWeights, Hashes, hashes, mix
from ..rows import Ints
from .arc_terms import Term
from .pairs import Labeller, distance_buckets

# What is read of the dependent and of the head: w is the word, t its tag, and < and > its neighbours' tags.
_TEMPLATES = [
    *((own, "") for own in ("wt", "w", "t")),
    *(("", own) for own in ("wt", "w", "t")),
    *(("wt", "wt"), ("wt", "t"), ("wt", "w"), ("t", "wt"), ("w", "wt"), ("w", "w"), ("t", "t")),
    *((f"t{near}", f"t{far}") for near in ("", "<", ">") for far in ("", "<", ">") if near or far),
]


@registry.misc("spacy_dpstruct.SparseArcs.v1")
def make_sparse_arcs(bits: int = 22, tags: str = "tag", rate_scale: float = 30.0) -> Term:
    """Score an arc by a weight for each hashed combination of its classical features.

    The features are the words and tags of its ends, their neighbours' tags, the tags between the ends, and
    the arc's direction and length.

    Args:
        bits: The hash table has `2 ** bits` weights, where `bits` is from 1 to 28. Lower it to save memory.
        tags: The column that holds the tags, such as `"tag"` or `"pos"`. `TemplateEmbed.v1` says where
            annotations come from.
        rate_scale: The weights' learning rate, as a multiple of the optimiser's.

    Examples:
        ```ini
        [components.parser.model.scorer.terms.sparse]
        @misc = "spacy_dpstruct.SparseArcs.v1"
        tags = "pos"
        ```
    """
    if not 1 <= bits <= 28:
        raise ValueError(f"bits must be between 1 and 28, not {bits}.")
    return functools.partial(SparseArcs, bits=bits, tags=tags, rate_scale=rate_scale)


class SparseArcs(nn.Module):
    """A `Term` that sums a weight for each feature of an arc, or for each feature and label."""

    def __init__(self, *, inputs: int, bits: int, tags: str, rate_scale: float, labels: int = 1) -> None:
        super().__init__()
        self.tags, self.labels = tags, labels
        self.table = HashedWeights(bits, rate_scale)

    def forward(self, nodes: Tensor, batch: SentenceBatch) -> Tensor:
        sentences, places = numpy.arange(len(batch.lengths)), numpy.arange(batch.size + 1)
        return self.table(batch.tensor(self._slots(batch, sentences[:, None, None], places[:, None], places)))

    def labeller(self, nodes: Tensor, batch: SentenceBatch) -> Labeller:
        learns = self.training  # labels are asked for after the forward pass has left training mode

        def labels(sentence: Ints, dependent: Ints, head: Ints) -> Tensor:
            # A feature's weights lie side by side, so that they share cache lines.
            firsts = batch.tensor(self._slots(batch, sentence, dependent, head))[..., None]
            slots = firsts + torch.arange(self.labels, device=batch.device)
            return self.table(slots.bitwise_and_(len(self.table.weights) - 1).mul_(firsts > 0), learns)

        return labels

    def _slots(self, batch: SentenceBatch, sentence: Ints, dependent: Ints, head: Ints) -> Ints:
        """[features, ...] for arcs whose indices broadcast. A feature that an arc lacks has slot 0."""

        def by_node(values: Hashes) -> Hashes:
            padded = numpy.zeros((len(batch.lengths), batch.size + 1), dtype=numpy.uint64)
            padded[:, 1:][batch.mask], padded[:, 0] = values, 1
            return padded

        names = batch.column(self.tags)
        tags = by_node(hashes(names))
        coarse = by_node(hashes(numpy.array([n[:2] for n in names], dtype=object)))
        beside = numpy.pad(tags, [(0, 0), (1, 1)])
        columns = {
            "w": by_node(hashes(batch.column("lower"))),
            "t": tags,
            "<": beside[:, :-2],
            ">": beside[:, 2:],
        }
        distances = distance_buckets(batch.size + 1)[dependent, head].astype(numpy.uint64)
        shapes = mix(100, distances), mix(101, (dependent < head).astype(numpy.uint64))
        slots = []
        for number, (of_dependent, of_head) in enumerate(_TEMPLATES):
            dependents = mix(2 * number, tags * 0, *(columns[name] for name in of_dependent))
            heads = mix(2 * number + 1, tags * 0, *(columns[name] for name in of_head))
            pair = dependents[sentence, dependent] + heads[sentence, head]
            slots += [self.table.slots(pair + shape) for shape in shapes]
        pair = mix(102, coarse)[sentence, dependent] + mix(103, coarse)[sentence, head] + shapes[1]
        # As flat indices, with which NumPy gathers fastest.
        first = sentence * (batch.size + 1)
        low = first + numpy.minimum(dependent, head)
        high = first + (numpy.maximum(dependent, head) - 1).clip(0)
        for tag in numpy.unique(coarse[coarse > 1]):  # each kind of tag between the ends
            seen = (coarse == tag).cumsum(1)
            slots.append(self.table.slots(pair + tag) * (seen.take(high) > seen.take(low)))
        return numpy.stack(slots)
