"""What a component leaves in `doc.user_data`: the probability and the author of each part that it wrote.

The value maps each layer to the bytes of its rows, sorted by `start`.
"""

import bisect
import functools
import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy
from numpy.typing import NDArray
from spacy.tokens import Doc

from ..models.rows import Bools
from .constraints import Constraints
from .parts import Parts
from .targets import Target
from .user_data import CONFIDENCES, drop_layer, key_at, keys_of
from .words import Words

_KEY = key_at(CONFIDENCES, 0)
_ROW = numpy.dtype(
    [
        ("start", "<i4"),
        ("end", "<i4"),
        ("label", "<u8"),
        ("confidence", "<f4"),
        ("unlabelled_confidence", "<f4"),
        ("author", "<u4"),  # a hash of the component's name; 0 for a part that none of ours predicted
    ]
)


@functools.cache
def _author(name: str) -> int:
    return zlib.crc32(name.encode()) or 1


def has_layer(doc: Doc, layer: str) -> bool:
    return any(layer in doc.user_data[key] for key in keys_of(doc, CONFIDENCES))


def consolidate(doc: Doc) -> None:
    """Keep only the rows of this Doc's own text, under one key.

    `Doc.from_docs` leaves a key for each Doc, and `Span.as_doc` the rows of the whole Doc.
    """
    size = doc[-1].idx + len(doc[-1]) if len(doc) else 0
    layers = defaultdict(list)
    for key in sorted(keys := keys_of(doc, CONFIDENCES), key=lambda key: key[2]):
        for layer, data in doc.user_data.get(key, {}).items():
            rows = numpy.frombuffer(data, dtype=_ROW)
            first, last = (bisect.bisect_left(rows["start"], edge - key[2]) for edge in (0, size))
            own = rows[first:last].copy()
            own["start"] += key[2]
            own["end"] += key[2]
            layers[layer].append(own.tobytes())
    if keys:
        doc.user_data[_KEY] = {layer: b"".join(runs) for layer, runs in layers.items()}
    for key in set(keys) - {_KEY}:
        doc.user_data.pop(key, None)


def rows_at(doc: Doc, layers: tuple[str, ...], start: int) -> Iterator[numpy.void]:
    """The row of each part that starts at a character. The layer "spans" is any group."""
    yield from _rows_at(doc, layers, start)
    # Only after a miss, since the search reads all of the Doc's user data.
    if any(key != _KEY for key in keys_of(doc, CONFIDENCES)):
        consolidate(doc)
        yield from _rows_at(doc, layers, start)


def _rows_at(doc: Doc, layers: tuple[str, ...], start: int) -> Iterator[numpy.void]:
    for layer in layers:
        for name, data in doc.user_data.get(_KEY, {}).items():
            if name.partition(":")[0] == layer:
                rows = numpy.frombuffer(data, dtype=_ROW)
                index = bisect.bisect_left(rows["start"], start)
                while index < len(rows) and rows[index]["start"] == start:
                    yield rows[index]
                    index += 1


def _saved_rows(doc: Doc, layer: str) -> dict[tuple[int, int, int], list[Any]]:
    """Map the start, end and label of each of a layer's rows to the rest of the row."""
    return {
        (start + key[2], end + key[2], label): rest
        for key in keys_of(doc, CONFIDENCES)
        for start, end, label, *rest in numpy.frombuffer(doc.user_data[key].get(layer, b""), _ROW).tolist()
    }


def _recorded(target: Target, words: Words, parts: Parts) -> NDArray[numpy.void]:
    """The row that each part has on its Doc. A part without one is certain and has no author."""
    rows = numpy.zeros(len(parts), dtype=_ROW)
    rows["start"], rows["end"] = target.characters(words, parts)
    rows["label"], rows["confidence"], rows["unlabelled_confidence"] = parts["label"], 1.0, 1.0
    for doc, _, own in words.by_doc(parts["first"], rows):
        if len(own) and (old := _saved_rows(doc, target.layer)):
            own[:] = [(*row[:3], *old.get(row[:3], row[3:])) for row in own.tolist()]
    return rows


def authored_by(name: str, target: Target, words: Words, parts: Parts) -> Bools:
    return _recorded(target, words, parts)["author"] == _author(name)


def read_confidences(target: Target, words: Words, parts: Parts) -> NDArray[numpy.float32]:
    return _recorded(target, words, parts)["confidence"]


def corrected_words(target: Target, words: Words, known: Constraints) -> Bools:
    """Tell for each word whether a part that starts there differs from what a component recorded.

    known: the layer as the Docs have it now. A Doc that has no record, or nothing of the layer, is unchanged.
    """
    corrected, offsets = numpy.zeros(len(words), dtype=bool), words.characters[0]
    columns = (*target.characters(words, known.parts), known.parts["label"])
    parts = list(zip(*(column.tolist() for column in columns), strict=True))
    bounds = itertools.pairwise(words.offsets.tolist())
    for (doc, _, own), (first, end) in zip(words.by_doc(known.parts["first"], parts), bounds, strict=True):
        if not has_layer(doc, target.layer) or not (len(own) or known.complete[first:end].any()):
            continue
        if starts := [start for start, _, _ in _saved_rows(doc, target.layer).keys() ^ set(own)]:
            corrected[first:end] = numpy.isin(offsets[first:end], starts)
    return corrected


def record(name: str, target: Target, words: Words, parts: Parts) -> None:
    """Replace the layer's rows. Presets keep the rows they had, and get their probabilities from them."""
    rows = numpy.empty(len(parts), dtype=_ROW)
    rows["start"], rows["end"] = target.characters(words, parts)
    rows["author"] = _author(name)
    for column in ("label", "confidence", "unlabelled_confidence"):
        rows[column] = parts[column]
    if numpy.count_nonzero(preset := parts["preset"]):
        rows[preset] = _recorded(target, words, parts[preset])
        parts["confidence"] = rows["confidence"]
    for doc, _, own in words.by_doc(parts["first"], rows):
        drop_layer(doc, target.layer)
        doc.user_data[_KEY] = {**doc.user_data.get(_KEY, {}), target.layer: own.tobytes()}
