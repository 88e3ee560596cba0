"""A copy of its sentence for each predicate, so that each predicate's roles are decoded on their own."""

import numpy

from ..annotations.constraints import Constraints, Note
from ..annotations.parts import Parts
from ..models.rows import Bools, Ints, offsets_of, ranges

REACH = 250  # the most words that are read on either side of a predicate


class Frames:
    """The copies lie end to end, and `source` gives the word that each of their positions stands for.

    sentence_starts: a flag for each word. predicates: their spans of words, in order.
    """

    def __init__(self, sentence_starts: Bools, predicates: Parts) -> None:
        self.predicates = predicates
        firsts, seconds = predicates["first"], predicates["second"]
        edges = numpy.append(numpy.flatnonzero(sentence_starts), len(sentence_starts))
        self.starts = numpy.maximum(edges[edges.searchsorted(firsts, "right") - 1], firsts - REACH)
        self.ends = numpy.minimum(edges[edges.searchsorted(seconds)], seconds + REACH)
        self.copies = offsets_of(self.ends - self.starts)
        self.source: Ints = ranges(self.starts, self.ends - self.starts)
        self.starts_predicate = numpy.zeros(len(sentence_starts), dtype=bool)  # for each word
        self.starts_predicate[firsts] = True
        self.shifts = self.copies[:-1] - self.starts

    def frame_starts(self) -> Bools:
        """Tell for each position whether a copy starts there."""
        starts = numpy.zeros(len(self.source), dtype=bool)
        starts[self.copies[:-1]] = True
        return starts

    def copied(self, known: Constraints) -> Constraints:
        """Move what is known of the predicates' arguments from the words to the copies."""
        parts = known.parts[numpy.isin(known.parts["predicate"], self.predicates["first"])]
        frame = self.predicates["first"].searchsorted(parts["predicate"])
        inside = (self.starts[frame] <= parts["first"]) & (parts["second"] <= self.ends[frame])
        parts["first"] = numpy.clip(parts["first"], self.starts[frame], self.ends[frame]) + self.shifts[frame]
        parts["second"] = (
            numpy.clip(parts["second"], self.starts[frame], self.ends[frame]) + self.shifts[frame]
        )
        copied = Constraints(parts, known.complete[self.source], notes=known.notes)
        copied.drop(~inside, Note.CROSSES_SENTENCE)
        return copied

    def restored(self, parts: Parts) -> Parts:
        """Move parts from the copies back to the words, and note each part's predicate."""
        frame = self.copies.searchsorted(parts["first"], "right") - 1
        parts["first"] -= self.shifts[frame]
        parts["second"] -= self.shifts[frame]
        parts["predicate"] = self.predicates["first"][frame]
        return parts
