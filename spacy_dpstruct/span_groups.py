"""Span groups that keep their characters when a Doc's tokens are merged or split.

`Doc.retokenize` leaves a plain `SpanGroup` pointing at the old token numbers, and offers no hook.
"""

import functools
import weakref
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any, Self

from spacy.attrs import IDX
from spacy.tokens import Doc, Span, SpanGroup

from ._compat import span_characters

TREE_KEY = "constituents"
INCORRECT_KEY = "incorrect_spans"
TOKEN_OFFSETS = "token_offsets"  # in the attrs of a group of brackets: the tokens for which it was checked
_PLAIN: Any = SpanGroup


class FollowingGroup(SpanGroup):
    """A span group that fits itself to the Doc's tokens whenever it is read, copied or saved.

    It is saved as a plain group, and so it is one again once it has been loaded.
    """

    def __init__(self, doc: Doc, *, name: str, spans: Sequence[Span], attrs: dict[str, Any]) -> None:
        super().__init__(doc, name=name, spans=spans, attrs=attrs)
        self._doc = weakref.ref(doc)  # a group's length and attrs can be read after its Doc has gone
        self._remember(doc, spans)

    def _remember(self, doc: Doc, spans: Sequence[Span]) -> None:
        """Note where the tokens under the spans start, and the token after them."""
        first = min(map(attrgetter("start"), spans), default=0)
        self._extent = slice(first, max(map(attrgetter("end"), spans), default=0) + 1)
        self._length, self._offsets = len(doc), self._token_offsets(doc)
        self._parents: list[int] = []

    def parents(self) -> list[int]:
        """For brackets in preorder, return the index of the bracket above each, or -1."""
        if len(self) != len(self._parents):
            ends = [span.end for span in self]
            parents: list[int] = []
            for index, end in enumerate(ends):
                parent = index - 1
                while parent >= 0 and ends[parent] < end:
                    parent = parents[parent]
                parents.append(parent)
            self._parents = parents
        return self._parents

    def _token_offsets(self, doc: Doc) -> bytes:
        if 100 * (self._extent.stop - self._extent.start) > len(
            doc
        ):  # a Doc is read that much faster than a Span
            return doc.to_array(IDX)[self._extent].tobytes()
        return doc[self._extent].to_array([IDX]).tobytes()  # type: ignore[attr-defined]

    def _follow(self, *, thorough: bool = False) -> None:
        """Fit the spans if the Doc's length has changed, or with `thorough` if any token has moved."""
        if (doc := self._doc()) is None:
            return
        if len(doc) != self._length or (thorough and self._token_offsets(doc) != self._offsets):
            spans, attrs = _fit(self, _PLAIN.attrs.__get__(self), doc)
            # Loading is the only safe way to shorten a group: its __delitem__ corrupts memory.
            self.from_bytes(SpanGroup(doc, name=self.name, spans=spans, attrs=attrs).to_bytes())
            self._remember(doc, spans)

    @property
    def attrs(self) -> dict[str, Any]:
        self._follow()
        return _PLAIN.attrs.__get__(self)

    @attrs.setter
    def attrs(self, value: dict[str, Any]) -> None:
        _PLAIN.attrs.__set__(self, value)

    def __len__(self) -> int:
        self._follow()
        return super().__len__()

    def __getitem__(self, i: int) -> Span:
        self._follow()
        if _has_its_characters(span := super().__getitem__(i)):
            return span
        self._follow(thorough=True)
        return super().__getitem__(i)

    def __setitem__(self, i: int, span: Span) -> None:
        self._parents = []
        _PLAIN.__setitem__(self, i, span)

    def __iter__(self) -> Iterator[Span]:
        self._follow(thorough=True)
        return map(functools.partial(_PLAIN.__getitem__, self), range(len(self)))

    def to_bytes(self) -> bytes:
        self._follow(thorough=True)
        return super().to_bytes()

    def copy(self, doc: Doc | None = None) -> Self:
        plain = super().copy(doc)
        return type(self)(plain.doc, name=plain.name, spans=list(plain), attrs=plain.attrs)


def fitted(group: SpanGroup, doc: Doc) -> FollowingGroup:
    """Return a group over the same characters in the tokens of `doc`, which has the same text."""
    spans, attrs = _fit(group, group.attrs, doc)
    return FollowingGroup(doc, name=group.name, spans=spans, attrs=attrs)


def current_group(doc: Doc, key: str) -> SpanGroup:
    """Return `doc.spans[key]`, after fitting it to the tokens if it is a plain group that has gone stale."""
    if not is_current(doc.spans[key]):
        doc.spans[key] = fitted(doc.spans[key], doc)
    return doc.spans[key]


def is_current(group: SpanGroup) -> bool:
    """Tell whether a group's spans still cover the characters that they were made over."""
    try:
        return isinstance(group, FollowingGroup) or all(map(_has_its_characters, group))
    except IndexError:  # a span reaches past the Doc's end
        return False


def is_tree(group: SpanGroup) -> bool:
    """Tell whether the group was stored or read as trees."""
    return TOKEN_OFFSETS in group.attrs


def _has_its_characters(span: Span) -> bool:
    if span.start == span.end:
        return True
    first, last = span.doc[span.start], span.doc[span.end - 1]
    return span.start_char == first.idx and span.end_char == last.idx + len(last)


def _fit(group: SpanGroup, attrs: dict[str, Any], doc: Doc) -> tuple[list[Span], dict[str, Any]]:
    """Return the group's spans and attrs. A span with an edge inside a token grows, and a bracket goes."""
    mode = "strict" if group.name == TREE_KEY or TOKEN_OFFSETS in attrs else "expand"
    spans = [
        doc.char_span(start, end, label, kb_id, alignment_mode=mode, span_id=span_id)
        for span_id, kb_id, label, start, end in span_characters(group)
    ]
    kept = [index for index, span in enumerate(spans) if span is not None]
    if len(scores := attrs.get("scores", ())) == len(spans) > len(kept):
        attrs = attrs | {"scores": [scores[index] for index in kept]}
    return [span for span in spans if span is not None], attrs
