"""Argilla's records, nested or flat, restated as Label Studio's tasks."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from .json_layouts import Json, as_list, holds_spans
from .source import Source

_FLAT_KEY = re.compile(r"(.+)\.(responses(?:\.users|\.status)?|suggestion(?:\.score|\.agent)?)")
_UNSUBMITTED = "with a response that is a draft, was discarded or may be either, and is not read"


def is_argilla(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return all(isinstance(value.get(key), dict) for key in ("fields", "responses")) or any(
        map(_FLAT_KEY.fullmatch, value)
    )


def as_tasks(source: Source, values: Sequence[tuple[int, Any]]) -> Iterator[tuple[int, Json]]:
    """Yield each record as a task with the responses to the one question that asks for spans."""
    records = [(number, _flatten(value if isinstance(value, dict) else {})) for number, value in values]
    question = source.options.spans_field or _find_question(source, records)
    for number, record in records:
        annotations = []
        responses = (as_list(record.get(f"{question}.responses{end}")) for end in ("", ".users", ".status"))
        for spans, user, status in zip_longest(*responses):
            if status not in ("submitted", None) and not (status == "pending" and source.options.as_is):
                source.note(number, _UNSUBMITTED)
            elif spans is not None:
                annotations.append({"completed_by": user, "result": _results(spans)})
        suggestion = record.get(f"{question}.suggestion")
        data = {}
        for key, value in record.items():
            if (match := _FLAT_KEY.fullmatch(key)) and match[1] != question:
                source.note_unread(f"the question {match[1]}")
            elif not match and key not in ("id", "metadata", "status", "_server_id", "vectors"):
                data[key] = value
        predictions = [] if suggestion is None else [{"result": _results(suggestion)}]
        task = {"id": record.get("id"), "meta": record.get("metadata"), "data": data}
        yield number, task | {"annotations": annotations, "predictions": predictions}


def _results(spans: Any) -> list[Json]:
    return [{"value": span} for span in (spans if isinstance(spans, list) else [spans])]


def _flatten(record: Json) -> Json:
    if not isinstance(record.get("fields"), dict):
        return record
    flat = {key: value for key, value in record.items() if key not in ("fields", "responses", "suggestions")}
    for question, responses in _as_dict(record.get("responses")).items():
        given = list(map(_as_dict, as_list(responses)))
        flat[f"{question}.responses"] = [each.get("value") for each in given]
        flat[f"{question}.responses.users"] = [each.get("user_id") for each in given]
        # This layout does not say which responses were submitted, but a pending record's may not have been.
        unsaid = "pending" if record.get("status") == "pending" else None
        flat[f"{question}.responses.status"] = [each.get("status", unsaid) for each in given]
    for question, suggestion in _as_dict(record.get("suggestions")).items():
        flat[f"{question}.suggestion"] = _as_dict(suggestion).get("value")
    return flat | record["fields"]


def _as_dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _find_question(source: Source, records: Sequence[tuple[int, Json]]) -> str | None:
    questions = {
        match[1]: number
        for number, record in records
        for key, value in record.items()
        if (match := _FLAT_KEY.fullmatch(key)) and any(map(holds_spans, [value, *as_list(value)]))
    }
    if len(questions) > 1 and not source.options.without_gold:
        first, second, *_ = questions
        cause = f"the questions {first} and {second} both have spans"
        source.refuse(questions[second], f"{cause}; name the one to read, as in --spans-field {second}")
    return next(iter(questions), None)
