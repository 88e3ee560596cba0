"""Semantic roles on a Doc: one span group for each predicate, `roles_0`, `roles_1` and so on.

A group holds its predicate, labelled V, and then the arguments from left to right.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from spacy.tokens import Doc, Span, SpanGroup

from .span_groups import FollowingGroup, current_group

__all__ = ["Argument", "Frame", "frames", "set_frames"]

PREDICATES_KEY = "predicates"
PREDICATE = "V"
_KEY = re.compile(r"roles_\d+")
AUTHOR = "author"


class Argument(NamedTuple):
    label: str
    spans: tuple[Span, ...]  # more than one if it has C- continuations
    confidences: tuple[float | None, ...]  # of each span, given the predicate

    @property
    def text(self) -> str:
        return " ... ".join(span.text for span in self.spans)


class Frame(NamedTuple):
    predicate: Span
    arguments: list[Argument]


class StoredFrame(NamedTuple):
    spans: list[Span]
    scores: Sequence[float | None]
    author: str  # the component that predicted it, if one did


def frames(doc: Doc) -> list[Frame]:
    """Return the Doc's predicates from left to right, each with its arguments."""
    found = []
    for (predicate, *spans), (_, *scores), _ in stored_frames(doc):
        arguments = [
            Argument(label, tuple(spans[i] for i in members), tuple(scores[i] for i in members))
            for label, members in join_continuations(span.label_ for span in spans)
        ]
        found.append(Frame(predicate, arguments))
    return found


def set_frames(doc: Doc, frames: Iterable[Sequence[Span]]) -> None:
    """Replace the Doc's roles and predicates. Each frame is a predicate, and then its labelled arguments."""
    stored = [
        [
            Span(doc, predicate.start, predicate.end, PREDICATE),
            *sorted(arguments, key=lambda span: span.start),
        ]
        for predicate, *arguments in frames
    ]
    store_frames(doc, [StoredFrame(spans, [None], "") for spans in stored])
    predicates = [spans[0] for spans in stored]
    doc.spans[PREDICATES_KEY] = FollowingGroup(doc, name=PREDICATES_KEY, spans=predicates, attrs={})


def is_frame_key(key: str) -> bool:
    return _KEY.fullmatch(key) is not None


def stored_frames(doc: Doc) -> list[StoredFrame]:
    groups = [current_group(doc, key) for key in list(doc.spans) if is_frame_key(key)]
    return sorted(itertools.chain.from_iterable(map(_split, groups)), key=lambda frame: frame.spans[0].start)


def store_frames(doc: Doc, frames: Sequence[StoredFrame]) -> None:
    for key in list(filter(is_frame_key, doc.spans)):
        del doc.spans[key]
    for number, (spans, scores, author) in enumerate(frames):
        attrs: dict[str, Any] = {AUTHOR: author} | ({} if None in scores else {"scores": list(scores)})
        key = f"roles_{number}"
        doc.spans[key] = FollowingGroup(doc, name=key, spans=spans, attrs=attrs)


def _split(group: SpanGroup) -> Iterator[StoredFrame]:
    """Yield a frame for each V in the group. It has several once `Doc.from_docs` has joined groups."""
    spans = list(group)
    if spans and spans[0].label_ != PREDICATE:
        raise ValueError(f"doc.spans[{group.name!r}] must start with its predicate, labelled {PREDICATE}.")
    scores = group.attrs.get("scores", ())
    scores = scores if len(scores) == len(spans) else [None] * len(spans)
    starts = [index for index, span in enumerate(spans) if span.label_ == PREDICATE]
    for start, end in itertools.pairwise([*starts, len(spans)]):
        yield StoredFrame(spans[start:end], scores[start:end], group.attrs.get(AUTHOR, ""))


def join_continuations(labels: Iterable[str]) -> list[tuple[str, list[int]]]:
    """Join spans into arguments, given their labels in order. Return each argument's label and spans.

    As in CoNLL-2005, C-X continues the last X, or is an X itself if there is none; R-X stands alone.
    """
    arguments: list[tuple[str, list[int]]] = []
    latest: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        role = label.removeprefix("C-")
        if role == label or role not in latest:
            latest[role] = []
            arguments.append((role, latest[role]))
        latest[role].append(index)
    return arguments


def register_getter() -> None:
    if not Doc.has_extension("frames"):
        Doc.set_extension("frames", getter=frames)
