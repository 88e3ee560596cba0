"""Docs to the JSON records that Prodigy, doccano and Label Studio import."""

import json
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from spacy.tokens import Doc, Span

from ..trees.storage import incomplete_key, is_current, retokenized_error
from .json_layouts import SPAN_FIELDS, Json, holds_spans
from .passages import INCORRECT_KEY, TWO_UTF16_UNITS
from .sentence import ORIGIN_KEY

LAYOUTS = ("jsonl", "prodigy", "doccano", "label-studio")

# These describe a record's earlier spans, or the answer that was given to them.
_STALE = ("text", "answer", "incomplete", "tokens", "relations", "annotation_id")
_STALE_IN_PRODIGY = ("_task_hash", "_view_id", "_is_binary", "_timestamp")


def to_record(doc: Doc, layout: str, *, spans_key: str | None = None, score: float | None = None) -> Json:
    """The Doc's text, own fields and spans as one record of a tool's layout, ready for `json.dumps`.

    layout: jsonl, prodigy, doccano or label-studio.
    spans_key: the span group to write, in place of `doc.ents`.
    score: a figure for the whole text, which goes where the tool can show it or sort by it.
    """
    if layout not in LAYOUTS:
        raise ValueError(f"--format must be one of {', '.join(LAYOUTS)}, not {layout!r}")
    record = {"text": doc.text, **_own_fields(doc)}
    spans = _spans(doc, spans_key)
    scored = {} if score is None else {"score": float(score)}
    if layout == "label-studio":
        predictions = [
            {"result": [_region(number, span) for number, span in enumerate(spans or ())], **scored}
        ]
        return {"data": record, "predictions": [] if spans is None else predictions}
    if layout == "doccano":
        return record | scored | {"label": _in_utf16(record["text"], spans or ())}
    if scored:
        meta = record.get("meta", {})
        record["meta"] = (meta if isinstance(meta, dict) else {"meta": meta}) | scored
    if layout == "prodigy":
        # With tokens of its own, Prodigy would refuse a span that ends inside one.
        record["tokens"] = [
            {"text": t.text, "start": t.idx, "end": t.idx + len(t), "id": t.i, "ws": bool(t.whitespace_)}
            for t in doc
        ]
        marks = [_mark(span) | {"token_start": span.start, "token_end": span.end - 1} for span in spans or ()]
        return record if spans is None else record | {"spans": marks}
    rejected = [_mark(span) | {"answer": "reject"} for span in doc.spans.get(INCORRECT_KEY, ())]
    if spans is not None or rejected:
        record["spans"] = [*map(_mark, spans or ()), *rejected]
        if spans is None or _unknown(doc, spans_key):
            record["incomplete"] = True
    return record


def write_json(docs: Iterable[Doc], layout: str, spans_key: str | None) -> Iterator[str]:
    """A record on each line. Label Studio imports an array, so there the lines also form one."""
    losses: Counter[str] = Counter()
    lines, has_spans = [], False
    for number, doc in enumerate(docs, start=1):
        try:
            lines.append(json.dumps(to_record(doc, layout, spans_key=spans_key), ensure_ascii=False))
        except (ValueError, TypeError) as error:
            raise ValueError(f"Doc {number}: {error}") from None
        has_spans |= spans_key is None or spans_key in doc.spans
        losses.update(_losses(doc, layout, spans_key))
    if lines and not has_spans:
        raise ValueError(f"no Doc has doc.spans[{spans_key!r}]")
    for loss, count in losses.items():
        warnings.warn(f"{count} Doc(s) {loss}", stacklevel=2)
    yield from ["[", ",\n".join(lines), "]"] if layout == "label-studio" else lines


def _losses(doc: Doc, layout: str, spans_key: str | None) -> Iterator[str]:
    spans, unknown = _spans(doc, spans_key), _unknown(doc, spans_key)
    if layout == "jsonl":
        covered = {token.i for span in spans or () for token in span}
        if spans is not None and unknown and len(unknown | covered) < len(doc):
            yield "have some unknown words, and are written as incomplete throughout"
        return
    if unknown and (spans is not None or layout == "doccano"):
        yield f"have unknown words, which {layout} cannot tell from words outside spans; --format jsonl can"
    if doc.spans.get(INCORRECT_KEY):
        yield f"have rejected spans, which {layout} has no place for; --format jsonl has"
    if layout == "doccano" and "label" in _own_fields(doc):
        yield 'lose their field "label", where doccano keeps the spans'


def _own_fields(doc: Doc) -> Json:
    origin = doc.user_data.get(ORIGIN_KEY, {})
    fields = {
        key: value
        for key, value in origin.get("fields", {}).items()
        if key not in (*_STALE, *_STALE_IN_PRODIGY, "spans")
        and not (key in SPAN_FIELDS and (holds_spans(value) or value in ([], ())))
    }
    if "start" in origin:  # a part of a text, which Prodigy must not take for a repeat of the other parts
        fields.pop("_input_hash", None)
        fields["text_start"] = origin["start"]
    return fields


def _spans(doc: Doc, key: str | None) -> Sequence[Span] | None:
    """None if the Doc lacks the layer."""
    if key is None:
        spans = list(doc.ents) if doc.has_annotation("ENT_IOB") else None
    elif key in doc.spans and not is_current(doc.spans[key]):
        raise retokenized_error(key)
    else:
        spans = list(doc.spans[key]) if key in doc.spans else None
    for span in spans or ():
        if not span.label_ or not span.text.strip():
            raise ValueError(f"the span {span.text!r} needs a label and a word")
    return spans


def _unknown(doc: Doc, key: str | None) -> set[int]:
    if key is None:
        return {token.i for token in doc if token.ent_iob == 0 and not token.text.isspace()}
    stretches = doc.spans.get(incomplete_key(key), ()) if key in doc.spans else [doc[:]]
    return {token.i for span in stretches for token in span}


def _confidence(span: Span) -> Json:
    value = span._.confidence if Span.has_extension("confidence") else None
    return {"score": round(value, 6)} if isinstance(value, float) else {}


def _mark(span: Span) -> Json:
    return {"start": span.start_char, "end": span.end_char, "label": span.label_, "text": span.text} | (
        _confidence(span)
    )


def _region(number: int, span: Span) -> Json:
    """The names are those of Label Studio's own template for named entities."""
    value = {"start": span.start_char, "end": span.end_char, "text": span.text, "labels": [span.label_]}
    region = {
        "id": f"span{number}",
        "from_name": "label",
        "to_name": "text",
        "type": "labels",
        "value": value,
    }
    return region | _confidence(span)


def _in_utf16(text: str, spans: Iterable[Span]) -> list[list[int | str]]:
    doubled = [match.start() for match in TWO_UTF16_UNITS.finditer(text)]
    return [
        [*(edge + bisect_left(doubled, edge) for edge in (span.start_char, span.end_char)), span.label_]
        for span in spans
    ]
