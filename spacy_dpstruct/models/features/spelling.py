"""The spelling and layout features of tokens."""

import functools
import re

import numpy
from numpy.typing import NDArray
from spacy.lang.lex_attrs import word_shape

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


def breaks_before(types: list[str], tokens: NDArray[numpy.intp], starts: list[int]) -> NDArray[numpy.intp]:
    """For each token, an index into BREAKS: it follows no line break, one, or a blank line.

    tokens: each token's index into `types`; starts: the first token of each Doc.
    """
    lines = [min(word.count("\n"), 2) if word.isspace() else 0 for word in types]
    before = numpy.zeros_like(tokens)
    if any(lines):
        before[1:] = numpy.array(lines)[tokens[:-1]]
        before[starts] = 0
    return before
