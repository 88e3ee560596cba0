"""Training and measuring in processes of their own, so that time, memory and threads are one job's."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spacy.cli.init_config import init_config


def run(module: str, *arguments: object, threads: int = 1, stdout: Any = None) -> str:
    """Run `python -m module`, with its output on standard error. A failure ends this process too."""
    limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    command = [sys.executable, "-m", module, *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | limits, stdout=stdout or sys.stderr, text=True)
    if result.returncode:
        sys.exit(result.returncode)
    return result.stdout


def train(config: Path, corpus: Path, output: Path, options: Mapping[str, object]) -> None:
    """options: overrides of the config, and `score` if wanted. See benchmarks/training/timed_training.py."""
    paths = {f"paths.{split}": corpus / f"{split}.spacy" for split in ("train", "dev")}
    words = [word for key, value in (paths | dict(options)).items() for word in (f"--{key}", value)]
    run("benchmarks.training.timed_training", config, output, *words)


def training_record(output: Path) -> dict[str, Any] | None:
    """What a finished training wrote."""
    path = output / "training.json"
    return json.loads(path.read_text()) if path.exists() else None


def measure(what: str, *paths: Path, threads: int = 1) -> Any:
    """See benchmarks/training/measure.py."""
    return json.loads(
        run("benchmarks.training.measure", what, *paths, threads=threads, stdout=subprocess.PIPE)
    )


def write_stock_config(path: Path, lang: str, pipeline: str, *, batch_words: int | None = None) -> Path:
    """spaCy's efficiency preset for components such as `tagger,parser`."""
    config = init_config(lang=lang, pipeline=pipeline.split(","), optimize="efficiency")
    if batch_words:  # a schedule, which no override can replace
        config["training"]["batcher"]["size"] = batch_words
    path.parent.mkdir(parents=True, exist_ok=True)
    config.to_disk(path, interpolate=False)
    return path
