"""Texts to annotate: a document a line, or the records of a JSON file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.tokens import Doc

from .json_layouts import check_has_text
from .json_values import check_encodable, read_values
from .label_studio import find_text, is_task
from .sentence import ORIGIN_KEY
from .source import Notes, Source, list_files, warn_of_skipped

MAX_CHARACTERS = 1_000_000  # `nlp.max_length`, which a pipeline does not save
_JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".txt", *_JSON)  # of the files that are read in a folder

Text = tuple[str, dict[str, Any]]


def read_texts(path: Path, encoding: str, text_key: str) -> Iterator[Text]:
    """Each text of a file or folder, with its origin: the file, the line or record, and its other fields."""
    files = list_files(path, SUFFIXES)
    warn_of_skipped(path, files, SUFFIXES)
    for file in files:
        name = file.relative_to(path).as_posix() if path.is_dir() else file.name
        source, is_json = Source(file, encoding, Notes()), file.suffix.lower() in _JSON
        for number, value in read_values(source) if is_json else source.lines():
            if is_json or value.strip():
                with source.at(number):
                    text, fields = _parse(value, text_key)
                yield text, {"file": name, "line": number, "fields": fields}


def stream_docs(
    path: str | Path, nlp: Language, *, encoding: str = "utf-8-sig", text_key: str = "text"
) -> Iterator[Doc]:
    """Tokenize each line of a text file, or each record of a JSON file, without holding the whole file.

    One line is in memory at a time, but a JSON array is read whole. A Doc's `user_data["dpstruct_origin"]`
    holds its `file`, its `line` and the record's other `fields`, which `to_record` writes back.

    Args:
        path: A file, or a folder of `.txt`, `.jsonl`, `.ndjson` and `.json` files.
        nlp: The pipeline whose tokenizer is used. Its components do not run.
        encoding: The files' encoding. The default is UTF-8, with or without a byte-order mark.
        text_key: The field of a record that holds its text.

    Yields:
        A Doc without annotation for each text.

    Examples:
        >>> import pathlib, spacy
        >>> from spacy_dpstruct.formats import stream_docs
        >>> _ = pathlib.Path("texts.jsonl").write_text('{"text": "Owls hunt.", "id": 7}')
        >>> (doc,) = stream_docs("texts.jsonl", spacy.blank("en"))
        >>> doc.text, doc.user_data["dpstruct_origin"]
        ('Owls hunt.', {'file': 'texts.jsonl', 'line': 1, 'fields': {'id': 7}})
    """
    for text, origin in read_texts(Path(path), encoding, text_key):
        doc = nlp.make_doc(text)
        doc.user_data[ORIGIN_KEY] = origin
        yield doc


def _parse(value: Any, text_key: str) -> Text:
    fields: Any = {text_key: value} if isinstance(value, str) else value
    if is_task(fields, text_key):
        data = fields.pop("data")
        fields, text_key = fields | data, find_text(data, text_key)
        check_has_text(fields[text_key])
    if not isinstance(fields, dict) or not isinstance(fields.get(text_key), str):
        raise ValueError(f'expected an object with a "{text_key}" string')
    text = fields.pop(text_key)
    check_encodable(text)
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
