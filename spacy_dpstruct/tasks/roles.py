"""Semantic roles: a chain over the sentence for each predicate."""

import numpy

from .. import roles
from ..annotations.constraints import Constraints
from ..annotations.sentences import fill_starts
from ..annotations.words import Words
from ..models.rows import Bools
from .chain import ChainTask


class RoleTask(ChainTask):
    """The BILUO tags of one predicate's arguments. Its chunks are the copies of `Frames`."""

    def labels_in(self, gold: Constraints) -> set[str]:
        return super().labels_in(gold) - {roles.PREDICATE}

    def cells(self, length: int) -> int:
        return length * max(self.outputs, 128)  # the scorer's states outweigh a few tags

    def sentence_starts(self, words: Words, constraints: Constraints) -> Bools:
        parts, predicates = constraints.parts, constraints.parts["predicate"]
        reach = numpy.minimum(parts["first"], predicates), numpy.maximum(parts["second"], predicates + 1)
        return fill_starts(words, reach, hard_breaks=self.settings.hard_breaks)
