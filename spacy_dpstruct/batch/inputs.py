"""Texts or saved Docs, cut into shards and packed for a worker."""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import srsly
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from ..formats.source import list_files
from ..formats.texts import SUFFIXES, Text, read_texts


def cut_input(path: Path, output: Path, size: int, encoding: str, text_key: str) -> Iterator[bytes]:
    """size: the characters at which a shard ends. A folder's .spacy files are read if it has no texts."""
    files = list_files(path, (*SUFFIXES, ".spacy"))
    if any(file.suffix.lower() != ".spacy" for file in files):
        yield from cut_texts(read_texts(path, encoding, text_key), size)
        return
    own = output.resolve()
    for file in files:
        if not path.is_dir():
            yield from _cut_docs(file, file.name, size)
        elif own == path.resolve() or file.parent.resolve() != own:  # a rerun must not read its results
            yield from _cut_docs(file, file.relative_to(path).as_posix(), size)


def cut_texts(texts: Iterable[Text], size: int) -> Iterator[bytes]:
    return map(srsly.msgpack_dumps, _runs(((text, len(text[0])) for text in texts), size))


def _cut_docs(file: Path, name: str, size: int) -> Iterator[bytes]:
    data = file.read_bytes()
    try:
        saved = DocBin(store_user_data=True).from_bytes(data)
    except (ValueError, KeyError, TypeError, zlib.error) as error:
        raise ValueError(f"{file} is damaged, or is not a DocBin.") from error
    # Building Docs is slow, so a file of about one shard, at five characters a word, goes as it is.
    if 5 * sum(map(len, saved.tokens)) <= 2 * size:
        if len(saved):
            yield srsly.msgpack_dumps({"file": name, "first": 1, "docs": data})
        return
    first = 1
    for docs in _runs(((doc, len(doc.text)) for doc in saved.get_docs(Vocab())), size):
        data = DocBin(docs=docs, store_user_data=True).to_bytes()
        yield srsly.msgpack_dumps({"file": name, "first": first, "docs": data})
        first += len(docs)


def _runs(items: Iterable[tuple[Any, int]], size: int) -> Iterator[list[Any]]:
    """items: each with its characters."""
    run, filled = [], 0
    for item, characters in items:
        run.append(item)
        filled += characters + 1
        if filled >= size:
            yield run
            run, filled = [], 0
    if run:
        yield run


def unpack(shard: bytes, vocab: Vocab) -> Iterable[tuple[str | Doc, dict[str, Any]]]:
    """A shard's texts or Docs, each with its origin."""
    content = srsly.msgpack_loads(shard)
    if not isinstance(content, dict):
        return content
    docs = DocBin(store_user_data=True).from_bytes(content["docs"]).get_docs(vocab)
    return ((doc, {"file": content["file"], "doc": at}) for at, doc in enumerate(docs, content["first"]))
