"""Label Studio's tasks: a text under "data", with each annotator's results and a model's predictions."""

from dataclasses import replace
from typing import Any

from .json_layouts import UNANNOTATED, Json, Record, as_list, parse_span
from .options import Options

_CANCELLED = "left out because the task was cancelled"


def is_task(data: Any, text_key: str) -> bool:
    return (
        isinstance(data, dict)
        and isinstance(data.get("data"), dict)
        and not isinstance(data.get(text_key), str)
    )


def parse_task(task: Json, options: Options) -> list[Record]:
    """Return a record for each annotation that counts, or else one with the last prediction or no marks."""
    fields = {key: task[key] for key in ("id", "meta") if task.get(key) not in (None, {})} | task["data"]
    text_key = find_text(task["data"], options.text_key or "text")
    record = Record(fields, fields.pop(text_key))
    given = _objects(task.get("annotations") or task.get("completions"))  # the name before version 1.0
    if not given and (given := _objects(task.get("predictions"))[-1:]):
        record.is_predicted = True
    kept = [each for each in given if not (each.get("was_cancelled") or each.get("skipped"))]
    if not kept:
        record.is_left_out = bool(given)
        record.notes.append(_CANCELLED if given else UNANNOTATED)
        return [record]
    records = []
    for place, annotation in enumerate([each for each in kept if each.get("ground_truth")] or kept, start=1):
        user = annotation.get("completed_by", place)
        name = user.get("email", user.get("id")) if isinstance(user, dict) else user
        records.append(version := replace(record, annotator=str(name)))
        results = _objects(annotation.get("result"))
        results = _select(version, results, task["data"], text_key, options.spans_field)
        version.marks = [mark for result in results for mark in parse_span(result.get("value"), "accept")]
    return records


def find_text(data: Json, text_key: str) -> str:
    """Return the key of a task's text: the given one, or else that of its only string."""
    strings = [key for key, value in data.items() if isinstance(value, str)]
    if text_key not in strings and len(strings) != 1:
        found = f" among {', '.join(strings)}" if strings else ""
        raise ValueError(f'expected a "{text_key}" string in the task; --text-key names another field{found}')
    return text_key if text_key in strings else strings[0]


def _select(
    record: Record, results: list[Json], data: Json, text_key: str, control: str | None
) -> list[Json]:
    """Return the results that are spans on the text. control: the `from_name` that --spans-field gives."""
    selected = []
    places = [(None, None), *(_place(each) for each in results if each.get("type", "labels") == "labels")]
    for result in results:
        kind, target = result.get("type", "labels"), str(result.get("to_name"))
        if kind != "labels":
            record.unread.append(f"results of the type {kind}")
            # A remark on a span is harmless, but a region of another kind may be the text's real spans.
            record.is_incomplete |= _place(result) not in places
        elif target != text_key and isinstance(data.get(target), str):
            record.unread.append(f'the spans on "{target}"')
        elif control not in (None, result.get("from_name", control)):
            record.unread.append(f"the spans of {result['from_name']}")
        else:
            selected.append(result)
    # `to_name` names a tag of the labelling interface, which need not be named as its field is.
    controls = {str(each["to_name"]): each.get("from_name") for each in selected if "to_name" in each}
    if len(controls) > 1:
        choices = " or ".join(f"--spans-field {name}" for name in controls.values())
        raise ValueError(f'the spans lie on several texts; {choices} says which are on "{text_key}"')
    return selected


def _place(result: Json) -> tuple[Any, Any]:
    value = result.get("value")
    return (value.get("start"), value.get("end")) if isinstance(value, dict) else (None, None)


def _objects(value: Any) -> list[Json]:
    return [each for each in as_list(value) if isinstance(each, dict)]
