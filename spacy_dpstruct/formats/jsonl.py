"""JSON records, one a line or in one array, as annotation tools and data sets export them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import srsly

from .json_layouts import Json, Record, holds_spans, parse_record
from .label_studio import annotations, is_task, parse_task
from .offsets import ADVICE, count_in_characters, is_quoted
from .options import split_list
from .passages import Passage
from .sentence import Sentence, SpanLayer
from .source import Source
from .span_tags import decode_tags, is_entity_layer


def read_jsonl(source: Source) -> Iterator[Passage | Sentence]:
    source, values = _read_values(source)
    records = list(_parse_records(source, values))
    count_in_characters(source, records)
    layers, spans_key = _read_tags(source, records), source.options.spans_key
    versions = Counter(number for number, _ in records)
    for number, record in records:
        fields = _storable(source, number, record.fields)
        origin = {"fields": fields} if fields else None
        if record.words is None:
            passage = Passage(source, number, record.text, origin=origin, annotator=record.annotator)
            passage.identity = (source.path, number) if versions[number] > 1 else _identity(record)
            with source.at(number):
                _add_marks(passage, record)
            yield passage
            continue
        if "" in record.words:
            raise source.error(number, f"word {record.words.index('') + 1} is empty")
        sentence = Sentence(record.words, starts_document=True, origin=origin)
        if spans_key is None:
            sentence.ents = layers.get(number)
        elif number in layers:
            sentence.groups[spans_key] = layers[number]
        yield sentence


def _parse_records(source: Source, values: Sequence[tuple[int, Any]]) -> Iterator[tuple[int, Record]]:
    options, text_key = source.options, source.options.text_key or "text"
    reads_predictions = not any(is_task(value, text_key) and annotations(value) for _, value in values)
    for number, value in values:
        with source.at(number):
            if is_task(value, text_key):
                records = parse_task(value, options, reads_predictions)
            else:
                records = parse_record(value, options)
            for record in records:
                for text in (
                    record.text,
                    *(record.words or ()),
                    *(mark.label for mark in record.marks or ()),
                ):
                    _check_encodable(text)
        for record in records:
            for note in record.notes:
                source.note(number, note)
            if options.without_gold and record.marks:  # their offsets then need not be right
                record.marks = []
            if not record.is_left_out and record.words != []:
                _check_unread(source, number, record)
                yield number, record


def _identity(record: Record) -> str | None:
    """Return what other annotators' records of this text share with it. Partial answers never conflict."""
    given = record.fields.get("_input_hash", record.fields.get("id"))
    return None if record.is_incomplete or (given is None and record.annotator is None) else repr(given)


def parse_object(line: str, text_key: str = "text") -> Json:
    data = _parse_json(line)
    if not isinstance(data, dict) or not isinstance(data.get(text_key), str):
        raise ValueError(f'expected an object with a "{text_key}" string')
    _check_encodable(data[text_key])
    return data


def _parse_json(text: str, is_array: bool = False) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if is_array:
            raise ValueError(f"not one JSON array: {error}") from None
        raise ValueError(f"not one JSON object on one line: {error.msg} (column {error.colno})") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def _read_values(source: Source) -> tuple[Source, list[tuple[int, Any]]]:
    """Each line's value with its number. An array's records are counted instead, as they may share a line."""
    lines = list(source.lines())
    filled = [line for line in lines if line[1].strip()]
    if filled and filled[0][1].lstrip().startswith("["):
        with source.at(filled[0][0]):
            array = _parse_json("\n".join(text for _, text in lines), is_array=True)
        return replace(source, unit="record"), list(enumerate(array, start=1))
    values = []
    for number, text in filled:
        with source.at(number):
            values.append((number, _parse_json(text)))
    return source, values


def _check_encodable(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"half of a surrogate pair, {text[error.start]!r}, is not a character") from None


def _check_unread(source: Source, number: int, record: Record) -> None:
    for name in record.unread:
        source.note_unread(name)
    for key, value in record.fields.items():
        if not value or not isinstance(value, list):
            continue
        is_tags = len(value) == len(record.words or ()) and all(isinstance(tag, str) for tag in value)
        is_layer = holds_spans(value) or (is_tags and is_entity_layer(value))
        if is_layer and source.options.spans_field is None and not source.options.without_gold:
            source.refuse(
                number,
                f'the spans in "{key}" are not read; name the field to read, as in --spans-field {key}',
            )
        else:
            source.note_unread(f'"{key}"')


def _storable(source: Source, number: int, fields: Json) -> Json:
    kept = {}
    for key, value in fields.items():
        try:
            srsly.msgpack_dumps({key: value})
            kept[key] = value
        except (OverflowError, ValueError):
            source.note(number, f"with a field {key!a} that a .spacy file cannot keep")
    return kept


def _read_tags(source: Source, records: Sequence[tuple[int, Record]]) -> dict[int, SpanLayer]:
    """The spans of each record that has tags, by its number."""
    tagged, names = {}, split_list(source.options.tag_names)
    for number, record in records:
        if record.tags is not None:
            with source.at(number):
                tagged[number] = [(number, tag) for tag in _named_tags(record, names)]
    layers = decode_tags(source, list(tagged.values()), "; --spans-field names the field with the tags")
    return dict(zip(tagged, layers, strict=True))


def _named_tags(record: Record, names: Sequence[str]) -> list[str]:
    words, tags = record.words or [], record.tags or []
    if len(tags) != len(words):
        raise ValueError(f"there are {len(words)} words, but {len(tags)} tags")
    for tag in tags:
        if not isinstance(tag, str) and not 0 <= tag < len(names):
            raise ValueError(
                f"the tag {tag} is a number without a name; --tag-names gives the data set's names in "
                "their order, as in O,B-PER,I-PER"
            )
    return [tag if isinstance(tag, str) else names[tag] for tag in tags]


def _add_marks(passage: Passage, record: Record) -> None:
    text = record.text
    passage.is_annotated = record.marks is not None
    passage.unknown = [(0, len(text))] if record.is_incomplete and text else []
    for mark in record.marks or ():
        span = passage.checked_span(mark.start, mark.end, mark.label, passage.line, ADVICE)
        if mark.text is not None and not is_quoted(covered := text[mark.start : mark.end], mark.text):
            raise ValueError(
                f"the span {mark.start}:{mark.end} covers {covered!r}, but says {mark.text!r}{ADVICE}"
            )
        if mark.answer != "ignore":
            (passage.incorrect if mark.answer == "reject" else passage.spans).append(span)
    if both := set(passage.spans).intersection(passage.incorrect):
        start, end, label = min(both)
        raise ValueError(f"{text[start:end]!r} is both accepted and rejected as {label}")
