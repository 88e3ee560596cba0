"""The spelling and layout features of tokens."""

import functools
import itertools
import re
from collections.abc import Sequence

import numpy
from numpy.typing import NDArray
from spacy.lang.lex_attrs import word_shape
from spacy.tokens import Doc

_DIGIT = re.compile(r"\d")
PER_WORD = 10
BREAKS = ("b0", "b1", "b2")


@functools.lru_cache(maxsize=2**16)
def spelling(word: str) -> tuple[str, ...]:
    """PER_WORD features, each led by a letter for its kind. Saved models hold these strings."""
    cased = _DIGIT.sub("0", word[:40])
    lower = cased.lower()
    return (
        "w" + lower,
        "h" + word_shape(word[:40]),
        "c" + cased[:1],
        "p" + lower[:2],
        "q" + lower[:3],
        "r" + lower[:5],
        "s" + lower[-1:],
        "t" + lower[-2:],
        "u" + lower[-3:],
        "v" + lower[-4:],
    )


def breaks_before(docs: Sequence[Doc], tokens: NDArray[numpy.uint64]) -> NDArray[numpy.int64]:
    """For each token, an index into BREAKS: it follows no line break, one, or a blank line.

    docs: none is empty; tokens: [tokens, 2], their ORTH and IS_SPACE.
    """
    before = numpy.zeros(len(tokens), dtype=numpy.int64)
    spaces = numpy.flatnonzero(tokens[:-1, 1])
    if len(spaces):
        strings = docs[0].vocab.strings
        before[spaces + 1] = [min(strings[key].count("\n"), 2) for key in tokens[spaces, 0].tolist()]
        before[list(itertools.accumulate(map(len, docs[:-1])))] = 0
    return before
