"""Span tags in any scheme (IO, IOB1, IOB2, BIOES, BMES, BILUO) to spans, and spans to IOB2."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from itertools import pairwise

from .sentence import SpanLayer
from .source import Line, Source

UNKNOWN = "?"
OUTSIDE = "O"
DEFAULT_LABEL = "ENTITY"

_UNKNOWNS = (UNKNOWN, "_", "-")  # the last is spaCy's own
_OTHER_OUTSIDES = ("_", "-", "0", "o", "*", "")
_STRAY = 50  # O is a stray tag where another mark for "outside" is more than so many times as common
_UNTYPED = frozenset("BIMELSU")
_PREFIXED = re.compile(r"([BIMELSU])[-_](\S.*)", re.IGNORECASE)
_SEVERAL = re.compile(r"[,|;+# ](?:[BIMELSU]-|O$)")
# Not a prefix without its label, nor a label with the prefix at its end.
_BARE_LABEL = re.compile(r"(?![BIMELSUO][-_]?$)(?!.*[-_][BIMELSU]$)[^\W\d_]\S*", re.IGNORECASE)
_LAYERS = "--columns word,spans... writes a column for each depth"
_OPENERS, _CLOSERS = "BSU", "ELSU"

Tag = tuple[str, str]  # prefix, label


def is_span_tag(text: str) -> bool:
    return text == OUTSIDE or text in _UNKNOWNS or _PREFIXED.fullmatch(text) is not None


def span_labels(values: Iterable[str]) -> set[str]:
    """The labels in a column or field that looks like span tags, and none if it looks like anything else."""
    counts = Counter(value for value in values if value and value not in _UNKNOWNS)
    if _is_untyped(counts.keys()) and OUTSIDE in counts:
        return {DEFAULT_LABEL}
    matches = [match for match in map(_PREFIXED.fullmatch, counts) if match and match[1].isupper()]
    if not matches and 2 * counts[OUTSIDE] >= counts.total():  # IO tags without a prefix
        return set(filter(_BARE_LABEL.fullmatch, counts))
    tags = counts[OUTSIDE] + sum(counts[match[0]] for match in matches)
    return {match[2] for match in matches} if tags >= 0.9 * counts.total() else set()


def is_entity_layer(values: Iterable[str]) -> bool:
    """Whether these look like span tags, but not those of phrase chunks, which are another task."""
    labels = span_labels(values)
    return bool(labels) and not labels & {"NP", "VP"}


def _is_untyped(distinct: Set[str]) -> bool:
    marks = distinct - {OUTSIDE, *_UNKNOWNS}
    return marks <= _UNTYPED and ("B" in marks or "I" in marks)


def decode_tags(source: Source, sentences: Sequence[Sequence[Line]], advice: str = "") -> list[SpanLayer]:
    """Return the spans of each sentence of a file, from each word's line number and tag."""
    counts = Counter(text for sentence in sentences for _, text in sentence)
    outside = source.options.outside
    if outside is None and not source.options.without_gold:
        _check_outside(source, sentences, counts)
    distinct = {OUTSIDE if text == outside else text for text in counts}
    # Labels without prefixes are IO tags only beside O: otherwise this is some other column, such as POS.
    is_bare = OUTSIDE in distinct and not any(map(_PREFIXED.fullmatch, distinct))
    parsed = {text: _parse(text, is_bare) for text in distinct}
    if _is_untyped(distinct):
        parsed |= {text: (text, source.options.label or DEFAULT_LABEL) for text in _UNTYPED}
    if outside is not None:
        parsed[outside] = OUTSIDE, ""
    rows = []
    for sentence in sentences:
        row = []
        for line, text in sentence:
            tag = parsed[text]
            if tag is None:
                cause = f"{text!r} is not a span tag such as O, B-PER, I-PER or ? for unknown{advice}"
                raise source.error(line, cause)
            row.append(tag)
        rows.append(row)
    # IO has no B, and IOB1 uses it only to part two neighbours.
    marks_starts = any(
        prefix in _OPENERS and current != previous
        for row in rows
        for (_, previous), (prefix, current) in pairwise([(OUTSIDE, ""), *row])
    )
    return [_decode(row, marks_starts) for row in rows]


def _check_outside(source: Source, sentences: Sequence[Sequence[Line]], counts: Counter[str]) -> None:
    """Refuse a file in which another mark has the place of O. A stray O among them does not excuse it."""
    marks = [text for text, _ in counts.most_common() if text in _OTHER_OUTSIDES]
    if not marks or _STRAY * counts[OUTSIDE] >= counts[marks[0]]:
        return
    mark = marks[0]
    # With O added, labels without prefixes count as span tags.
    others = counts - Counter({mark: counts[mark]}) + Counter({OUTSIDE: counts.total()})
    if not span_labels(others.elements()):
        return
    line = next(line for sentence in sentences for line, text in sentence if text == mark)
    found = f"{counts[mark]:,} word(s) have the tag {mark!r} and {counts[OUTSIDE] or 'none'} have O"
    advice = f"--outside {shlex.quote(mark)} reads it as outside all spans"
    if mark not in _UNKNOWNS:
        raise source.error(line, f"{found}; {advice}")
    source.refuse(line, f"{found}, but {mark!r} means unknown, so a model would tag every word; {advice}")


def spread_tag(text: str, n_words: int) -> list[str]:
    """The tags of the words of a multiword token that has this tag."""
    match = _PREFIXED.fullmatch(text)
    if match is None or n_words == 1:
        return [text] * n_words
    prefix, label = match[1].upper(), match[2]
    prefixes = ["B" if prefix in _OPENERS else "I", *"I" * (n_words - 2), "E" if prefix in _CLOSERS else "I"]
    return [f"{prefix}-{label}" for prefix in prefixes]


def encode_tags(layer: SpanLayer | None, words: Sequence[str]) -> list[str]:
    if layer is None:
        return [UNKNOWN] * len(words)
    tags = [OUTSIDE] * len(words)
    for start, end in layer.unknown:
        tags[start:end] = [UNKNOWN] * (end - start)
    covered = 0
    for start, end, label in sorted(layer.spans):
        if start < covered:
            text = " ".join(words[start:end])
            raise ValueError(
                f"the span {text!r} overlaps another, which one column of tags cannot express; {_LAYERS}"
            )
        if not label:
            raise ValueError(f"the span {' '.join(words[start:end])!r} has no label to make a tag from")
        tags[start:end] = [f"B-{label}"] + [f"I-{label}"] * (end - start - 1)
        covered = end
    return tags


def _parse(text: str, is_bare: bool) -> Tag | None:
    if text == OUTSIDE:
        return OUTSIDE, ""
    if text in _UNKNOWNS:
        return UNKNOWN, ""
    if match := _PREFIXED.fullmatch(text):
        return None if _SEVERAL.search(match[2]) else (match[1].upper(), match[2])
    return ("I", text) if is_bare and _BARE_LABEL.fullmatch(text) else None


def _decode(tags: Sequence[Tag], marks_starts: bool) -> SpanLayer:
    layer = SpanLayer()
    open_label = ""
    for index, (prefix, label) in enumerate(tags):
        follows_unknown = bool(layer.unknown) and layer.unknown[-1][1] == index
        # `? I-PER` is the end of a span whose start is unknown, and a Doc cannot hold half a span.
        is_headless = follows_unknown and marks_starts and bool(label) and prefix not in _OPENERS
        if prefix == UNKNOWN or is_headless:
            layer.unknown.append((layer.unknown.pop()[0] if follows_unknown else index, index + 1))
        elif label:
            continues = label == open_label and prefix not in _OPENERS
            layer.spans.append((layer.spans.pop()[0] if continues else index, index + 1, label))
        open_label = "" if prefix in _CLOSERS or is_headless else label
    return layer
