"""A corpus as shards that are annotated one by one, in any order and any number of times.

A shard's name holds a digest of the pipeline and of its input, so a file of that name is its finished result.
"""

import contextlib
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from spacy.language import Language
from spacy.tokens import DocBin

from ..docbins import PENDING, Manifest, read_docbin
from ..formats.sentence import ORIGIN_KEY
from .inputs import unpack

ATTEMPTS = 5  # or new workers would try for ever to finish a shard that exhausts memory
_TRANSFORMER_OUTPUT: Any = ("._.", "trf_data", None, None)


@contextlib.contextmanager
def working_in(output: Path) -> Iterator[None]:
    """Take the output folder for this command alone, and clear away the pending folder at the end."""
    (output / PENDING).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(output / PENDING / "lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(
            f"Another `annotate` is writing to {output}. Wait for it, or name another folder."
        ) from None
    with lock:
        try:
            yield
        finally:
            shutil.rmtree(output / PENDING, ignore_errors=True)


def stage(shards: Iterable[bytes], pipeline: bytes, output: Path) -> tuple[list[str], list[str]]:
    """Write the input of each unfinished shard into the pending folder.

    Return the names of all shards, and of the unfinished ones. pipeline: its fingerprint.
    """
    names, unfinished = [], []
    for index, data in enumerate(shards):
        names.append(name := f"{index:06d}-{hashlib.sha256(pipeline + data).hexdigest()[:16]}")
        if not _is_whole(output / f"{name}.spacy"):
            (output / PENDING / name).write_bytes(data)
            (output / PENDING / f"{name}.attempts").write_bytes(b"")
            unfinished.append(name)
    if strangers := {file.stem for file in output.glob("*.spacy")} - set(names):
        raise ValueError(
            f"{output} holds {len(strangers):,} .spacy file(s) from another pipeline, input or --shard-size, "
            f"or from other --code or options, such as {min(strangers)}.spacy. "
            "Remove them, or choose another folder."
        )
    return names, unfinished


def _is_whole(shard: Path) -> bool:
    try:
        read_docbin(shard)
    except (FileNotFoundError, ValueError):
        return False
    return True


def write_manifest(output: Path, lang: str, names: list[str], unfinished: Iterable[str] = ()) -> None:
    """Record which shards the folder must have, so that a reader can tell whether it is whole."""
    waiting, files = set(unfinished), {name: output / f"{name}.spacy" for name in names}
    sizes = {file.name: None if name in waiting else file.stat().st_size for name, file in files.items()}
    Manifest(lang, sizes).write(output)


def count_attempt(output: Path, name: str) -> None:
    with (output / PENDING / f"{name}.attempts").open("ab") as attempts:
        if attempts.tell() >= ATTEMPTS:
            raise ValueError(
                f"{ATTEMPTS} workers died on it. If memory ran out, lower --shard-size or --workers."
            )
        attempts.write(b".")


def annotate_shard(nlp: Language, output: Path, name: str) -> int:
    """Write one staged shard's DocBin, whole or not at all. Returns its number of words."""
    docs = DocBin(store_user_data=True)
    with nlp.memory_zone():  # or the vocabulary would grow with the corpus
        inputs, disabled = unpack((output / PENDING / name).read_bytes(), nlp)
        for doc, origin in nlp.pipe(inputs, as_tuples=True, disable=disabled):
            doc.user_data.pop(_TRANSFORMER_OUTPUT, None)
            doc.user_data.setdefault(ORIGIN_KEY, origin)
            docs.add(doc)
    # The draft lies in the pending folder, so that what a killed worker leaves is cleared away.
    draft = output / PENDING / uuid.uuid4().hex
    with draft.open("wb") as file:
        file.write(docs.to_bytes())
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave an empty shard that counts as finished
    draft.replace(output / f"{name}.spacy")
    return sum(map(len, docs.tokens))
