"""Semantic roles: a chain over the sentence for each predicate."""

import numpy

from .. import roles
from ..annotations.constraints import Constraints, Note
from ..annotations.parts import Parts
from ..annotations.sentences import fill_starts, read_starts
from ..annotations.words import Words
from ..models.rows import Bools, Ints, offsets_of, ranges
from .chain import ChainTask

REACH = 250  # the most words that are read on either side of a predicate


class RoleTask(ChainTask):
    """The BILUO tags of one predicate's arguments. Its words are `Frames`."""

    def labels_in(self, gold: Constraints) -> set[str]:
        return super().labels_in(gold) - {roles.PREDICATE}

    def cells(self, length: int) -> int:
        return length * max(self.outputs, 128)  # the scorer's states outweigh a few tags

    def sentence_starts(self, words: Words, constraints: Constraints) -> Bools:
        parts, predicates = constraints.parts, constraints.parts["predicate"]
        reach = numpy.minimum(parts["first"], predicates), numpy.maximum(parts["second"], predicates + 1)
        return fill_starts(words, read_starts(words), reach)


class Frames(Words):
    """Words that hold a copy of its sentence for each predicate, end to end.

    `predicates` are in order, over the words of `real`.
    """

    def __init__(self, real: Words, sentence_starts: Bools, predicates: Parts) -> None:
        self.real, self.predicates, self.docs = real, predicates, real.docs
        firsts, seconds = predicates["first"], predicates["second"]
        edges = numpy.append(numpy.flatnonzero(sentence_starts), len(real))
        self.starts = numpy.maximum(edges[edges.searchsorted(firsts, "right") - 1], firsts - REACH)
        self.ends = numpy.minimum(edges[edges.searchsorted(seconds)], seconds + REACH)
        self.copies = offsets_of(self.ends - self.starts)
        self.source: Ints = ranges(self.starts, self.ends - self.starts)
        self.tokens, self.has_spaces = real.tokens[self.source], True
        self.shifts = self.copies[:-1] - self.starts

    def quote(self, start: int, end: int) -> str:
        return self.real.quote(self.source[start], self.source[end - 1] + 1)

    def frame_starts(self) -> Bools:
        starts = numpy.zeros(len(self), dtype=bool)
        starts[self.copies[:-1]] = True
        return starts

    def copied(self, known: Constraints) -> Constraints:
        """What is known of the arguments of these predicates, over the copies."""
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
        """Parts over the copies as parts over the real words."""
        frame = self.copies.searchsorted(parts["first"], "right") - 1
        parts["first"] -= self.shifts[frame]
        parts["second"] -= self.shifts[frame]
        parts["predicate"] = self.predicates["first"][frame]
        return parts
