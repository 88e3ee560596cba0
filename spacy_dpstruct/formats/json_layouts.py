"""Where Prodigy, doccano, Label Studio's JSON-MIN and Hugging Face keep a record's text and spans."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from .options import Options

SPAN_FIELDS = ("spans", "entities", "ents", "label", "labels", "annotations")
ANSWERS = ("accept", "reject", "ignore")
# Like an answer, these mark a review.
REVIEW_FIELDS = ("annotation_id", "annotation_approver", "is_confirmed")
# A checksum of the spans that a model predicted, to tell whether anyone changed them.
CHECKSUM_FIELD = "dpstruct_predicted"
MOVED_PREFIX = "original_"  # of a record's own field whose name a layout needs
_WORD_FIELDS = ("tokens", "words")
_TAG_FIELDS = ("ner_tags", "ner", "tags", "labels")
_READ_KEY = re.compile(r"(?:token_)?(?:start|end)(?:_offset)?|labels?|text|answer|id|user")  # of a span
_BINARY_VIEWS = ("ner", "spans")  # Prodigy's interfaces that ask yes or no
_ANNOTATOR_FIELDS = ("_annotator_id", "_session_id", "annotator")
# Where Label Studio keeps an uploaded file, and the addresses that it loads a text from.
_UPLOAD = re.compile(r"(?:/data/(?:upload|local-files)|/storage-data|upload/[0-9]+)/.+")
_ADDRESS = re.compile(r"[a-z][a-z0-9+-]*://\S+")

_SKIPPED = "left out because the answer is ignore, or is reject without exactly one span"
UNANNOTATED = "without spans, which leaves them unannotated"

Json = dict[str, Any]


class Mark(NamedTuple):
    """A span with the file's own offsets."""

    start: int
    end: int
    label: str
    text: str | None
    answer: str


@dataclass
class Record:
    """One example of any layout. It has a text with marks, or words with tags."""

    fields: Json  # all that was not read
    text: str = ""
    marks: list[Mark] | None = None
    words: list[str] | None = None
    tags: list[Any] | None = None
    is_incomplete: bool = False
    is_left_out: bool = False
    is_predicted: bool = False  # the marks are a model's, and show no sign of review
    is_doccano: bool = False
    counts_utf16: bool = False  # by the habit of the tool that has this layout
    annotator: str | None = None
    notes: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def parse_record(data: Any, options: Options) -> list[Record]:
    """Return the record, or one for each annotator whose spans it holds."""
    fields = dict(data) if isinstance(data, dict) else {}
    text_key, spans_field = options.text_key or "text", options.spans_field
    if text_key not in fields and isinstance(fields.get("data"), str):  # doccano 1.3 to 1.6
        text_key = "data"
    word_key = next((key for key in _WORD_FIELDS if _is_words(fields.get(key))), None)
    tag_keys = [spans_field] if spans_field else _TAG_FIELDS
    tag_key = next((key for key in tag_keys if _is_tags(fields.get(key))), None)
    has_text = isinstance(fields.get(text_key), str)
    # Beside spans in characters, words with tags are the record's own fields.
    has_marks = spans_field is None and ("spans" in fields or CHECKSUM_FIELD in fields)
    if word_key and (not has_text or (tag_key and not has_marks)):
        record = Record(fields, words=list(fields[word_key]), tags=fields.pop(tag_key) if tag_key else None)
    elif has_text:
        return _parse_text(fields, text_key, spans_field)
    else:
        raise ValueError(f'expected an object with a "{text_key}" string, or "tokens"; see --text-key')
    if record.tags is None and record.words:
        record.notes.append(UNANNOTATED)
    return [record]


def check_has_text(text: str, marks: list[Mark] | None = None) -> None:
    """Refuse a file's path or address in the place of its text. A span over a whole address may be meant."""
    is_elsewhere = any(
        mark.text != text[mark.start : mark.end] and mark[:2] != (0, len(text)) for mark in marks or ()
    )
    if _UPLOAD.fullmatch(text) or (is_elsewhere and _ADDRESS.fullmatch(text)):
        raise ValueError(
            f"the export lacks the text, and has only its file's address, {text!r}; put each file's content "
            'in its place, or import the texts into Label Studio with valueType="text"'
        )


def holds_spans(value: Any) -> bool:
    """Whether a field's value looks like a list of labelled spans."""
    first = value[0] if isinstance(value, list | tuple) and value else None
    if isinstance(first, dict):
        return bool({"start", "start_offset"} & first.keys() and {"label", "labels", "type"} & first.keys())
    return isinstance(first, list | tuple) and [type(each) for each in first[-3:]] == [int, int, str]


def is_span_list(value: Any) -> bool:
    """Whether one of SPAN_FIELDS is read as spans. Those names also hold a text's classes, as strings."""
    return isinstance(value, list | tuple) and not _is_tags(list(value))


def spans_checksum(spans: Iterable[Sequence[Any]]) -> str:
    """Return a short text that changes with any span's start, end or label, which are its first items."""
    return f"crc{zlib.crc32(ascii(sorted({tuple(span[:3]) for span in spans})).encode()):08x}"


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)


def _is_tags(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(tag, str | int) for tag in value)


def _parse_text(fields: Json, text_key: str, spans_field: str | None) -> list[Record]:
    record = Record(fields, fields.pop(text_key))
    keys = [key for key in ([spans_field] if spans_field else SPAN_FIELDS) if fields.get(key) is not None]
    if keys[:1] not in (["spans"], [spans_field]):
        keys = [key for key in keys if is_span_list(fields[key])]
        keys.sort(key=lambda key: not fields[key])
    spans = fields.pop(keys[0]) if keys else []
    if not isinstance(spans, list):
        raise ValueError(f'"{keys[0]}" must be a list')
    # Only in Prodigy's layout must "answer" be Prodigy's. Elsewhere it may be the answer to a question.
    is_prodigy = keys[:1] == ["spans"] and spans_field is None and CHECKSUM_FIELD not in fields
    has_answer = fields.get("answer") in ANSWERS
    advice = "; if the field is your own, give --spans-field spans"
    answer = _answer(fields, advice) if has_answer or is_prodigy else "accept"
    # Rejecting a text with several spans does not say which of them is wrong.
    if answer == "ignore" or (answer == "reject" and len(spans) != 1):
        return [Record({}, is_left_out=True, notes=[_SKIPPED])]
    # Prodigy, and Label Studio's JSON-MIN, leave the key out of a text in which nothing was marked.
    if keys or has_answer or "annotation_id" in fields:
        record.marks = [mark for span in spans for mark in parse_span(span, answer)]
    else:
        record.notes.append(UNANNOTATED)
    record.counts_utf16 = keys[:1] != ["spans"] and any(
        isinstance(span, list) or "start_offset" in span for span in spans
    )
    # A yes to one span says nothing of the other words. A yes to a text without spans says that it has none.
    is_binary = bool(spans) and bool(fields.get("_is_binary", fields.get("_view_id") in _BINARY_VIEWS))
    record.is_incomplete = fields.pop("incomplete", is_binary)
    if not isinstance(record.is_incomplete, bool):
        raise ValueError(f'"incomplete" must be true or false, not {record.is_incomplete!r}')
    record.is_incomplete |= answer == "reject" or any(mark.answer == "ignore" for mark in record.marks or ())
    if not has_answer and not any(map(fields.get, REVIEW_FIELDS)) and record.marks is not None:
        record.is_predicted = fields.get(CHECKSUM_FIELD) == spans_checksum(record.marks)
        record.is_doccano = keys[:1] != ["spans"]
    span_keys = dict.fromkeys(key for span in spans if isinstance(span, dict) for key in span)
    record.unread += [f'"{key}" of spans' for key in span_keys if not _READ_KEY.fullmatch(key)]
    names = [fields[key] for key in _ANNOTATOR_FIELDS if fields.get(key) is not None]
    record.annotator = str(names[0]) if names else None
    return _by_user(record, spans, answer)


def _by_user(record: Record, spans: list[Any], answer: str) -> list[Record]:
    """Part the spans of several annotators, which doccano kept in one list up to version 1.2."""
    users = [str(span.get("user")) if isinstance(span, dict) else "" for span in spans]
    if len(set(users)) < 2:
        return [record]
    versions = {user: replace(record, marks=[], annotator=user) for user in users}
    for user, span in zip(users, spans, strict=True):
        as_list(versions[user].marks).extend(parse_span(span, answer))
    return list(versions.values())


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _answer(data: Json, advice: str = "") -> str:
    answer = "accept" if data.get("answer") is None else data["answer"]
    if answer not in ANSWERS:
        raise ValueError(f'"answer" must be accept, reject or ignore, not {answer!r}{advice}')
    return answer


def parse_span(span: Any, answer: str) -> list[Mark]:
    """One mark for each of the span's labels."""
    parts = span if isinstance(span, dict) else {}
    if isinstance(span, list) and len(span) in (3, 4):  # doccano may put an id first
        parts = dict(zip(("start", "end", "label"), span[-3:], strict=True))
    start, end = (parts.get(key, parts.get(f"{key}_offset")) for key in ("start", "end"))
    labels = [parts["label"]] if "label" in parts else as_list(parts.get("labels"))
    if start is None or end is None or not labels:
        raise ValueError(f'a span needs "start", "end" and "label": {span!r}')
    # Data frames write whole numbers as 3.0.
    if any(type(offset) not in (int, float) or offset % 1 != 0 for offset in (start, end)):
        raise ValueError(f'"start" and "end" must be whole numbers: {span!r}')
    labels = [str(int(each)) if type(each) in (int, float) and each % 1 == 0 else each for each in labels]
    if not all(isinstance(label, str) and label.strip() for label in labels):
        raise ValueError(f'"label" must be a whole number, or a string that is not empty: {span!r}')
    text = parts["text"] if isinstance(parts.get("text"), str) else None
    answer = "reject" if "reject" in (answer, _answer(parts)) else _answer(parts)
    return [Mark(int(start), int(end), label.strip(), text, answer) for label in labels]
