"""Texts to annotate: a document a line, plain or in JSON."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.tokens import Doc

from .jsonl import parse_object
from .sentence import ORIGIN_KEY
from .source import CorpusError, list_files, read_lines

MAX_CHARACTERS = 1_000_000  # `nlp.max_length`, which a pipeline does not save
SUFFIXES = (".txt", ".jsonl", ".ndjson")  # of the files that are read in a folder
_JSON = (".jsonl", ".ndjson", ".json")

Text = tuple[str, dict[str, Any]]


def read_texts(path: Path, encoding: str, text_key: str) -> Iterator[Text]:
    """Each text of a file or folder, with its origin: the file, the line and JSONL's other fields."""
    for file in list_files(path, SUFFIXES):
        name = file.relative_to(path).as_posix() if path.is_dir() else file.name
        key = text_key if file.suffix.lower() in _JSON else None
        for number, line in read_lines(file, encoding):
            if line.strip():
                try:
                    text, fields = _parse(line, key)
                except ValueError as error:
                    raise CorpusError(file, number, str(error)) from None
                yield text, {"file": name, "line": number, "fields": fields}


def stream_docs(
    path: str | Path, nlp: Language, *, encoding: str = "utf-8-sig", text_key: str = "text"
) -> Iterator[Doc]:
    """A tokenized Doc without annotation for each line of a .txt or .jsonl file, or of a folder of them.

    One line is held at a time. `to_record` writes a record's other fields back.
    """
    for text, origin in read_texts(Path(path), encoding, text_key):
        doc = nlp.make_doc(text)
        doc.user_data[ORIGIN_KEY] = origin
        yield doc


def _parse(line: str, text_key: str | None) -> Text:
    fields = {} if text_key is None else parse_object(line, text_key)
    text = line if text_key is None else fields.pop(text_key)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"{len(text):,} characters, but spaCy takes at most {MAX_CHARACTERS:,} in a document"
        )
    try:
        if fields:
            srsly.msgpack_dumps(fields)
    except (OverflowError, ValueError) as error:
        raise ValueError(f"a field cannot be kept in a DocBin: {error}") from None
    return text, fields
