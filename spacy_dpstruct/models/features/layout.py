"""The layout features of tokens: what whitespace comes before each. Saved models hold these strings."""

import bisect
import itertools
import re
from collections.abc import Sequence

import numpy
from spacy.attrs import IDX, IS_SPACE, ORTH, SPACY
from spacy.tokens import Doc

from ...multiwords import form_of, multiword_ranges
from ..rows import Ints

BREAKS = ("b0", "b1", "b2")

_NOTHING, _SPACE, _SPACES, _TAB, _BLANK_LINE, _LINE_BREAK = range(6)
_LINE_WIDTHS = (15, 30, 55, 110)
_NEAR_LINES = 2  # on each side, with which a line is compared
_LIKE_WIDTH = 14
GAPS = tuple(f"g{number}" for number in range(_LINE_BREAK + (len(_LINE_WIDTHS) + 1) * 6))
_FIRST_WORD = re.compile(r"\s*(\S*)")


def breaks_before(docs: Sequence[Doc]) -> Ints:
    """Return each token's index into BREAKS: it follows no line break, one, or a blank line."""
    tokens = numpy.concatenate([doc.to_array([ORTH, IS_SPACE]) for doc in docs])
    before = numpy.zeros(len(tokens), dtype=numpy.int64)
    spaces = numpy.flatnonzero(tokens[:-1, 1])
    if len(spaces):
        strings = docs[0].vocab.strings
        before[spaces + 1] = [min(strings[key].count("\n"), 2) for key in tokens[spaces, 0].tolist()]
        before[list(itertools.accumulate(map(len, docs[:-1])))] = 0
    return before


def gaps_before(docs: Sequence[Doc]) -> Ints:
    """Return each token's index into GAPS, which tell apart spaces, tabs, blank lines and line breaks.

    A single line break also says how its line compares with those around it. That is how a reader tells
    wrapped prose, whose lines are full and alike, from a heading, a list or a chat.
    """
    return numpy.concatenate([_gaps(doc) for doc in docs])


def _gaps(doc: Doc) -> Ints:
    tokens = doc.to_array([SPACY, IS_SPACE, IDX]).view(numpy.int64)
    gaps = numpy.full(len(tokens) + 1, _BLANK_LINE)
    gaps[1:] = tokens[:, 0]
    for start, end in multiword_ranges(doc):
        # Words that do not spell their token read as a treebank's Doc has them: apart.
        if any(form_of(word) != word.text for word in doc[start:end]):
            gaps[start + 1 : end] = _SPACE
        if tokens[end - 1, 1]:
            tokens[end - 1, 1], gaps[end] = False, _SPACE
    if not len(spaces := numpy.flatnonzero(tokens[:, 1])):
        return gaps[:-1]
    text = doc.text
    lines = text.split("\n")
    widths = [len(line.rstrip()) for line in lines]
    starts = list(itertools.accumulate((len(line) + 1 for line in lines), initial=0))
    # Each run of whitespace tokens counts as one.
    firsts = spaces[numpy.diff(spaces, prepend=-2) > 1]
    lasts = spaces[numpy.diff(spaces, append=len(tokens) + 1) > 1]
    offsets = numpy.append(tokens[:, 2], len(text))
    for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
        gap = text[offsets[first] : offsets[last + 1]]
        if not first or gap.count("\n") > 1:
            gaps[last + 1] = _BLANK_LINE
        elif "\n" in gap:
            line = bisect.bisect_right(starts, offsets[first]) - 1
            gaps[last + 1] = _line_break(widths, line, _FIRST_WORD.match(lines[line + 1])[1])  # type: ignore[index]
        else:
            # A lone no-break space is a token, but reads as any space.
            gaps[last + 1] = _TAB if "\t" in gap else _SPACES if len(gap) + gaps[first] > 1 else _SPACE
    return gaps[:-1]


def _line_break(widths: list[int], line: int, next_word: str) -> int:
    width = widths[line]
    near = widths[max(0, line - _NEAR_LINES) : line] + widths[line + 1 : line + 1 + _NEAR_LINES]
    is_full = width + 1 + len(next_word) > max(near)
    alike = min(2, sum(other > 0 and abs(other - width) <= _LIKE_WIDTH for other in near))
    return _LINE_BREAK + 6 * bisect.bisect_right(_LINE_WIDTHS, width) + 3 * is_full + alike
