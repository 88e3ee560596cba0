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
    """One argument of a predicate.

    Attributes:
        label: Its role, such as `ARG0`, `ARGM-TMP` or `R-ARG1`.
        spans: Its Span, followed by any `C-` continuations.
        confidences: The probability of each of those Spans given the predicate, or None if it has none.
            `span._.confidence` does not have it, because predicates share Spans.

    Examples:
        >>> import spacy
        >>> from spacy_dpstruct.roles import Argument
        >>> doc = spacy.blank("en")("Prices, she said, will rise")
        >>> Argument("ARG1", (doc[:1], doc[5:]), (None, None)).text
        'Prices ... will rise'
    """

    label: str
    spans: tuple[Span, ...]
    confidences: tuple[float | None, ...]

    @property
    def text(self) -> str:
        """The text of its Spans, joined by ` ... `."""
        return " ... ".join(span.text for span in self.spans)


class Frame(NamedTuple):
    """A predicate with its arguments.

    Attributes:
        predicate: The Span of the verb, noun or adjective.
        arguments: Its arguments, from left to right.

    Examples:
        >>> import spacy
        >>> from spacy.tokens import Span
        >>> from spacy_dpstruct.roles import frames, set_frames
        >>> doc = spacy.blank("en")("Owls left")
        >>> set_frames(doc, [[doc[1:2], Span(doc, 0, 1, "ARG0")]])
        >>> predicate, (argument,) = frames(doc)[0]
        >>> predicate.text, argument.label
        ('left', 'ARG0')
    """

    predicate: Span
    arguments: list[Argument]


class StoredFrame(NamedTuple):
    spans: list[Span]
    scores: Sequence[float | None]
    author: str  # the component that predicted it, if one did


def frames(doc: Doc) -> list[Frame]:
    """Return the Doc's predicates from left to right, each with its arguments.

    `doc._.frames` gives the same, but raises an error on a Doc that no role labeller has read.

    Args:
        doc: A Doc with semantic roles. One that has none gives an empty list.

    Examples:
        >>> import spacy
        >>> from spacy_dpstruct.roles import frames
        >>> nlp = spacy.load("en_dpstruct_sm", config={"nlp.disabled": []})
        >>> (frame,) = frames(nlp("Anna sold two ferries."))
        >>> frame.predicate, [(argument.label, argument.text) for argument in frame.arguments]
        (sold, [('ARG0', 'Anna'), ('ARG1', 'two ferries')])
    """
    found = []
    for (predicate, *spans), (_, *scores), _ in stored_frames(doc):
        arguments = [
            Argument(label, tuple(spans[i] for i in members), tuple(scores[i] for i in members))
            for label, members in join_continuations(span.label_ for span in spans)
        ]
        found.append(Frame(predicate, arguments))
    return found


def set_frames(doc: Doc, frames: Iterable[Sequence[Span]]) -> None:
    """Replace the Doc's roles and predicates, as gold or for a role labeller to complete.

    Args:
        doc: The Doc to change.
        frames: For each predicate, its Span and then the labelled Spans of its arguments.

    Examples:
        >>> import spacy
        >>> from spacy.tokens import Span
        >>> from spacy_dpstruct.roles import set_frames
        >>> doc = spacy.blank("en")("Owls left New York")
        >>> set_frames(doc, [[doc[1:2], Span(doc, 0, 1, "ARG0"), Span(doc, 2, 4, "ARG1")]])
        >>> [span.label_ for span in doc.spans["roles_0"]]
        ['V', 'ARG0', 'ARG1']
    """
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


def _get_frames(doc: Doc) -> list[Frame]:
    found = frames(doc)
    if not found and (PREDICATES_KEY not in doc.spans or len(doc.spans[PREDICATES_KEY])):
        raise ValueError(
            "No component has labelled this Doc's semantic roles. In en_dpstruct_sm they are disabled by "
            'default: call nlp.enable_pipe("predicates") and nlp.enable_pipe("roles") first.'
        )
    return found


def register_getter() -> None:
    if not Doc.has_extension("frames"):
        Doc.set_extension("frames", getter=_get_frames)
