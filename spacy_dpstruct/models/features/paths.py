"""Features of the dependency path between each word and its sentence's predicate.

The predicate and its ancestors are the spine. Any other word lies in a phrase that hangs on the spine, and
most arguments are such phrases (Xue and Palmer 2004). Saved models hold these strings.
"""

import numpy

from ..batch import SentenceBatch
from ..rows import Ints
from .columns import Texts

_HIGHEST = 3  # levels of the spine that are told apart
_DIGITS = numpy.array([*"0123456789"], dtype=object)


def read_arcs(batch: SentenceBatch) -> tuple[Ints, Texts]:
    """Return the number of each word's head in the batch, and its relation.

    A root, a word without a parse and a word whose head is outside its row are their own heads.
    """
    own, wanted = batch.column("arc").T + (batch.positions()[0] << 32)  # so that each row has its own numbers
    heads = own.searchsorted(wanted).clip(max=len(own) - 1)
    return numpy.where(own[heads] == wanted, heads, numpy.arange(len(own))), batch.column("dep?")


def path_features(heads: Ints, relations: Texts, predicates: Ints, lengths: Ints) -> tuple[Ints, list[Texts]]:
    """Return the head of each word's phrase, and some features for each word.

    predicates: the number of each row's predicate. A word on the spine is a phrase of its own.
    """
    words = numpy.arange(len(heads))
    level, came_by = numpy.full(len(heads), -1), numpy.full(len(heads), "", dtype=object)
    nodes, height = predicates, 0
    while len(nodes):
        level[nodes], height = min(height, _HIGHEST), height + 1
        nodes = nodes[level[heads[nodes]] < 0]
        came_by[heads[nodes]] = relations[nodes]
        nodes = heads[nodes]
    tops = numpy.where((level >= 0) | (level[heads] >= 0), words, heads)
    for _ in range(int(lengths.max()).bit_length()):
        tops = tops[tops]
    anchors = numpy.where(level >= 0, words, heads[tops])
    own_predicate = predicates.repeat(lengths)
    phrase = numpy.where(level >= 0, "^", relations[tops]) + _DIGITS[1 + numpy.sign(tops - own_predicate)]
    height_of = _DIGITS[1 + level[anchors]]
    is_first, is_last = tops != numpy.roll(tops, 1), tops != numpy.roll(tops, -1)
    is_first[lengths.cumsum() - lengths] = is_last[lengths.cumsum() - 1] = True
    place = _DIGITS[is_first + 2 * is_last + 4 * (tops == words)]
    return tops, [
        "phrase=" + height_of + phrase,
        "path=" + height_of + came_by[anchors] + "|" + phrase,
        "place=" + height_of + place,
        "word=" + _DIGITS[(tops == words) + 2 * (tops == heads)] + relations,
        "predicate=" + relations[own_predicate],
    ]
