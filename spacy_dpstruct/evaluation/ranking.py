"""Texts in order of a pipeline's doubt about them, for people to label."""

import contextlib
import itertools
import json
import math
import os
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

import numpy
from spacy.language import Language
from spacy.tokens import Doc

from ..annotations.targets.spans import SpanGroup
from ..components.pipe import StructuredPipe
from ..formats.json_writer import file_lines, to_record
from .pipelines import our_components


def ranking_component(nlp: Language, name: str | None) -> StructuredPipe:
    """The component of that name, or else the first that finds entities or other spans."""
    pipes = [pipe for pipe in our_components(nlp) if pipe.target.name not in ("words", "roles")]
    for pipe in pipes:
        if pipe.name == name or (name is None and pipe.target.name in ("ents", "spans")):
            return pipe
    choices = (
        ", ".join(pipe.name for pipe in pipes)
        or "none: the pipeline has no such component of spacy_dpstruct's"
    )
    raise ValueError(f"--component must name the component whose doubt counts. The choices are {choices}.")


def uncertainties(pipe: StructuredPipe, docs: list[Doc]) -> list[float]:
    """Each Doc's entropy in nats a word, since a word is what labelling costs."""
    chunked = pipe.read_presets(docs)
    offsets = chunked.words.offsets
    of_chunk = offsets.searchsorted(chunked.chunks.starts, "right") - 1
    totals = numpy.bincount(of_chunk, pipe.chunk_entropies(chunked), minlength=len(docs))
    return (totals / numpy.diff(offsets).clip(min=1)).tolist()


def ranked_records(
    nlp: Language, pipe: StructuredPipe, read: Iterator[Doc], layout: str, limit: int | None
) -> Iterator[str]:
    """Yield the lines of the tool's file, least certain first. A temporary database sorts them on disk."""
    with _temporary_database() as database:
        database.execute("CREATE TABLE texts (uncertainty REAL, record TEXT)")
        while True:
            with nlp.memory_zone():  # or the vocabulary would grow with the corpus
                if not (docs := list(itertools.islice(read, min(nlp.batch_size, 256)))):
                    break
                database.executemany("INSERT INTO texts VALUES (?, ?)", _rows(nlp, pipe, docs, layout))
        if not database.execute("SELECT 1 FROM texts").fetchone():
            return
        query = "SELECT record FROM texts ORDER BY uncertainty DESC, rowid LIMIT ?"
        yield from file_lines(
            lambda: (json.loads(row) for (row,) in database.execute(query, (limit or -1,))), layout
        )


@contextlib.contextmanager
def _temporary_database() -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect("")) as database:
            yield database
    except sqlite3.OperationalError as error:
        folder = (
            os.environ.get("SQLITE_TMPDIR") or os.environ.get("TMPDIR") or "/var/tmp"
        )  # as SQLite chooses
        raise OSError(
            f"The records cannot be written to their temporary file in {folder}: {error}. "
            "Make room there, or set SQLITE_TMPDIR to another folder."
        ) from None


def _rows(nlp: Language, pipe: StructuredPipe, docs: list[Doc], layout: str) -> Iterable[tuple[float, Any]]:
    spans_key = pipe.target.key if isinstance(pipe.target, SpanGroup) else None
    docs = list(nlp.pipe(docs))
    for doc, entropy in zip(docs, uncertainties(pipe, docs), strict=True):
        # Label Studio wants a confidence from 0 to 1. Rounding can leave an entropy just below 0.
        score = math.exp(-max(entropy, 0)) if layout == "label-studio" else entropy
        yield entropy, json.dumps(to_record(doc, layout, spans_key=spans_key, score=score))
