"""JSON records, one a line or in one array, as annotation tools and data sets export them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import srsly

from .json_layouts import Json, Mark, Record, annotations, holds_spans, is_task, parse_record
from .options import split_list
from .passages import TWO_UTF16_UNITS, Passage, to_characters
from .sentence import Sentence, SpanLayer
from .source import Source
from .span_tags import decode_tags, is_entity_layer

UNITS = ("characters", "utf16")


def read_jsonl(source: Source) -> Iterator[Passage | Sentence]:
    options = source.options
    source, values = _read_values(source)
    reads_predictions = not any(is_task(value) and annotations(value) for _, value in values)
    records = []
    for number, value in values:
        with source.at(number):
            record = parse_record(value, options.text_key or "text", options.spans_field, reads_predictions)
            for text in (record.text, *(record.words or ()), *(mark.label for mark in record.marks or ())):
                _check_encodable(text)
        for note in record.notes:
            source.note(number, note)
        if not record.is_left_out and record.words != []:
            _check_unread(source, number, record)
            records.append((number, record))
    units = options.offsets or _find_units(source, [record for _, record in records])
    layers = _read_tags(source, records)
    for number, record in records:
        fields = _storable(source, number, record.fields)
        origin = {"fields": fields} if fields else None
        if record.words is None:
            passage = Passage(source, number, record.text, origin=origin)
            with source.at(number):
                _add_marks(passage, record, record.counts_utf16 if units is None else units == "utf16")
            yield passage
            continue
        if "" in record.words:
            raise source.error(number, f"word {record.words.index('') + 1} is empty")
        sentence = Sentence(record.words, starts_document=True, origin=origin)
        if options.spans_key is None:
            sentence.ents = layers.get(number)
        elif number in layers:
            sentence.groups[options.spans_key] = layers[number]
        yield sentence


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


def _find_units(source: Source, records: Sequence[Record]) -> str | None:
    """The units in which more of the spans that follow an emoji are whole words, if there is a difference."""
    lead, is_surprising = 0, False
    for record in records:
        if record.marks and TWO_UTF16_UNITS.search(record.text):
            moved = _in_characters(record.text, record.marks)
            gain = sum(_fits(record.text, mark) for mark in moved)
            gain -= sum(_fits(record.text, mark) for mark in record.marks)
            lead, is_surprising = lead + gain, is_surprising or (gain > 0 and not record.counts_utf16)
    if lead > 0 and is_surprising:
        source.note(
            None,
            "the offsets seem to count UTF-16 units, two for an emoji, and are read so; "
            "--offsets utf16 or --offsets characters settles it",
        )
    return None if lead == 0 else UNITS[lead > 0]


def _in_characters(text: str, marks: Sequence[Mark]) -> list[Mark]:
    convert = to_characters(text, TWO_UTF16_UNITS)
    return [mark._replace(start=convert(mark.start), end=convert(mark.end)) for mark in marks]


def _fits(text: str, mark: Mark) -> bool:
    covered = text[mark.start : mark.end]
    if mark.text is not None:
        return _is_quoted(covered, mark.text)
    cuts_word = any(0 < edge < len(text) and text[edge - 1 : edge + 1].isalnum() for edge in mark[:2])
    return mark.end <= len(text) and covered == covered.strip() and not cuts_word


def _is_quoted(covered: str, quote: str) -> bool:
    # Label Studio writes a line break in a span's text as a backslash and an n.
    return covered.strip() in (quote.strip(), quote.replace("\\n", "\n").strip())


def _add_marks(passage: Passage, record: Record, is_utf16: bool) -> None:
    text, marks = record.text, record.marks or []
    passage.is_annotated = record.marks is not None
    passage.unknown = [(0, len(text))] if record.is_incomplete and text else []
    for mark in _in_characters(text, marks) if is_utf16 else marks:
        span = passage.checked_span(mark.start, mark.end, mark.label, passage.line)
        if mark.text is not None and not _is_quoted(covered := text[mark.start : mark.end], mark.text):
            raise ValueError(
                f"the span {mark.start}:{mark.end} covers {covered!r}, but says {mark.text!r}; "
                "offsets count Unicode characters from 0, and the end is exclusive"
            )
        if mark.answer != "ignore":
            (passage.incorrect if mark.answer == "reject" else passage.spans).append(span)
    if both := set(passage.spans).intersection(passage.incorrect):
        start, end, label = min(both)
        raise ValueError(f"{text[start:end]!r} is both accepted and rejected as {label}")
