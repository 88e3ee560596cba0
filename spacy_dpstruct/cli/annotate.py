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
from .options import Code, Enable, Encoding, Model


def annotate(
    model: Model,
    input_path: Annotated[
        Path,
        Argument(
            metavar="INPUT",
            help="A text file, a JSON file or a `.spacy` file; or a folder of texts, or of `.spacy` files.",
        ),
    ],
    output: Annotated[Path, Argument(metavar="OUTPUT_DIR", help="The folder for the shards.")],
    workers: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="The number of workers. Each loads the pipeline once, and has one thread. By default "
            "there is one for each CPU.",
        ),
    ] = None,
    address: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="A Ray cluster, such as `head:6379`; `auto` on one of its nodes; or `local` for a private "
            "Ray on this machine. It needs the extra `ray`. By default the workers are plain "
            "processes on this machine.",
        ),
    ] = None,
    shard_size: Annotated[
        int,
        Option(
            min=1,
            metavar="N",
            help="The number of characters at which a shard ends. A worker holds one shard at a time.",
        ),
    ] = 250_000,
    text_key: Annotated[str, Option(metavar="KEY", help="The JSON field that holds the text.")] = "text",
    encoding: Encoding = "utf-8-sig",
    code: Code = None,
    enable: Enable = None,
    marginals: Annotated[
        bool, Option("--marginals", help="Also save each component's marginals, for a student to learn from.")
    ] = False,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="LAYER",
            help="For saved Docs: a layer that the pipeline keeps and decodes around. It is `tag`, `pos`, "
            "`morph`, `lemma`, `sents`, `ents`, `heads`, `roles`, `spans:KEY`, `words` or `all`. "
            "Repeat it for several.",
        ),
    ] = None,
) -> None:
    """Annotate a large corpus, in processes or on a cluster.

    \b
    Examples:
      spacy dpstruct annotate en_dpstruct_sm texts.txt annotated
      spacy dpstruct annotate training/model-best treebank.spacy parsed --keep sents

    The command writes `.spacy` shards, whose names sort in the order of the input.
    `spacy_dpstruct.read_annotated` reads them back. If a run is interrupted, give the same command again: it
    skips the finished shards.

    A document is a line of a text file that is not blank, or an object of a JSON file, on a line or in an
    array. It has at most 1,000,000 characters. In a folder, the `.txt`, `.jsonl`, `.ndjson` and `.json` files
    are read, and a warning names any others.

    With saved Docs as the input, the pipeline writes its own annotations afresh. The Docs keep their
    words, their user data and every other annotation.
    """
    from ..batch import afresh, cluster, inputs, pool, shards, worker

    with plain_messages():
        if address and importlib.util.find_spec("ray") is None:
            raise ValueError("--address needs Ray: install spacy_dpstruct with its extra `ray`.")
        model = model if spacy.util.is_package(model) else str(Path(model).absolute())
        job = worker.Job(model, output.absolute(), code and code.absolute(), marginals, tuple(enable or ()))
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
