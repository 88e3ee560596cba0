"""How the multiword tokens of Universal Dependencies, such as French "du" for "de le", lie on a Doc.

Each word is a Token, and the words share out the token's characters, so that `doc.text` stays as it was
written. Where a word's form is not its characters, `norm_` has the form. A token with more words than
characters, such as Portuguese "à", gives its last word the whitespace that follows it.
"""

import bisect
from collections.abc import Iterable, Sequence
from typing import Any

import numpy
from numpy.typing import NDArray
from spacy.attrs import IS_SPACE, NORM, ORTH
from spacy.tokens import Doc, Token

# In `doc.user_data`: the tokens' first and last offsets, in order. The key has the form of a token
# extension's, whose offset spaCy shifts when it joins or cuts Docs. The tokens' offsets count from it.
_KEY = "dpstruct_multiwords_v1"
_OFFSET = "<i4"


def mark_multiwords(doc: Doc, multiwords: Iterable[tuple[int, Sequence[str]]]) -> None:
    """Record all the Doc's multiword tokens, each as its first Token and the forms of its words."""
    offsets = []
    for start, forms in multiwords:
        words = [doc[index] for index in range(start, start + len(forms))]
        for word, form in zip(words, forms, strict=True):
            word.norm_ = form.lower() if word.text == form else form
        offsets += [words[0].idx, words[-1].idx + len(words[-1])]
    for key in _keys(doc):
        del doc.user_data[key]
    if offsets:
        doc.user_data["._.", _KEY, 0, None] = numpy.array(offsets, dtype=_OFFSET).tobytes()  # type: ignore[index]


def _keys(doc: Doc) -> list[Any]:
    return [key for key in doc.user_data if isinstance(key, tuple) and key[1:2] == (_KEY,)]


def multiword_ranges(doc: Doc) -> list[tuple[int, int]]:
    """Return the first Token of each multiword token, and the one after its last, in order."""
    ranges = set()
    for key in _keys(doc) if len(doc) else ():
        offsets, shift = numpy.frombuffer(doc.user_data[key], dtype=_OFFSET).reshape(-1, 2), key[2]
        # A Doc that was cut from another has that one's whole record.
        first, last = (bisect.bisect_left(offsets[:, 0], edge - shift) for edge in (0, doc[-1].idx))
        for start, end in (offsets[first:last] + shift).tolist():
            # After `retokenize`, the characters may be one Token, or part of one.
            span = doc.char_span(start, end)
            if span is not None and len(span) > 1 and end - start == sum(map(len, span)):
                ranges.add((span.start, span.end))
    return sorted(ranges)


def form_of(word: Token) -> str:
    """Return the form of a word of a multiword token."""
    return word.text if word.norm_ == word.text.lower() else word.norm_


def form_keys(doc: Doc) -> NDArray[numpy.uint64]:
    """Return the string key of what the models read for each Token: its form, which is mostly its text."""
    keys: Any = doc.to_array(ORTH)
    if doc.user_data:
        for start, end in multiword_ranges(doc):
            keys[start:end] = [doc.vocab.strings[form_of(word)] for word in doc[start:end]]
    return keys


def is_word(token: Token) -> bool:
    """Tell whether a Token is a word: it is not whitespace, or it stands for a word that has no character."""
    # Not `is_space`: a bare Vocab, as often used to read a DocBin, never sets that flag.
    return not token.text.isspace() or bool(token.norm_.strip())


def word_mask(doc: Doc) -> NDArray[numpy.bool_]:
    """Return `is_word` for all Tokens at once."""
    are_words = numpy.asarray(doc.to_array(IS_SPACE)) == 0
    if not are_words.all():
        texts, norms = doc.to_array([ORTH, NORM]).T
        for index in numpy.flatnonzero(~are_words & (texts != norms)).tolist():
            are_words[index] = is_word(doc[index])
    return are_words


def copy_multiwords(source: Doc, target: Doc) -> None:
    """Mark the multiword tokens of `source` on a Doc with the same words and other whitespace."""
    if ranges := multiword_ranges(source):
        numbers = numpy.cumsum(word_mask(source)) - 1
        # In `target`, a word without a character looks like whitespace until it is marked.
        places = iter(token.i for token in target if not token.text.isspace())
        starts = [-1 if word.text.isspace() else next(places) for word in source if is_word(word)]
        mark_multiwords(
            target, [(starts[numbers[start]], list(map(form_of, source[start:end]))) for start, end in ranges]
        )


def share_characters(token: str, forms: Sequence[str]) -> list[str] | None:
    """Return each word's share of a token's characters, or None if the token has too few.

    Later words take the ending that they share with the token, and each word gets at least one character.
    """
    if len(token) < len(forms):
        return None
    shares, end = [], len(token)
    for earlier, form in reversed(list(enumerate(forms))[1:]):
        shared = common_length(token[:end][::-1].lower(), form[::-1].lower())
        start = max(earlier, end - max(1, shared))
        shares.append(token[start:end])
        end = start
    return [token[:end], *reversed(shares)]


def common_length(first: str, second: str) -> int:
    """Return the length of the beginning that two strings share."""
    differences = (at for at, (own, other) in enumerate(zip(first, second, strict=False)) if own != other)
    return next(differences, min(len(first), len(second)))
