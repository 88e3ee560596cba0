"""`spacy dpstruct annotate`."""

import importlib.util
import shutil
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..progress import progress
from .messages import plain_messages
from .options import Code, Encoding, Model


def annotate(
    model: Model,
    input_path: Annotated[
        Path,
        Argument(metavar="INPUT", help="A text file with a document a line, JSONL, or a folder of them."),
    ],
    output: Annotated[Path, Argument(metavar="OUTPUT_DIR", help="The folder for the .spacy shards.")],
    workers: Annotated[int | None, Option(min=1, help="By default, one for each CPU.")] = None,
    address: Annotated[str | None, Option(help="A Ray cluster's address. By default, this machine.")] = None,
    shard_size: Annotated[int, Option(min=1, help="The characters at which a shard ends.")] = 250_000,
    text_key: Annotated[str, Option(help="For JSONL: the field that holds the text.")] = "text",
    encoding: Encoding = "utf-8-sig",
    code: Code = None,
) -> None:
    """Annotate a large corpus on Ray workers. A rerun skips the shards that are finished."""
    from ..batch import cluster, shards
    from ..formats.texts import read_texts

    with plain_messages():
        if importlib.util.find_spec("ray") is None:
            raise ValueError("This command needs Ray: install spacy_dpstruct with its extra `ray`.")
        pipeline = shards.fingerprint(model)
        (output / shards.PENDING).mkdir(parents=True, exist_ok=True)
        try:
            texts = progress(read_texts(input_path, encoding, text_key), "Reading", unit=" texts")
            names, unfinished = shards.stage(texts, pipeline, output, shard_size)
            if not names:
                raise ValueError(f"{input_path} holds no text.")
            words = 0
            if unfinished:
                counts = cluster.annotate_shards(
                    model, output, unfinished, address=address, workers=workers, code=code
                )
                words = sum(progress(counts, "Annotating", total=len(unfinished), unit=" shards"))
        finally:
            shutil.rmtree(output / shards.PENDING, ignore_errors=True)
    typer.echo(
        f"Wrote {len(unfinished):,} shards ({words:,} words) to {output}; "
        f"{len(names) - len(unfinished):,} were there already"
    )
