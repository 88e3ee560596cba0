"""A teacher's marginals in `doc.user_data`, from which a student learns.

The key has the form of a token extension's, as the confidences' has. Its value maps each layer to a list:
the kind of structure, the names of the labels, the bytes of the parts, and those of the sentences covered.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray
from spacy.tokens import Doc

from ..models.rows import Bools, Ints
from .parts import covered
from .user_data import MARGINALS, key_at, keys_of
from .words import Words

# `first` and `last` are both words of the part, so a span's `last` is one less than its `second` in `Parts`.
# An arc leads from the dependent `first` to the head `last`.
SOFT_LABEL = numpy.dtype(
    [
        ("first", numpy.int64),
        ("last", numpy.int64),
        ("label", numpy.uint64),  # a key of the StringStore
        ("previous", numpy.uint64),  # in a sequence, the label before; 0 at its start and elsewhere
        ("row", numpy.int64),
        ("probability", numpy.float32),
    ],
    align=True,
)
SoftLabels = NDArray[numpy.void]
# On a Doc, words are their offsets in the text, and labels count from 1 among the names. Sorted by `first`.
_SAVED = numpy.dtype(
    [("first", "<i4"), ("last", "<i4"), ("label", "<u2"), ("previous", "<u2"), ("probability", "<f4")]
)


class Marginals(NamedTuple):
    """A teacher's marginals over the words of some Docs."""

    soft_labels: SoftLabels
    sentences: SoftLabels  # those that it analysed, as spans without labels


def make_soft_labels(row: Any, first: Any, last: Any, **others: Any) -> SoftLabels:
    """Make an array of soft labels from its columns."""
    soft = numpy.zeros(len(first), dtype=SOFT_LABEL)
    for name, values in {"row": row, "first": first, "last": last, **others}.items():
        soft[name] = values
    return soft


def write_marginals(words: Words, layer: str, kind: str, marginals: Marginals) -> None:
    """Save the marginals of one layer in the user data of the words' Docs."""
    offsets = words.characters[0]
    ordered = (each[numpy.argsort(each["first"], kind="stable")] for each in marginals)
    by_doc = [words.by_doc(each["first"], each) for each in ordered]
    for (doc, _, soft), (_, _, sentences) in zip(*by_doc, strict=True):
        if len(sentences):
            keys = numpy.union1d(soft["label"], numpy.zeros(1, dtype=numpy.uint64))
            names = [doc.vocab.strings[key] for key in keys[1:].tolist()]
            saved = [kind, names, *(_packed(each, offsets, keys) for each in (soft, sentences))]
            key = key_at(MARGINALS, 0)
            doc.user_data[key] = {**doc.user_data.get(key, {}), layer: saved}


def _packed(soft: SoftLabels, offsets: Ints, keys: NDArray[numpy.uint64]) -> bytes:
    rows = numpy.empty(len(soft), dtype=_SAVED)
    rows["first"], rows["last"] = offsets[soft["first"]], offsets[soft["last"]]
    rows["label"], rows["previous"] = keys.searchsorted(soft["label"]), keys.searchsorted(soft["previous"])
    rows["probability"] = soft["probability"]
    return rows.tobytes()


def saved_marginals(doc: Doc, layer: str) -> Iterator[tuple[int, str, list[str], bytes, bytes]]:
    """Yield each saved record of a layer, preceded by the character offset from which the record counts."""
    for key in keys_of(doc, MARGINALS):
        if layer in doc.user_data[key]:
            yield key[2], *doc.user_data[key][layer]


def read_marginals(words: Words, layer: str, kind: str | None) -> tuple[Marginals | None, int]:
    """Return a layer's marginals of one kind, and the number of Docs that have another kind.

    A sentence that has lost or changed a word since it was annotated is left out.
    """
    found: list[tuple[SoftLabels, SoftLabels]] = []
    others = 0
    for number, doc in enumerate(words.docs):
        for shift, own_kind, names, *data in saved_marginals(doc, layer):
            first, end = words.offsets[number : number + 2].tolist()
            others += own_kind != kind
            if own_kind == kind and first < end:
                offsets = words.characters[0][first:end] - shift
                keys = numpy.array([0, *map(doc.vocab.strings.add, names)], dtype=numpy.uint64)
                found.append(_unpacked(data, keys, offsets, first))
    if not found:
        return None, others
    return Marginals(
        *(numpy.concatenate(each, dtype=SOFT_LABEL) for each in zip(*found, strict=True))
    ), others


def _unpacked(
    data: list[bytes], keys: NDArray[numpy.uint64], offsets: Ints, first_word: int
) -> tuple[SoftLabels, SoftLabels]:
    def unpack(packed: bytes) -> tuple[SoftLabels, Bools]:
        rows = numpy.frombuffer(packed, dtype=_SAVED)
        rows = rows[slice(*rows["first"].searchsorted([offsets[0], offsets[-1] + 1]))]
        firsts, lasts = (offsets.searchsorted(rows[end], "right") - 1 for end in ("first", "last"))
        labels = {name: keys[rows[name]] for name in ("label", "previous")}
        soft = make_soft_labels(
            0, firsts + first_word, lasts + first_word, probability=rows["probability"], **labels
        )
        return soft, (offsets[firsts] == rows["first"]) & (offsets[lasts] == rows["last"])

    (soft, fits), (sentences, is_whole) = map(unpack, data)
    if not fits.all():
        is_whole &= ~_holding(sentences, soft["first"][~fits])
    return soft[fits], sentences[is_whole]


def _holding(sentences: SoftLabels, words: Ints) -> Bools:
    """Tell for each sentence whether it holds any of the words. The words must be sorted."""
    return words.searchsorted(sentences["first"]) < words.searchsorted(sentences["last"], "right")


def taught_words(marginals: Marginals, count: int) -> Bools:
    """Tell for each of `count` words whether the teacher analysed its sentence."""
    taught = numpy.zeros(count, dtype=bool)
    taught[covered(marginals.sentences["first"], marginals.sentences["last"] + 1)] = True
    return taught
