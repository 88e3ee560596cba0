"""What can be said of each token, as text: its spelling, and the annotations that it already has."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy
from numpy.typing import NDArray
from spacy.attrs import HEAD, ORTH
from spacy.lang.lex_attrs import word_shape
from spacy.tokens import Doc

from ...multiwords import form_keys
from ..rows import Ints

Texts = NDArray[numpy.object_]

_DIGIT = re.compile(r"\d")
_REPEATS = re.compile(r"(.)\1+")


def _lower(word: str) -> str:
    return _DIGIT.sub("0", word[:40]).lower()


def _case(word: str) -> str:
    if word.isupper() or word.istitle():
        return "upper" if word.isupper() else "title"
    return "lower" if word == word.lower() else "mixed"


def _affix(part: slice) -> Callable[[str], str]:
    return lambda word: word[part].lower()


# Saved models hold these values.
SPELLINGS: dict[str, Callable[[str], str]] = {
    "word": str,
    "lower": _lower,
    "shape": lambda word: word_shape(word[:40]),
    "short_shape": lambda word: _REPEATS.sub(r"\1", word_shape(word[:40])),
    "case": _case,
    "hyphen": lambda word: str("-" in word),
    **{f"prefix{size}": _affix(slice(size)) for size in range(1, 5)},
    **{f"suffix{size}": _affix(slice(-size, None)) for size in range(1, 5)},
}
ANNOTATIONS = ("tag", "pos", "morph", "lemma", "dep", "ents")


def is_column(name: str) -> bool:
    return name in SPELLINGS or name in ANNOTATIONS or name.startswith("spans:")


def word_types(docs: Sequence[Doc], attr: Any = ORTH) -> tuple[list[str], Ints]:
    """Return the tokens' distinct forms, or values of another attribute, and each token's index into them."""
    keys: Any = [form_keys(doc) if attr == ORTH else doc.to_array(attr) for doc in docs]
    strings = docs[0].vocab.strings
    if len(docs) == 1 and len(docs[0]) < 64:  # too few repeats to pay for finding them
        return [strings[key] for key in keys[0].tolist()], numpy.arange(len(docs[0]))
    distinct, tokens = numpy.unique(numpy.concatenate(keys), return_inverse=True)
    return [strings[key] for key in distinct.tolist()], tokens


class Columns:
    """Each column has a value for every token of a batch, and is worked out when it is first asked for."""

    def __init__(self, docs: Sequence[Doc]) -> None:
        self.docs = docs
        self._values: dict[str, Texts] = {}

    def __getitem__(self, name: str) -> Texts:
        if name not in self._values:
            self._values[name] = self._read(name)
        return self._values[name]

    @functools.cached_property
    def _types(self) -> tuple[list[str], Ints]:
        return word_types(self.docs)

    def _read(self, name: str) -> Texts:
        if name in SPELLINGS:
            types, tokens = self._types
            return numpy.array(list(map(SPELLINGS[name], types)), dtype=object)[tokens]
        if name == "arc":  # [tokens, 2]: the number of each token, and of its head
            heads: Any = numpy.concatenate([doc.to_array(HEAD) for doc in self.docs]).view(numpy.int64)
            return numpy.arange(len(heads))[:, None] + heads[:, None] * [0, 1]
        if name.endswith("?"):  # an annotation that the Docs may lack
            types, tokens = word_types(self.docs, name[:-1].upper())
            return numpy.array(types, dtype=object)[tokens]
        if name == "token":
            return numpy.fromiter((token for doc in self.docs for token in doc), dtype=object)
        if name == "ents" or name.startswith("spans:"):
            values = numpy.concatenate([_span_tags(doc, name) for doc in self.docs])
        else:
            values = self[f"{name}?"]
        if not any(values) and any(not token.is_space for doc in self.docs for token in doc):
            raise ValueError(
                f"A model reads the feature {name!r}, which these Docs lack. Run the component that sets it "
                "first (in training, list it in annotating_components), or list it in the reader's `given`."
            )
        return values


def _span_tags(doc: Doc, name: str) -> Texts:
    if name == "ents":
        spans: Any = doc.ents if doc.has_annotation("ENT_IOB") else None
    else:
        spans = doc.spans.get(name.removeprefix("spans:"))
    tags = numpy.full(len(doc), "" if spans is None else "O", dtype=object)
    for span in spans or ():
        mark_span(tags, span.start, span.end, span.label_)
    return tags


def mark_span(tags: Texts, start: int, end: int, label: str) -> None:
    if end - start == 1:
        tags[start] = f"U-{label}"
    elif end > start:
        tags[start], tags[start + 1 : end - 1], tags[end - 1] = f"B-{label}", f"I-{label}", f"L-{label}"
