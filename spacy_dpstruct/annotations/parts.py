"""One form for every annotation: labelled parts over words."""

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
        ("row", numpy.int64),  # in a `SentenceBatch`, where `first` and `second` count from the row's start
        ("predicate", numpy.int64),  # of a semantic role: the predicate's first word
        ("confidence", numpy.float32),  # the part's marginal, with its label
        ("unlabelled_confidence", numpy.float32),
        ("preset", numpy.bool_),  # it was on the Doc already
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


def joined(groups: list[Parts]) -> Parts:
    return groups[0] if len(groups) == 1 else numpy.concatenate([_NO_PARTS, *groups], dtype=PART)


def in_order(parts: Parts) -> Parts:
    """Left to right and outermost first; parts over the same words keep their order."""
    return parts.take(numpy.lexsort((-parts["second"], parts["first"])))  # which is quicker than indexing


def covered(starts: Ints, ends: Ints) -> Ints:
    return ranges(starts, ends - starts)


def count_within(flags: Bools, starts: Ints, ends: Ints) -> Ints:
    """How many flags are set in each range."""
    totals = offsets_of(flags)
    return totals[ends] - totals[starts]
