"""JSON records, one a line or in one array, as annotation tools and data sets export them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import srsly

from .argilla import as_tasks, is_argilla
from .json_layouts import MOVED_PREFIX, Json, Record, check_has_text, holds_spans, parse_record
from .json_values import check_encodable, read_values
from .label_studio import is_task, parse_task
from .offsets import ADVICE, count_in_characters, is_quoted
from .options import split_list
from .passages import Passage
from .sentence import Sentence, SpanLayer
from .source import Source
from .span_tags import decode_tags, is_entity_layer

_UNREVIEWED = (
    "with a model's predictions that nobody changed or marked as reviewed, which leaves them unannotated "
    "(`convert --keep-predicted` reads them)"
)


def read_jsonl(source: Source) -> Iterator[Passage | Sentence]:
    values = list(read_values(source))
    if any(is_argilla(value) for _, value in values):
        values = list(as_tasks(source, values))
    records = list(_parse_records(source, values))
    _set_aside_predictions(source, records)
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
    names = _numbered_names(options.tag_names)
    for number, value in values:
        with source.at(number):
            records = (parse_task if is_task(value, text_key) else parse_record)(value, options)
            for record in records:
                if is_task(value, text_key) or "annotation_id" in record.fields:
                    check_has_text(record.text, record.marks)
                if names and record.marks:
                    record.marks = [mark._replace(label=_name(mark.label, names)) for mark in record.marks]
                labels = [mark.label for mark in record.marks or ()]
                for text in (record.text, *(record.words or ()), *labels):
                    check_encodable(text)
        for record in records:
            for note in record.notes:
                source.note(number, note)
            if options.without_gold and record.marks:  # their offsets then need not be right
                record.marks = []
            if not record.is_left_out and record.words != []:
                _check_unread(source, number, record)
                yield number, record


def _set_aside_predictions(source: Source, records: Sequence[tuple[int, Record]]) -> None:
    """Keep a model's guesses from passing as gold. A file of nothing else is taken to be meant so."""
    predicted = [(number, record) for number, record in records if record.is_predicted]
    if not predicted or source.options.keep_predicted or source.options.without_gold:
        return
    is_all = all(
        record.is_predicted or (record.marks is None and record.tags is None) for _, record in records
    )
    # doccano's default export of a project that nobody has opened looks just like one that was approved.
    if is_all and any(record.is_doccano for _, record in predicted):
        cause = "every text has just the spans that a model predicted, and doccano does not mark reviews"
        raise source.error(
            None, f"{cause}; if the texts were approved, `convert --keep-predicted` reads them"
        )
    for number, record in predicted:
        if is_all:
            source.note(number, "with only a model's predictions, which are read, so they are model-labelled")
        else:
            record.marks = None
            source.note(number, _UNREVIEWED)


def _identity(record: Record) -> str | None:
    """Return what other annotators' records of this text share with it. Partial answers never conflict."""
    given = record.fields.get("_input_hash", record.fields.get("id"))
    return None if record.is_incomplete or (given is None and record.annotator is None) else repr(given)


def _check_unread(source: Source, number: int, record: Record) -> None:
    """List the record's unread lists, and refuse a second layer of spans unless an option has chosen one."""
    for name in record.unread:
        source.note_unread(name)
    is_settled = source.options.spans_field is not None or source.options.without_gold
    for key, value in record.fields.items():
        if not value or not isinstance(value, list) or value == record.words:
            continue
        is_tags = len(value) == len(record.words or ()) and all(isinstance(tag, str) for tag in value)
        is_layer = holds_spans(value) or (is_tags and is_entity_layer(value))
        if is_layer and not is_settled and not key.startswith((MOVED_PREFIX, "tokens")):
            advice = f"name the field to read, as in --spans-field {key}"
            source.refuse(number, f'the spans in "{key}" are not read; {advice}')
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
    tagged, names = {}, _numbered_names(source.options.tag_names)
    for number, record in records:
        if record.tags is not None:
            with source.at(number):
                tagged[number] = [(number, tag) for tag in _named_tags(record, names)]
    layers = decode_tags(source, list(tagged.values()), "; --spans-field names the field with the tags")
    return dict(zip(tagged, layers, strict=True))


def _named_tags(record: Record, names: dict[str, str]) -> list[str]:
    words, tags = record.words or [], record.tags or []
    if len(tags) != len(words):
        raise ValueError(f"there are {len(words)} words, but {len(tags)} tags")
    return [tag if isinstance(tag, str) else _name(str(tag), names) for tag in tags]


def _numbered_names(option: str | None) -> dict[str, str]:
    """Read --tag-names, in which a name has the number of its place unless it is written NUMBER=NAME."""
    parts = [name.rpartition("=") for name in split_list(option)]
    return {number.strip() or str(place): name.strip() for place, (number, _, name) in enumerate(parts)}


def _name(label: str, names: dict[str, str]) -> str:
    if label.lstrip("-").isdecimal() and not names.get(label):
        raise ValueError(
            f"{label} is a number without a name; --tag-names gives the data set's names in their order, "
            "as in O,B-PER,I-PER, or with their numbers, as in 4=PER,5=LOC"
        )
    return names.get(label, label)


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
