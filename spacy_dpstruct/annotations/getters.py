"""The confidence getters on tokens and spans."""

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy
from spacy.tokens import Span, Token

from ..multiwords import is_word
from .confidences import rows_at
from .targets.tokens import SentenceStarts


def _probability(row: numpy.void, column: str = "confidence") -> float | None:
    value = float(row[column])
    return None if math.isnan(value) else value


def _end(token: Token) -> int:
    return token.idx + len(token)


def _span_confidence(span: Span) -> float | None:
    words = [token for token in (span if len(span) < 5 else (*span[:2], *span[-2:])) if is_word(token)]
    for row in rows_at(span.doc, ("ents", "spans"), words[0].idx) if words else ():
        if row["end"] == _end(words[-1]) and row["label"] == span.label:
            return _probability(row)
    return None


def _label_of(token: Token, layer: str) -> int:
    if layer == "sents":
        return int(SentenceStarts.START if token.is_sent_start else SentenceStarts.INSIDE)
    return token.morph.key if layer == "morph" else getattr(token, layer)  # type: ignore[attr-defined]


def _tag_confidence(layer: str, token: Token) -> float | None:
    for row in rows_at(token.doc, (layer,), token.idx):
        if row["end"] == _end(token) and row["label"] == _label_of(token, layer):
            return _probability(row)
    return None


def _word_confidence(token: Token) -> float | None:
    rows = (row for row in rows_at(token.doc, ("words",), token.idx) if row["end"] == _end(token))
    return next((_probability(row, "unlabelled_confidence") for row in rows), None)


def _arc_confidence(column: str, token: Token) -> float | None:
    for row in rows_at(token.doc, ("heads",), token.idx):
        if row["end"] == _end(token.head) and (
            column == "unlabelled_confidence" or row["label"] == token.dep
        ):
            return _probability(row, column)
    return None


_GETTERS: list[tuple[Any, str, Callable[..., float | None]]] = [
    (Span, "confidence", _span_confidence),
    (Token, "tag_confidence", functools.partial(_tag_confidence, "tag")),
    (Token, "pos_confidence", functools.partial(_tag_confidence, "pos")),
    (Token, "morph_confidence", functools.partial(_tag_confidence, "morph")),
    (Token, "sent_start_confidence", functools.partial(_tag_confidence, "sents")),
    (Token, "word_confidence", _word_confidence),
    (Token, "head_confidence", functools.partial(_arc_confidence, "unlabelled_confidence")),
    (Token, "dep_confidence", functools.partial(_arc_confidence, "confidence")),
]


def _refuse(name: str, owner: Span | Token, value: Any) -> None:
    raise AttributeError(
        f"._.{name} is the probability that a model gave, and cannot be set. "
        "Keep values of your own in an extension with another name."
    )


def register_confidences() -> None:
    for owner, name, getter in _GETTERS:
        if not owner.has_extension(name):
            owner.set_extension(name, getter=getter, setter=functools.partial(_refuse, name))
            continue
        existing = owner.get_extension(name)[2]
        if getattr(getattr(existing, "func", existing), "__module__", None) != __name__:
            warnings.warn(
                f"{owner.__name__}._.{name} is taken by other code, so it gives no confidence.", stacklevel=2
            )
