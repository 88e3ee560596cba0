"""What a worker does, on this machine or on a cluster."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import spacy
import srsly
from spacy.language import Language

from ..docbins import MANIFEST, PENDING
from ..evaluation.pipelines import enable_components, our_components
from .shards import annotate_shard, count_attempt


class Job(NamedTuple):
    """All that a worker needs to know. Paths are absolute."""

    model: str
    output: Path
    code: Path | None = None
    marginals: bool = False
    enabled: tuple[str, ...] = ()

    def load(self) -> Language:
        """The pipeline, ready to annotate."""
        if self.code is not None:
            spacy.util.import_file("python_code", self.code)
        nlp = spacy.load(self.model)
        enable_components(nlp, self.enabled)
        if self.marginals:
            if not (teachers := [pipe for pipe in our_components(nlp) if pipe.task.marginals_kind]):
                raise ValueError(
                    f"No component of {self.model} has marginals to save. Leave out --marginals: a student "
                    "learns from plain annotations too."
                )
            for pipe in teachers:
                pipe.saves_marginals = True
        return nlp

    @property
    def folder(self) -> Path:
        """The folder of the pipeline, or of its package."""
        model = self.model
        folder = spacy.util.get_package_path(model) if spacy.util.is_package(model) else Path(model)
        if not (folder / "meta.json").is_file():
            raise ValueError(f"{model} is neither a pipeline's folder nor an installed pipeline.")
        return folder

    @property
    def lang(self) -> str:
        return srsly.read_json(self.folder / "meta.json")["lang"]

    def fingerprint(self) -> bytes:
        """Return a digest of the pipeline's files, the code, and the options that change the annotations."""
        digest = hashlib.sha256(
            b"marginals" * self.marginals + (self.code.read_bytes() if self.code else b"")
        )
        digest.update(" ".join(sorted(set(self.enabled))).encode())
        for path in sorted(self.folder.rglob("*")):
            if (
                path.is_file()
                and path.suffix not in (".pyc", ".spacy")
                and {PENDING, MANIFEST}.isdisjoint(path.parts)
            ):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.digest()


class Worker:
    """Annotates the shard named `row["item"]`, and loads the pipeline for its first."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.nlp: Language | None = None

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        """Mistakes of the user's come back as text, as Ray would bury them in its own tracebacks."""
        try:
            count_attempt(self.job.output, row["item"])  # first, as loading may be what kills the worker
            if self.nlp is None:
                self.nlp = self.job.load()
            return {"words": annotate_shard(self.nlp, self.job.output, row["item"]), "error": ""}
        except (ValueError, OSError) as error:
            return {"words": 0, "error": f"A worker could not annotate the shard {row['item']}: {error}"}
