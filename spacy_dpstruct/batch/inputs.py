"""Texts or saved Docs, cut into shards and packed for a worker."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from ..docbins import MANIFEST, SHARD, docbin_files, read_docbin
from ..formats.source import list_files, warn_of_skipped
from ..formats.texts import SUFFIXES, Text, read_texts
from .afresh import Afresh


def cut_input(
    path: Path, output: Path, size: int, encoding: str, text_key: str, keep: list[str]
) -> Iterator[bytes]:
    """Yield the input of each shard.

    size: the characters at which a shard ends.
    keep: the layers of saved Docs that stay as constraints.
    """
    if _holds_texts(path, output):
        if keep:
            raise ValueError(f"--keep is for .spacy files, and {path} holds texts.")
        yield from cut_texts(read_texts(path, encoding, text_key), size)
        return
    files = docbin_files(path, skip=output)  # a rerun must not read its own results
    warn_of_skipped(path, files, (".spacy",))
    for file in files:
        name = file.relative_to(path).as_posix() if path.is_dir() else file.name
        for first, docs in _cut_docs(file, size):
            yield srsly.msgpack_dumps({"file": name, "first": first, "docs": docs, "keep": keep})


def _holds_texts(path: Path, output: Path) -> bool:
    """Whether the input is texts, and not saved Docs. A folder with both is refused."""
    is_output = path.resolve() == output.resolve()
    if (path / MANIFEST).exists() and not is_output:
        return False
    files = list_files(path, (*SUFFIXES, ".spacy"))
    texts = [file for file in files if file.suffix.lower() != ".spacy"]
    # Shards are passed over, as they are results that were written among the texts.
    saved = [file for file in files if file.suffix.lower() == ".spacy" and not SHARD.fullmatch(file.name)]
    if saved or (any(file.suffix == ".spacy" for file in files if file.parent == path) and not is_output):
        texts = [file for file in texts if file.suffix.lower() != ".json"]  # beside Docs, scores or settings
    if texts and saved:
        raise ValueError(
            f"{path} holds both texts, such as {texts[0]}, and saved Docs, such as {saved[0]}. "
            "Annotate each kind from a folder of its own."
        )
    return bool(texts)


def cut_texts(texts: Iterable[Text], size: int) -> Iterator[bytes]:
    return map(srsly.msgpack_dumps, _runs(((text, len(text[0])) for text in texts), size))


def _cut_docs(file: Path, size: int) -> Iterator[tuple[int, bytes]]:
    """Yield each shard's DocBin, after the number that its first Doc has in the file."""
    saved = read_docbin(file)
    # Building Docs is slow, so a file of about one shard, at five characters a word, goes as it is.
    if 5 * sum(map(len, saved.tokens)) <= 2 * size:
        if len(saved):
            yield 1, file.read_bytes()
        return
    first = 1
    for docs in _runs(((doc, len(doc.text)) for doc in saved.get_docs(Vocab())), size):
        yield first, DocBin(docs=docs, store_user_data=True).to_bytes()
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


def unpack(shard: bytes, nlp: Language) -> tuple[Iterable[tuple[str | Doc, dict[str, Any]]], list[str]]:
    """Return a shard's texts or Docs, each with its origin, and the components that must not run on them."""
    content = srsly.msgpack_loads(shard)
    if not isinstance(content, dict):
        return content, []
    afresh = Afresh(nlp, content["keep"])
    docs = enumerate(DocBin().from_bytes(content["docs"]).get_docs(nlp.vocab), content["first"])
    return ((afresh(doc), {"file": content["file"], "doc": at}) for at, doc in docs), afresh.disabled
