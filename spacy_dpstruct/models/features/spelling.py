"""The spelling features of tokens."""

import functools
import re

from spacy.lang.lex_attrs import word_shape

_DIGIT = re.compile(r"\d")
PER_WORD = 10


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
