"""A corpus as shards that are annotated one by one, in any order and any number of times.

A shard's name holds a digest of the pipeline and of its input, so a file of that name is its finished result.
"""

import hashlib
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import DocBin

from ..formats.sentence import ORIGIN_KEY
from .inputs import unpack

PENDING = ".pending"
ATTEMPTS = 5  # or new workers would try for ever to finish a shard that exhausts memory
_TRANSFORMER_OUTPUT: Any = ("._.", "trf_data", None, None)


def stage(shards: Iterable[bytes], pipeline: bytes, output: Path) -> tuple[list[str], list[str]]:
    """Write the input of each unfinished shard into the pending folder. Returns all names, and those.

    pipeline: its fingerprint.
    """
    names, unfinished = [], []
    for index, data in enumerate(shards):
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
        inputs = unpack((output / PENDING / name).read_bytes(), nlp.vocab)
        for doc, origin in nlp.pipe(inputs, as_tuples=True):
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
