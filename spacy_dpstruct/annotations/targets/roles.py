"""Semantic roles. A predicate is a part too, with the label V."""

import itertools
import math

import numpy
from spacy.strings import get_string_id
from spacy.tokens import Span
from spacy.vocab import Vocab

from ... import roles
from ...models.rows import Bools
from ..constraints import Constraints
from ..parts import PART, Parts, make_parts
from ..words import Words
from .base import Target, span_weights

PREDICATE = numpy.uint64(get_string_id(roles.PREDICATE))
_WRITTEN = ["predicate", "label", "confidence", "preset"]


def by_frame(parts: Parts) -> Parts:
    """Frame after frame, each with its predicate first."""
    return parts[numpy.lexsort((parts["first"], parts["label"] != PREDICATE, parts["predicate"]))]


class Roles(Target):
    """The arguments of each predicate, in a span group for each."""

    name = layer = "roles"
    assigns = ("doc.spans",)
    score_weights = span_weights("roles")
    description = "semantic roles"
    spans = has_predicates = True
    author = ""

    def read(self, words: Words) -> Constraints:
        """A part is `preset` unless `author` predicted it."""
        rows, complete, seen = [], [], set()
        before = words.before.tolist()
        for doc, token in zip(words.docs, words.token_offsets.tolist(), strict=False):
            frames = roles.stored_frames(doc)
            complete.append(bool(frames) or roles.PREDICATES_KEY in doc.spans)
            for spans, scores, author in frames:
                anchor = before[token + spans[0].start]
                if anchor in seen or anchor == before[token + spans[0].end]:
                    continue
                seen.add(anchor)
                for span, score in zip(spans, scores, strict=True):
                    edges = before[token + span.start], before[token + span.end]
                    confidence = math.nan if score is None else score
                    preset = not author or author != self.author
                    rows.append((*edges, span.label, 0, anchor, confidence, confidence, preset))
        parts = numpy.array(rows, dtype=PART) if rows else make_parts()
        filled = by_frame(parts[parts["second"] > parts["first"]])
        return Constraints(filled, numpy.repeat(complete, numpy.diff(words.offsets)))

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        starts, ends = words.tokens[parts["first"]], words.tokens[parts["second"] - 1] + 1
        rows = list(zip(starts.tolist(), ends.tolist(), parts[_WRITTEN].tolist(), strict=True))
        for doc, token, own in words.by_doc(parts["predicate"], rows):
            frames = []
            for _, frame in itertools.groupby(own, key=lambda row: row[2][0]):
                spans, scores, is_given = [], [], False
                for start, end, (_, label, confidence, preset) in frame:
                    spans.append(Span(doc, start - token, end - token, label))
                    scores.append(None if math.isnan(confidence) else confidence)
                    is_given |= preset and len(spans) > 1
                # A frame with a preset stays a preset, so that annotating again does not lose it.
                frames.append(roles.StoredFrame(spans, scores, "" if is_given else self.author))
            roles.store_frames(doc, frames)

    def checked_label(self, vocab: Vocab, label: str) -> str:
        if label == roles.PREDICATE:
            raise ValueError(f"{label} marks the predicate, and is no role.")
        return label
