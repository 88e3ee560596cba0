"""A corpus cut into shards that are annotated one by one, in any order and any number of times.

A shard's name holds a digest of the pipeline and of its texts, so a file of that name is its finished result.
"""

import hashlib
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import spacy
import srsly
from spacy.language import Language
from spacy.tokens import DocBin

from ..formats.texts import Text

ORIGIN = "dpstruct_origin"
PENDING = ".pending"
_ATTEMPTS = 5  # Ray would try for ever to finish a shard that exhausts memory
_TRANSFORMER_OUTPUT: Any = ("._.", "trf_data", None, None)


def fingerprint(model: str) -> bytes:
    folder = spacy.util.get_package_path(model) if spacy.util.is_package(model) else Path(model)
    if not (folder / "meta.json").is_file():
        raise ValueError(f"{model} is neither a pipeline's folder nor an installed pipeline.")
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.suffix not in (".pyc", ".spacy") and PENDING not in path.parts:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


def stage(texts: Iterable[Text], pipeline: bytes, output: Path, size: int) -> tuple[list[str], list[str]]:
    """Write the texts of each unfinished shard into the pending folder. Returns all names, and those.

    pipeline: its fingerprint. size: the characters at which a shard ends.
    """
    names, unfinished = [], []
    for index, shard in enumerate(_cut(texts, size)):
        data = srsly.msgpack_dumps(shard)
        names.append(name := f"{index:06d}-{hashlib.sha256(pipeline + data).hexdigest()[:16]}")
        if not (output / f"{name}.spacy").exists():
            (output / PENDING / name).write_bytes(data)
            (output / PENDING / f"{name}.attempts").write_bytes(b"")
            unfinished.append(name)
    if strangers := {file.stem for file in output.glob("*.spacy")} - set(names):
        raise ValueError(
            f"{output} holds {len(strangers):,} .spacy file(s) from another pipeline, input or --shard-size, "
            f"such as {min(strangers)}.spacy. Remove them, or choose another folder."
        )
    return names, unfinished


def _cut(texts: Iterable[Text], size: int) -> Iterator[list[Text]]:
    shard, filled = [], 0
    for text in texts:
        shard.append(text)
        filled += len(text[0]) + 1
        if filled >= size:
            yield shard
            shard, filled = [], 0
    if shard:
        yield shard


def count_attempt(output: Path, name: str) -> None:
    with (output / PENDING / f"{name}.attempts").open("ab") as attempts:
        if attempts.tell() >= _ATTEMPTS:
            raise ValueError(
                f"{_ATTEMPTS} workers died on it. If memory ran out, lower --shard-size or --workers."
            )
        attempts.write(b".")


def annotate_shard(nlp: Language, output: Path, name: str) -> int:
    """Write one staged shard's DocBin, whole or not at all. Returns its number of words."""
    texts = srsly.msgpack_loads((output / PENDING / name).read_bytes())
    docs = DocBin(store_user_data=True)
    with nlp.memory_zone():  # or the vocabulary would grow with the corpus
        for doc, origin in nlp.pipe(texts, as_tuples=True):
            doc.user_data.pop(_TRANSFORMER_OUTPUT, None)
            doc.user_data[ORIGIN] = origin
            docs.add(doc)
    draft = output / PENDING / uuid.uuid4().hex
    draft.write_bytes(docs.to_bytes())
    draft.replace(output / f"{name}.spacy")
    return sum(map(len, docs.tokens))
