"""Texts with spans in characters, as annotation tools keep them, to Docs."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any

from spacy.language import Language
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc, Span

from ..span_groups import INCORRECT_KEY
from ..trees.flat import Bracket, preorder_key
from .sentence import ORIGIN_KEY, SpanLayer
from .source import Source
from .to_docs import set_entities, set_group

TWO_UTF16_UNITS = re.compile("[\U00010000-\U0010ffff]")

_TRIMMED = "with whitespace trimmed from a span's edge"
_SPLIT = "with a token split where a span starts or ends inside it"


@dataclass
class Passage:
    """One text, with all positions in characters."""

    source: Source
    line: int
    text: str
    spans: list[Bracket] = field(default_factory=list)
    incorrect: list[Bracket] = field(default_factory=list)
    unknown: list[tuple[int, int]] = field(default_factory=list)
    is_annotated: bool = True
    lines_are_sentences: bool = False
    origin: dict[str, Any] | None = None
    span_lines: dict[Bracket, int] = field(default_factory=dict)  # where spans have lines of their own
    # A file's own tokens, and the characters at which its sentences start.
    words: list[str] = field(default_factory=list)
    spaces: list[bool] = field(default_factory=list)
    sentence_starts: set[int] = field(default_factory=set)
    identity: Hashable = None  # the same in every annotator's version of one text
    annotator: str | None = None

    def without_gold(self) -> "Passage":
        return replace(self, spans=[], incorrect=[], unknown=[], is_annotated=False)

    def checked_span(self, start: int, end: int, label: str, line: int, advice: str = "") -> Bracket:
        """The span without whitespace at its edges. Raises ValueError if it cannot be meant."""
        if not 0 <= start < end <= len(self.text):
            raise ValueError(
                f"the span {start}:{end} is empty or outside the text's {len(self.text)} characters{advice}"
            )
        covered = self.text[start:end]
        if unicodedata.combining(self.text[end : end + 1] or " ") and covered[-1].isalpha():
            raise ValueError(
                f"the span {start}:{end} ends between {covered[-1]!r} and its accent; "
                "was the text normalised (NFD) after the offsets were counted?"
            )
        if covered.isspace():
            raise ValueError(f"the span {start}:{end} covers only whitespace")
        if covered != covered.strip():
            self.source.note(line, _TRIMMED)
            start += len(covered) - len(covered.lstrip())
        return start, start + len(covered.strip()), label


def to_characters(text: str, doubled: re.Pattern[str]) -> Callable[[int], int]:
    """Converts offsets that count each `doubled` character of the text twice."""
    places = [match.start() + count for count, match in enumerate(doubled.finditer(text))]
    return lambda offset: offset - bisect_left(places, offset)


def passage_docs(nlp: Language, passage: Passage) -> Iterator[Doc]:
    """One Doc, or with sentence boundaries one for each run of `sentences_per_doc` sentences."""
    options = passage.source.options
    spans = sorted(dict.fromkeys(passage.spans), key=preorder_key)
    if options.spans_key is None:
        _refuse_overlaps(passage, spans)
    whole = _tokenize(nlp, passage)
    offsets = [token.idx for token in whole]
    layers = [
        [(bisect_left(offsets, start), bisect_left(offsets, end), label) for start, end, label in layer]
        for layer in (spans, passage.incorrect)
    ]
    layers.append([(bisect_right(offsets, a) - 1, bisect_left(offsets, b), "") for a, b in passage.unknown])
    cuts, docs = [0], [whole]
    if len(whole) and (options.split_sentences or passage.lines_are_sentences or passage.sentence_starts):
        starts = _sentence_starts(whole, layers[0] + layers[1], passage)
        cuts = starts[:: options.sentences_per_doc]
        is_start = set(starts)
        docs = [_excerpt(whole[start:end], is_start) for start, end in pairwise([*cuts, len(whole)])]
    shares = zip(*(_share(layer, cuts, len(whole)) for layer in layers), strict=True)
    for cut, doc, (right, wrong, unknown) in zip(cuts, docs, shares, strict=True):
        layer = SpanLayer(right, [(start, end) for start, end, _ in unknown])
        if passage.is_annotated and options.spans_key is None:
            set_entities(doc, layer)
        elif passage.is_annotated and options.spans_key is not None:
            set_group(doc, options.spans_key, layer)
        if wrong:
            doc.spans[INCORRECT_KEY] = [Span(doc, *span) for span in wrong]
        if passage.origin is not None:
            doc.user_data[ORIGIN_KEY] = (
                _part_origin(passage.origin, offsets[cut]) if len(cuts) > 1 else passage.origin
            )
        yield doc


def _part_origin(origin: dict[str, Any], start: int) -> dict[str, Any]:
    """Only a text's first part keeps the fields that are as long as the whole text."""
    fields = {
        key: value
        for key, value in origin.get("fields", {}).items()
        if not start or key not in ("tokens", "relations")
    }
    return origin | {"fields": fields, "start": start}


def _refuse_overlaps(passage: Passage, spans: Sequence[Bracket]) -> None:
    for first, second in pairwise(spans):
        if second[0] < first[1]:
            texts = " and ".join(repr(passage.text[start:end]) for start, end, _ in (first, second))
            cause = f"{texts} overlap, which entities cannot; --spans-key sc puts them in a span group"
            raise passage.source.error(passage.span_lines.get(second, passage.line), cause)


def _tokenize(nlp: Language, passage: Passage) -> Doc:
    """The text's tokens, split wherever a span starts or ends inside one."""
    doc = Doc(nlp.vocab, passage.words, passage.spaces) if passage.words else nlp.tokenizer(passage.text)
    if doc.text != passage.text:
        raise ValueError(
            f"The {nlp.lang!r} tokenizer changes the text, so offsets would not hold; use --lang xx"
        )
    edges = {edge: span for span in passage.spans + passage.incorrect for edge in span[:2]}
    cuts = sorted(edges.keys() - {edge for token in doc for edge in (token.idx, token.idx + len(token))})
    if not cuts:
        return doc
    for cut in cuts:
        passage.source.note(passage.span_lines.get(edges[cut], passage.line), _SPLIT)
    # A new Doc, because `retokenize` takes quadratic time and sets heads.
    words, spaces = [], []
    for token in doc:
        inside = cuts[bisect_left(cuts, token.idx) : bisect_left(cuts, token.idx + len(token))]
        places = [0, *(cut - token.idx for cut in inside), len(token)]
        words += [token.text[start:end] for start, end in pairwise(places)]
        spaces += [False] * len(inside) + [bool(token.whitespace_)]
    return Doc(doc.vocab, words=words, spaces=spaces)


def _sentence_starts(doc: Doc, spans: Sequence[Bracket], passage: Passage) -> list[int]:
    """The first token, and each word that starts a line or a sentence and cuts no span."""
    guesses = [token.idx in passage.sentence_starts for token in doc]
    if passage.source.options.split_sentences:
        guesses = Sentencizer().predict([doc])[0]
    changes = [0] * (len(doc) + 1)
    for start, end, _ in spans:
        changes[start + 1] += 1
        changes[end] -= 1
    starts, is_due, has_word = [0], False, False
    for token, guess, open_spans in zip(doc, guesses, accumulate(changes), strict=False):
        if token.text.isspace():
            is_due |= guess or "\n" in token.text
            continue
        if (is_due or guess) and has_word and not open_spans:
            starts.append(token.i)
        is_due, has_word = False, True
    return starts


def _excerpt(tokens: Span, starts: set[int]) -> Doc:
    return Doc(
        tokens.doc.vocab,
        words=[token.text for token in tokens],
        spaces=[bool(token.whitespace_) for token in tokens],
        sent_starts=[token.i in starts for token in tokens],
    )


def _share(spans: Sequence[Bracket], cuts: Sequence[int], length: int) -> list[list[Bracket]]:
    """For each Doc that starts at a cut, what it has of the spans, counted from its own start."""
    shares: list[list[Bracket]] = [[] for _ in cuts]
    ends = [*cuts[1:], length]
    for start, end, label in spans:
        for index in range(max(bisect_right(cuts, start) - 1, 0), bisect_left(cuts, end)):
            cut = cuts[index]
            shares[index].append((max(start, cut) - cut, min(end, ends[index]) - cut, label))
    return shares
