"""Docs to the JSON records that Prodigy, doccano and Label Studio import."""

import json
import math
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from spacy.tokens import Doc, Span

from ..span_groups import INCORRECT_KEY, is_current
from ..trees.storage import incomplete_key, retokenized_error
from .json_layouts import CHECKSUM_FIELD, MOVED_PREFIX, Json, spans_checksum
from .own_fields import with_own_fields
from .passages import TWO_UTF16_UNITS
from .sentence import ORIGIN_KEY

LAYOUTS = ("jsonl", "prodigy", "doccano", "label-studio")

_CONFIDENCES_KEY = "dpstruct_parts_v1"  # in `doc.user_data`, once one of our components has run


def to_record(doc: Doc, layout: str, *, spans_key: str | None = None, score: float | None = None) -> Json:
    """Write a Doc's text, spans and own fields as one record for an annotation tool.

    Args:
        doc: The Doc to write.
        layout: `jsonl`, `prodigy`, `doccano` or `label-studio`.
        spans_key: The span group to write in the place of `doc.ents`.
        score: A figure for the whole text, which goes where the tool can show it or sort by it. Label Studio
            takes it as a confidence from 0 to 1, and serves the lowest first.

    Returns:
        A dict that is ready for `json.dumps`.

    Examples:
        >>> import spacy
        >>> from spacy_dpstruct.formats import to_record
        >>> doc = spacy.blank("en")("Ada left")
        >>> doc.ents = [doc.char_span(0, 3, "PER")]
        >>> to_record(doc, "jsonl")
        {'text': 'Ada left', 'spans': [{'start': 0, 'end': 3, 'label': 'PER', 'text': 'Ada'}]}
    """
    if layout not in LAYOUTS:
        raise ValueError(f"--format must be one of {', '.join(LAYOUTS)}, not {layout!r}")
    spans = _spans(doc, spans_key)
    origin = doc.user_data.get(ORIGIN_KEY, {})
    is_predicted = (
        score is not None
        or _CONFIDENCES_KEY in doc.user_data
        or bool({"file", "without_gold"} & origin.keys())
    )
    # Unknown words look like words outside spans in a tool, so those records need a review too.
    needs_review = is_predicted or (layout != "jsonl" and bool(_unknown(doc, spans_key)))
    written: Json = {"text": doc.text}
    if layout != "label-studio":
        written |= _span_fields(doc, layout, spans, spans_key)
        marks = written.get("label", [(m["start"], m["end"], m["label"]) for m in written.get("spans", ())])
        if needs_review and written.keys() & {"label", "spans"}:
            written[CHECKSUM_FIELD] = spans_checksum(marks)
    record = with_own_fields(doc, written, layout, not needs_review)
    if layout == "label-studio":
        return {"data": record, "predictions": [] if spans is None else [_prediction(spans, score)]}
    if score is None:
        return record
    if layout == "doccano":
        return _with_score(record, score)
    meta = {} if record.get("meta") in (None, "") else record["meta"]
    return record | {"meta": _with_score(meta if isinstance(meta, dict) else {"meta": meta}, score)}


def _span_fields(doc: Doc, layout: str, spans: Sequence[Span] | None, spans_key: str | None) -> Json:
    if layout == "doccano":
        return {"label": _in_utf16(doc.text, spans or ())}
    if layout == "prodigy":
        # With tokens of its own, Prodigy would refuse a span that ends inside one.
        tokens = [
            {"text": t.text, "start": t.idx, "end": t.idx + len(t), "id": t.i, "ws": bool(t.whitespace_)}
            for t in doc
        ]
        marks = [_mark(span) | {"token_start": span.start, "token_end": span.end - 1} for span in spans or ()]
        return {"tokens": tokens} if spans is None else {"tokens": tokens, "spans": marks}
    rejected = [_mark(span) | {"answer": "reject"} for span in doc.spans.get(INCORRECT_KEY, ())]
    if spans is None and not rejected:
        return {}
    is_incomplete = spans is None or _unknown(doc, spans_key)
    return {"spans": [*map(_mark, spans or ()), *rejected]} | ({"incomplete": True} if is_incomplete else {})


def _with_score(fields: Json, score: float) -> Json:
    return fields | {"dpstruct_score" if "score" in fields else "score": float(score)}


def _prediction(spans: Sequence[Span], score: float | None) -> Json:
    if score is not None and not 0 <= score <= 1:
        raise ValueError(f"Label Studio takes a score from 0 to 1, not {score}")
    result = [_region(number, span) for number, span in enumerate(spans)]
    return {"result": result} if score is None else {"result": result, "score": float(score)}


def write_json(docs: Iterable[Doc], layout: str, spans_key: str | None) -> Iterator[str]:
    losses: Counter[str] = Counter()
    lines, has_spans = [], False
    for number, doc in enumerate(docs, start=1):
        try:
            lines.append(json.dumps(to_record(doc, layout, spans_key=spans_key)))
        except (ValueError, TypeError) as error:
            raise ValueError(f"Doc {number}: {error}") from None
        has_spans |= spans_key is None or spans_key in doc.spans
        losses.update(_losses(doc, layout, spans_key))
    if lines and not has_spans:
        raise ValueError(f"no Doc has doc.spans[{spans_key!r}]")
    for loss, count in losses.items():
        warnings.warn(f"{count} Doc(s) {loss}", stacklevel=2)
    return file_lines(lambda: map(json.loads, lines), layout)


def file_lines(records: Callable[[], Iterable[Json]], layout: str) -> Iterator[str]:
    """Yield the lines of the file that the tool imports, with a record on each.

    records: gives the records afresh on each call, since they are gone through twice.
    """
    is_array = layout == "label-studio"
    keys: Json = {}
    total = 0
    for record in records():
        keys |= dict.fromkeys(record["data"] if is_array else record)
        total += 1
    if moved := [
        f'"{key.removeprefix(MOVED_PREFIX)}" as "{key}"' for key in keys if key.startswith(MOVED_PREFIX)
    ]:
        warnings.warn(
            f"these own fields of the records are kept under other names: {', '.join(moved)}", stacklevel=2
        )
    yield from ["["] * is_array
    for number, record in enumerate(records(), start=1):
        if layout == "doccano":
            # Its importer makes a table, with NaN for a missing key or a null, which its database refuses.
            record = {key: "" if _is_null(record.get(key)) else record[key] for key in keys}
        yield json.dumps(record, ensure_ascii=False) + "," * (is_array and number < total)
    yield from ["]"] * is_array


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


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
