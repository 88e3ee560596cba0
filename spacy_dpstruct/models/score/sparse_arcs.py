"""The classical features of an arc (McDonald, Crammer and Pereira 2005), hashed."""

import functools

import numpy
from spacy.util import registry
from torch import Tensor, nn

from ..batch import SentenceBatch
from ..features.hashed_weights import HashedWeights, Hashes, hashes, mix
from .arc_terms import Term
from .pairs import distance_buckets

# What is read of the dependent and of the head: w is the word, t its tag, and < and > its neighbours' tags.
_TEMPLATES = [
    *((own, "") for own in ("wt", "w", "t")),
    *(("", own) for own in ("wt", "w", "t")),
    *(("wt", "wt"), ("wt", "t"), ("wt", "w"), ("t", "wt"), ("w", "wt"), ("w", "w"), ("t", "t")),
    *((f"t{near}", f"t{far}") for near in ("", "<", ">") for far in ("", "<", ">") if near or far),
]


@registry.misc("spacy_dpstruct.SparseArcs.v1")
def make_sparse_arcs(bits: int = 22, tags: str = "tag", rate_scale: float = 30.0) -> Term:
    """bits: the table has 2 ** bits weights. tags: the column that holds the tags."""
    if not 1 <= bits <= 28:
        raise ValueError(f"bits must be between 1 and 28, not {bits}.")
    return functools.partial(SparseArcs, bits=bits, tags=tags, rate_scale=rate_scale)


class SparseArcs(nn.Module):
    """A `Term` that sums a weight for each feature of an arc: [B, T + 1, T + 1]."""

    def __init__(self, *, inputs: int, bits: int, tags: str, rate_scale: float) -> None:
        super().__init__()
        self.tags = tags
        self.table = HashedWeights(bits, rate_scale)

    def forward(self, nodes: Tensor, batch: SentenceBatch) -> Tensor:
        def by_node(values: Hashes) -> Hashes:
            padded = numpy.zeros((len(batch.lengths), batch.size + 1), dtype=numpy.uint64)
            padded[:, 1:][batch.mask], padded[:, 0] = values, 1
            return padded

        names = batch.column(self.tags)
        tags, coarse = (
            by_node(hashes(names)),
            by_node(hashes(numpy.array([n[:2] for n in names], dtype=object))),
        )
        beside = numpy.pad(tags, [(0, 0), (1, 1)])
        columns = {
            "w": by_node(hashes(batch.column("lower"))),
            "t": tags,
            "<": beside[:, :-2],
            ">": beside[:, 2:],
        }
        distances = distance_buckets(batch.size + 1).astype(numpy.uint64)
        places = numpy.arange(batch.size + 1)
        is_left = places[:, None] < places
        shapes = mix(100, distances), mix(101, is_left.astype(numpy.uint64))
        slots = []
        for number, (of_dependent, of_head) in enumerate(_TEMPLATES):
            dependent = mix(2 * number, tags * 0, *(columns[name] for name in of_dependent))
            head = mix(2 * number + 1, tags * 0, *(columns[name] for name in of_head))
            pair = dependent[:, :, None] + head[:, None]
            slots += [self.table.slots(pair + shape) for shape in shapes]
        pair = mix(102, coarse)[:, :, None] + mix(103, coarse)[:, None] + shapes[1]
        low, high = numpy.minimum(places[:, None], places), numpy.maximum(places[:, None], places)
        for tag in numpy.unique(coarse[coarse > 1]):  # each kind of tag between the ends
            seen = (coarse == tag).cumsum(1)
            slots.append(self.table.slots(pair + tag) * (seen[:, (high - 1).clip(0)] > seen[:, low]))
        return self.table(batch.tensor(numpy.stack(slots)))
