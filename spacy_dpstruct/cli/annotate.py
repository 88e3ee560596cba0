"""`spacy dpstruct annotate`."""

import contextlib
import importlib.util
from pathlib import Path
from typing import Annotated

import spacy
import typer
from typer import Argument, Option

from ..progress import progress
from .messages import plain_messages
from .options import Code, Encoding, Model


def annotate(
    model: Model,
    input_path: Annotated[
        Path,
        Argument(metavar="INPUT", help="A text file with a document a line, JSON, .spacy, or a folder."),
    ],
    output: Annotated[Path, Argument(metavar="OUTPUT_DIR", help="The folder for the .spacy shards.")],
    workers: Annotated[int | None, Option(min=1, help="By default, one for each CPU.")] = None,
    address: Annotated[str | None, Option(help="A Ray cluster's address. By default, this machine.")] = None,
    shard_size: Annotated[int, Option(min=1, help="The characters at which a shard ends.")] = 250_000,
    text_key: Annotated[str, Option(help="For JSONL: the field that holds the text.")] = "text",
    encoding: Encoding = "utf-8-sig",
    code: Code = None,
    marginals: Annotated[
        bool, Option("--marginals", help="Also save each component's marginals, for a student to learn from.")
    ] = False,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="LAYER",
            help="For .spacy input: a layer to keep as a constraint and not write afresh, such as sents, "
            "ents, spans:KEY or all.",
        ),
    ] = None,
) -> None:
    """Annotate a large corpus in several processes, or on a cluster. A rerun skips the finished shards."""
    from ..batch import afresh, cluster, inputs, pool, shards, worker

    with plain_messages():
        if address and importlib.util.find_spec("ray") is None:
            raise ValueError("--address needs Ray: install spacy_dpstruct with its extra `ray`.")
        model = model if spacy.util.is_package(model) else str(Path(model).absolute())
        job = worker.Job(model, output.absolute(), code and code.absolute(), marginals)
        pipeline, keep = job.fingerprint(), afresh.checked_keep(keep or ())
        with shards.working_in(output):
            cut = inputs.cut_input(input_path, output, shard_size, encoding, text_key, keep)
            names, unfinished = shards.stage(progress(cut, "Reading", unit=" shards"), pipeline, output)
            if not names:
                raise ValueError(f"{input_path} holds no text.")
            shards.write_manifest(output, job.lang, names, unfinished)
            if address and unfinished:
                results = cluster.annotate_shards(job, unfinished, workers, address)
            else:
                results = pool.annotate_shards(job, unfinished, workers)
            words = 0
            with contextlib.closing(results):  # which stops the workers
                for result in progress(results, "Annotating", total=len(unfinished), unit=" shards"):
                    if result["error"]:
                        raise ValueError(result["error"])
                    words += result["words"]
            shards.write_manifest(output, job.lang, names)
    typer.echo(
        f"Wrote {len(unfinished):,} shards ({words:,} words) to {output}; "
        f"{len(names) - len(unfinished):,} were there already"
    )
