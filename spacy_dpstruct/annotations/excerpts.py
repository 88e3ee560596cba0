"""Stretches of a Doc as Docs of their own, with the span groups that `Span.as_doc` loses."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from spacy.attrs import IDS, LENGTH, SPACY
from spacy.tokens import Doc, Span, SpanGroup
from spacy.tokens.doc import DOCBIN_ALL_ATTRS  # type: ignore[attr-defined]

from ..roles import AUTHOR, PREDICATE, is_frame_key
from .confidences import consolidate

# The columns that `Span.as_doc` copies. Given them, it does not read the whole Doc for each span.
_ATTRS: Any = [LENGTH, SPACY, *(IDS[name] for name in DOCBIN_ALL_ATTRS)]


def excerpts(doc: Doc, cuts: list[int]) -> Iterator[Doc]:
    """Yield the Docs between consecutive token offsets.

    A span that reaches across a cut is left out, and so is an argument that a cut parts from its predicate.
    """
    array = doc.to_array(_ATTRS)
    everywhere = [key for key in doc.spans if not is_frame_key(key)]
    inside: dict[int, dict[str, list[tuple[int, Span]]]] = defaultdict(
        lambda: {key: [] for key in everywhere}
    )
    for key, group in doc.spans.items():
        is_frame, home = is_frame_key(key), None
        for index, span in enumerate(group):
            number = bisect.bisect_right(cuts, span.start)
            fits = number < len(cuts) and span.end <= cuts[number]
            if is_frame and span.label_ == PREDICATE:
                home = number if fits else None
            if fits and (not is_frame or number == home):
                inside[number].setdefault(key, []).append((index, span))
    for number, (start, end) in enumerate(itertools.pairwise(cuts), 1):
        piece = doc[start:end].as_doc(copy_user_data=True, array_head=_ATTRS, array=array)  # type: ignore[call-arg]
        for key, own in inside[number].items():
            group = doc.spans[key]
            spans = [
                Span(piece, s.start - start, s.end - start, s.label, kb_id=s.kb_id, span_id=s.id)
                for _, s in own
            ]
            kept = {AUTHOR: group.attrs[AUTHOR]} if AUTHOR in group.attrs else {}
            if len(scores := group.attrs.get("scores", ())) == len(group):
                kept["scores"] = [scores[index] for index, _ in own]
            piece.spans[key] = SpanGroup(piece, name=key, spans=spans, attrs=kept)
        consolidate(piece)
        yield piece


def excerpt(span: Span) -> Doc:
    return next(excerpts(span.doc, [span.start, span.end]))
