"""One form for every annotation: labelled parts over words."""

import enum
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy
from numpy.typing import NDArray

from ..models.rows import Bools, Ints, offsets_of, ranges

# A span covers the words from `first` up to `second`. An arc leads from the dependent `first` to the head
# `second`, and a root is its own head. A tag has its word in both.
PART = numpy.dtype(
    [
        ("first", numpy.int64),
        ("second", numpy.int64),
        ("label", numpy.uint64),  # a key of the StringStore; 0 when unknown
        ("sentence", numpy.int64),  # in a chart, where `first` and `second` count from the sentence's start
        ("labelled", numpy.float32),  # the part's marginal, with its label
        ("unlabelled", numpy.float32),  # and without
        ("held", numpy.bool_),  # it was on the Doc already
    ],
    align=True,
)
Parts = NDArray[numpy.void]
_NO_PARTS = numpy.zeros(0, dtype=PART)


def make_parts(first: Any = (), second: Any = (), label: Any = 0, **others: Any) -> Parts:
    if not len(first):
        return _NO_PARTS
    parts = numpy.zeros(len(first), dtype=PART)
    parts["first"], parts["second"], parts["label"] = first, second, label
    for name, values in others.items():
        parts[name] = values
    return parts


def in_order(parts: Parts) -> Parts:
    """Left to right and outermost first; parts over the same words keep their order."""
    return parts[numpy.lexsort((-parts["second"], parts["first"]))]


def covered(starts: Ints, ends: Ints) -> Ints:
    return ranges(starts, ends - starts)


def count_within(flags: Bools, starts: Ints, ends: Ints) -> Ints:
    """How many flags are set in each range."""
    totals = offsets_of(flags)
    return totals[ends] - totals[starts]


class Note(enum.Enum):
    """Ways in which gold cannot be learnt just as it stands."""

    TRIMMED = "spans with whitespace at an edge, which is trimmed"
    MISALIGNED = "annotations that do not fit the tokens, which count as unknown"
    CROSSES_SENTENCE = "annotations that reach across a sentence boundary or a cut, which count as unknown"
    NEW_LABEL = "annotations with a label that the component lacks (see add_label), which counts as unknown"
    TOO_WIDE = "spans wider than max_width, which count as unknown"
    OVERLAP = "spans that overlap a longer one, which count as unknown"
    LIFTED = "crossing arcs, which are lifted"
    TOO_LONG = "sentences longer than max_length, which are cut into pieces"
    IMPOSSIBLE = "sentences whose annotations contradict each other, which are skipped"


@dataclass
class Known:
    """What is known about a batch: gold in training, and the Docs' own annotations in prediction."""

    parts: Parts
    complete: Bools  # by word: no part over it is missing from `parts`
    wrong: Parts = field(default_factory=make_parts)
    notes: Counter[Note] = field(default_factory=Counter)

    @classmethod
    def nothing(cls, words: int) -> "Known":
        return cls(make_parts(), numpy.zeros(words, dtype=bool))

    def __bool__(self) -> bool:
        return bool(len(self.parts) or len(self.wrong) or numpy.count_nonzero(self.complete))

    def drop(self, unusable: Bools, note: Note, *, spans: bool = True) -> None:
        """Forget some parts. What lies under a forgotten span is unknown."""
        if unusable.any():
            dropped, self.parts = self.parts[unusable], self.parts[~unusable]
            self.notes[note] += len(dropped)
            if spans:
                self.complete[covered(dropped["first"], dropped["second"])] = False
