"""The spelling features of tokens."""

import re

from spacy.lang.lex_attrs import word_shape

_DIGIT = re.compile(r"\d")
PER_WORD = 10
LONGEST = 40  # characters of a word that its features read


def spelling(word: str) -> tuple[str, ...]:
    """PER_WORD features, each led by a letter for its kind. Saved models hold these strings."""
    cased = _DIGIT.sub("0", word[:LONGEST])
    lower = cased.lower()
    return (
        "w" + lower,
        "h" + word_shape(word[:LONGEST]),
        "c" + cased[:1],
        "p" + lower[:2],
        "q" + lower[:3],
        "r" + lower[:5],
        "s" + lower[-1:],
        "t" + lower[-2:],
        "u" + lower[-3:],
        "v" + lower[-4:],
    )
