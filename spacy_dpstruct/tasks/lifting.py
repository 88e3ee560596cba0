"""Making known arcs projective."""

import numpy

from .._compat import projectivize
from ..annotations.parts import Known, Note
from ..models.rows import Bools, Ints
from .chunks import Pieces


def lift_crossing_arcs(known: Known, pieces: Pieces) -> Bools:
    """Move each crossing arc up to its head's head, until none crosses. Labels stay as they are.

    Where the heads above it are unknown, a crossing arc becomes unknown too. Returns which of the arcs
    that `known` had were lifted.
    """
    parts = known.parts.copy()
    heads = numpy.full(len(known.complete), -1)
    heads[parts["first"]] = parts["second"] - pieces.starts[pieces.of_word[parts["first"]]]
    before = heads.copy()
    for piece in numpy.unique(pieces.of_word[parts["first"]]).tolist():
        own = heads[pieces.starts[piece] : pieces.ends[piece]]
        listed = [None if head < 0 else head for head in own.tolist()]
        own[:] = [-1 if head is None else head for head in projectivize(listed)]
        if None in listed:
            own[_crossing(own)] = -1
    known.notes[Note.LIFTED] += int((heads != before).sum())
    parts["second"] += (heads - before)[parts["first"]]
    known.parts = parts[heads[parts["first"]] >= 0]
    return ((heads != before) & (heads >= 0))[parts["first"]]


def _crossing(heads: Ints) -> Bools:
    words = numpy.arange(len(heads))
    is_root = heads == words
    heads = numpy.where(heads < 0, words, numpy.where(is_root, -1, heads))
    left, right = numpy.minimum(words, heads), numpy.maximum(words, heads)
    crosses = (left[:, None] < left) & (left < right[:, None]) & (right[:, None] < right)
    return (crosses.any(0) | crosses.any(1)) & ~is_root
