"""The records of a JSON file, whether each has a line or one array holds them all."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .source import CorpusError, Source

# A first line that starts an array other than a [text, annotations] pair, or that leaves a value open.
_OPENING = re.compile(r'\s*\[(?!\s*".*\]\s*$)|.*[\[{,:]\s*$')


def read_values(source: Source) -> Iterator[tuple[int, Any]]:
    """Yield each record with its line. An array's records may share a line, so the source then counts them.

    One line is held at a time, but an array is held whole.
    """
    lines, is_first, count = source.lines(), True, 0
    for number, text in lines:
        if not text.strip():
            continue
        if is_whole := is_first and bool(_OPENING.match(text)):
            text = "\n".join([text, *(rest for _, rest in lines)])
        value = _parse(source, number, text, is_whole)
        items = _items(value)
        if is_first and items is not None:
            source.unit = "record"
        is_first = False
        if source.unit == "line":
            yield number, _from_pair(value)
            continue
        for item in [value] if items is None else items:
            count += 1
            yield count, _from_pair(item)


def check_encodable(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"half of a surrogate pair, {text[error.start]!r}, is not a character") from None


def _parse(source: Source, number: int, text: str, is_whole: bool) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        expected = "one JSON array or object" if is_whole else "one JSON object on one line"
        number, cause = number + error.lineno - 1, f"not {expected}: {error.msg} (column {error.colno})"
    except RecursionError:
        cause = "the JSON is nested too deeply"
    raise CorpusError(source.path, number, cause)


def _items(value: Any) -> list[Any] | None:
    """Return the records that this value holds, or None if it is one itself."""
    if isinstance(value, dict) and isinstance(pairs := value.get("annotations"), list):
        # NER Annotator's export, which has null for a text that was skipped.
        pairs = [pair for pair in pairs if pair is not None]
        return pairs if pairs and all(map(_is_pair, pairs)) else None
    return value if isinstance(value, list) and not _is_pair(value) else None


def _is_pair(value: Any) -> bool:
    return isinstance(value, list) and list(map(type, value)) == [str, dict]


def _from_pair(value: Any) -> Any:
    """Turn spaCy 2's [text, {"entities": ...}] into a record. Its entities are offsets, or a tag a word."""
    if not _is_pair(value):
        return value
    text, fields = value[0], dict(value[1])
    if isinstance(entities := fields.get("entities"), list):
        is_tags = bool(entities) and all(isinstance(each, str) for each in entities)
        fields["ner_tags" if is_tags else "spans"] = fields.pop("entities")
    return fields | {"text": text}
