"""What a component leaves in `doc.user_data`: the probability and the author of each part that it wrote.

The key has the form of a token extension's, as spaCy shifts those in `Doc.from_docs` and `Span.as_doc`.
Offsets count from the key's. The value maps each layer to the bytes of its rows, sorted by `start`.
"""

import bisect
import functools
import zlib
from collections.abc import Iterator
from typing import Any

import numpy
from numpy.typing import NDArray
from spacy.tokens import Doc

from ..models.rows import Bools
from .parts import Parts
from .targets import Target
from .words import Words

_NAME = "dpstruct_parts_v1"
_KEY: Any = ("._.", _NAME, 0, None)
_ROW = numpy.dtype(
    [
        ("start", "<i4"),
        ("end", "<i4"),
        ("label", "<u8"),
        ("labelled", "<f4"),
        ("unlabelled", "<f4"),
        ("author", "<u4"),  # a hash of the component's name; 0 for a part that none of ours predicted
    ]
)


def _keys(doc: Doc) -> list[Any]:
    return [key for key in doc.user_data if isinstance(key, tuple) and len(key) == 4 and key[1] == _NAME]


def _likeliest_keys_first(doc: Doc) -> Iterator[Any]:
    if _KEY in doc.user_data:
        yield _KEY
    yield from (key for key in _keys(doc) if key != _KEY)


@functools.cache
def _author(name: str) -> int:
    return zlib.crc32(name.encode()) or 1


def has_layer(doc: Doc, layer: str) -> bool:
    return any(layer in doc.user_data[key] for key in _keys(doc))


def rows_at(doc: Doc, layer: str, start: int) -> Iterator[tuple[int, numpy.void]]:
    """The end offset and row of each part that starts at a character. The layer "spans" is any group."""
    for key in _likeliest_keys_first(doc):
        for name, data in doc.user_data[key].items():
            if name.partition(":")[0] == layer:
                rows = numpy.frombuffer(data, dtype=_ROW)
                index = bisect.bisect_left(rows["start"], start - key[2])
                while index < len(rows) and rows[index]["start"] == start - key[2]:
                    yield int(rows[index]["end"]) + key[2], rows[index]
                    index += 1


def _recorded(target: Target, words: Words, parts: Parts) -> NDArray[numpy.void]:
    """The row that each part has on its Doc. A part without one is certain and has no author."""
    rows = numpy.zeros(len(parts), dtype=_ROW)
    rows["start"], rows["end"] = target.characters(words, parts)
    rows["label"], rows["labelled"], rows["unlabelled"] = parts["label"], 1.0, 1.0
    for doc, _, own in words.by_doc(parts["first"], rows):
        old = {}
        for key in _keys(doc) if len(own) else ():
            for start, end, label, *rest in numpy.frombuffer(
                doc.user_data[key].get(target.layer, b""), _ROW
            ).tolist():
                old[start + key[2], end + key[2], label] = rest
        if old:
            own[:] = [(*row[:3], *old.get(row[:3], row[3:])) for row in own.tolist()]
    return rows


def authored_by(name: str, target: Target, words: Words, parts: Parts) -> Bools:
    return _recorded(target, words, parts)["author"] == _author(name)


def confidences(target: Target, words: Words, parts: Parts) -> NDArray[numpy.float32]:
    return _recorded(target, words, parts)["labelled"]


def record(name: str, target: Target, words: Words, parts: Parts) -> None:
    """Replace the layer's rows. Held parts keep the rows they had, and get their probabilities from them."""
    rows = numpy.empty(len(parts), dtype=_ROW)
    rows["start"], rows["end"] = target.characters(words, parts)
    rows["author"] = _author(name)
    for column in ("label", "labelled", "unlabelled"):
        rows[column] = parts[column]
    if numpy.count_nonzero(held := parts["held"]):
        rows[held] = _recorded(target, words, parts[held])
        parts["labelled"] = rows["labelled"]
    for doc, _, own in words.by_doc(parts["first"], rows):
        # New dicts, because `Span.as_doc` and `Doc.from_docs` may share the old ones.
        for key in _keys(doc):
            doc.user_data[key] = {
                layer: data for layer, data in doc.user_data[key].items() if layer != target.layer
            }
        doc.user_data.setdefault(_KEY, {})[target.layer] = own.tobytes()
