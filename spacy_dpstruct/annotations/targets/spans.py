"""Labelled spans: a Doc's entities, or one of its span groups."""

from collections import Counter
from typing import Any

import numpy
from spacy.attrs import ENT_ID, ENT_IOB, ENT_KB_ID, ENT_TYPE
from spacy.tokens import Doc, Span

from ...models.rows import Bools, Ints
from ...span_groups import FollowingGroup, current_group
from ...trees.storage import incomplete_key
from ..constraints import Constraints, Note
from ..parts import Parts, covered, in_order, make_parts
from ..words import Words
from .base import Target, span_weights

_MISSING, _INSIDE, _OUTSIDE, _BEGIN = range(4)


def _over_words(words: Words, spans: Parts, notes: Counter[Note]) -> Parts:
    """Turn spans over tokens into spans over words, trimming whitespace from their edges."""
    spans = spans[spans["second"] > spans["first"]]
    if trimmed := numpy.count_nonzero(~(words.is_word[spans["first"]] & words.is_word[spans["second"] - 1])):
        notes[Note.TRIMMED] += int(trimmed)
    spans["first"], spans["second"] = words.before[spans["first"]], words.before[spans["second"]]
    return in_order(spans[spans["second"] > spans["first"]])


def read_group(words: Words, key: str, notes: Counter[Note]) -> Parts:
    """Return the spans of the Docs' group `key` as parts, in order."""
    rows = [
        (token + span.start, token + span.end, span.label)
        for doc, token in zip(words.docs, words.token_offsets.tolist(), strict=False)
        if key in doc.spans
        for span in current_group(doc, key)
    ]
    return _over_words(words, make_parts(*zip(*rows, strict=True)), notes) if rows else make_parts()


class Entities(Target):
    """`doc.ents`."""

    name = layer = "ents"
    assigns = ("doc.ents", "token.ent_iob", "token.ent_type")
    score_weights = span_weights("ents")
    description = "entities"
    spans = True

    def is_on(self, doc: Doc) -> bool:
        return bool(numpy.count_nonzero(doc.to_array(ENT_IOB)))

    def read(self, words: Words) -> Constraints:
        iob, types = words.of_tokens([ENT_IOB, ENT_TYPE]).T
        starts = numpy.flatnonzero((iob == _BEGIN) & (types != 0))
        stops = iob != _INSIDE
        stops[words.token_offsets[words.token_offsets < len(stops)]] = True
        ends = numpy.append(numpy.flatnonzero(stops), len(iob))
        spans = make_parts(starts, ends[numpy.searchsorted(ends, starts, side="right")], types[starts])
        notes: Counter[Note] = Counter()
        return Constraints(_over_words(words, spans, notes), iob[words.tokens] != _MISSING, notes=notes)

    def presets(self, words: Words) -> Constraints:
        # Only a blocked token is known to be outside: an entity ruler writes O on all that it does not match.
        known = self.read(words)
        iob, types = words.of_words([ENT_IOB, ENT_TYPE]).T
        known.complete = (iob == _BEGIN) & (types == 0)
        return known

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        attrs = [ENT_IOB, ENT_TYPE, ENT_KB_ID, ENT_ID]
        values = numpy.zeros((len(words.is_word), len(attrs)), dtype=numpy.uint64)
        values[:, 0] = _OUTSIDE
        new = parts[~parts["preset"]]
        starts, ends = words.tokens[new["first"]], words.tokens[new["second"] - 1] + 1
        inside = covered(starts, ends)
        if not overwrite and any(map(self.is_on, words.docs)):
            # Preset entities are copied token by token, with their ids and any whitespace at their edges.
            old = words.of_tokens(attrs)
            run = numpy.cumsum(old[:, 0] != _INSIDE)
            kept = numpy.isin(run, run[words.tokens[parts["first"][parts["preset"]]]])
            kept |= (old[:, 0] == _BEGIN) & (old[:, 1] == 0)
            kept[inside] = False
            values[kept] = old[kept]
        values[inside, 0], values[inside, 1] = _INSIDE, numpy.repeat(new["label"], ends - starts)
        values[starts, 0] = _BEGIN
        words.write(attrs, values)


class SpanGroup(Target):
    """Gold is complete where a Doc has the group, except under the spans of the group `KEY_incomplete`."""

    name = "spans"
    assigns: tuple[str, ...] = ("doc.spans",)
    spans = True

    def __init__(self, key: str) -> None:
        self.key = key
        self.score_weights = span_weights(f"spans_{key}")
        self.layer = f"spans:{key}"
        self.description = f"spans in doc.spans[{key!r}]"

    def places(self, parts: Parts) -> Ints:
        """Nested spans may have several labels on the same words."""
        return super().places(parts) ^ parts["label"].view(numpy.int64)

    @property
    def options(self) -> dict[str, Any]:
        return {"target": self.name, "spans_key": self.key}

    def read(self, words: Words) -> Constraints:
        notes: Counter[Note] = Counter()
        complete = numpy.repeat([self.key in doc.spans for doc in words.docs], numpy.diff(words.offsets))
        gaps = read_group(words, incomplete_key(self.key), Counter())
        complete[covered(gaps["first"], gaps["second"])] = False
        return Constraints(read_group(words, self.key, notes), complete, notes=notes)

    def presets(self, words: Words) -> Constraints:
        return Constraints(read_group(words, self.key, Counter()), numpy.zeros(len(words), dtype=bool))

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        starts, ends = words.tokens[parts["first"]], words.tokens[parts["second"] - 1] + 1
        rows = list(zip(starts.tolist(), ends.tolist(), parts["label"].tolist(), strict=True))
        for (doc, token, own), (_, _, own_parts) in zip(
            words.by_doc(parts["first"], rows), words.by_doc(parts["first"], parts), strict=True
        ):
            spans = [Span(doc, start - token, end - token, label) for start, end, label in own]
            if own_parts["preset"].any():
                _restore_presets(doc, self.key, spans, own_parts["preset"].tolist())
            scores = own_parts["confidence"]
            self._store(doc, spans, None if numpy.isnan(scores).any() else scores.tolist())
            doc.spans.pop(incomplete_key(self.key), None)

    def _store(self, doc: Doc, spans: list[Span], scores: list[float] | None) -> None:
        doc.spans[self.key] = FollowingGroup(
            doc, name=self.key, spans=spans, attrs={} if scores is None else {"scores": scores}
        )


def _restore_presets(doc: Doc, key: str, spans: list[Span], preset: list[bool]) -> None:
    """Give preset spans back their ids."""
    originals = {(span.start, span.end, span.label): span for span in doc.spans[key]}
    for index, span in enumerate(spans):
        if preset[index]:
            spans[index] = originals.get((span.start, span.end, span.label), span)
