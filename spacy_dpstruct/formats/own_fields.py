"""A record's own fields on their way back to a tool. One whose name is needed is kept under another."""

from spacy.tokens import Doc

from .json_layouts import (
    ANSWERS,
    CHECKSUM_FIELD,
    MOVED_PREFIX,
    REVIEW_FIELDS,
    SPAN_FIELDS,
    Json,
    is_span_list,
)
from .sentence import ORIGIN_KEY

# These stamp one question or one sending of spans, and a new one gets its own.
_STAMPS = ("_task_hash", "_view_id", "_is_binary", "_timestamp", CHECKSUM_FIELD)
# doccano's importer takes these for its own columns, and its exporter puts the text under "data".
_DOCCANO = ("label", "data", "filename", "upload_name", "example_uuid")


def with_own_fields(doc: Doc, written: Json, layout: str, is_reviewed: bool) -> Json:
    """Return the written fields with the Doc's own.

    is_reviewed: whether the written spans are still those that the record's answer was about.
    """
    origin = doc.user_data.get(ORIGIN_KEY, {})
    own = {key: value for key, value in origin.get("fields", {}).items() if key not in _STAMPS}
    if "start" in origin:  # a part of a text, which Prodigy must not take for a repeat of the other parts
        own.pop("_input_hash", None)
        written = written | {"text_start": origin["start"]}
    if "tokens" in written and _places(own.get("tokens")) == _places(written["tokens"]):
        written = written | {"tokens": own.get("tokens", [])}
    taken = {key for key in written if key in own and own[key] != written[key]}
    taken |= {"spans", "incomplete", *(key for key in SPAN_FIELDS if is_span_list(own.get(key)))}
    is_verdict = own.get("answer") in ANSWERS
    if not is_reviewed:
        taken |= {*REVIEW_FIELDS, *["answer"] * is_verdict}
    if layout == "prodigy" and not is_verdict:  # Prodigy would overwrite it
        taken.add("answer")
    if "tokens" in taken:  # Prodigy's relations count the tokens that they came with
        taken.add("relations")
    if layout == "doccano":
        taken |= set(_DOCCANO)
    record = {"text": written["text"]}
    for key, value in own.items():
        name = key
        while key in taken and (name in own or name in record):
            name = MOVED_PREFIX + name
        record[name] = value
    return record | written


def _places(tokens: object) -> list[object]:
    given = tokens if isinstance(tokens, list | tuple) else ()
    return [(token.get("start"), token.get("end")) if isinstance(token, dict) else None for token in given]
