"""`spacy dpstruct rank`."""

from pathlib import Path
from typing import Annotated

import spacy
from typer import Argument, Option

from ..files import check_output, writing
from ..progress import progress
from .messages import plain_messages
from .options import Encoding, GpuId, Model
from .pipelines import pipeline_files


def rank(
    model: Model,
    texts: Annotated[
        Path,
        Argument(
            metavar="TEXTS",
            help="A text file with a text on each line, a JSON file or a folder, as `annotate` reads them.",
        ),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write. By default the records go to standard output.",
        ),
    ] = None,
    format: Annotated[
        str,
        Option(metavar="NAME", help="The records' layout: `jsonl`, `prodigy`, `doccano` or `label-studio`."),
    ] = "jsonl",
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Write only the first so many texts.")
    ] = None,
    component: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The component whose entropy counts. By default it is the first one for entities or spans.",
        ),
    ] = None,
    text_key: Annotated[str, Option(metavar="KEY", help="The JSON field that holds the text.")] = "text",
    encoding: Encoding = "utf-8-sig",
    gpu_id: GpuId = -1,
) -> None:
    """Sort texts by a pipeline's doubt, to label them next.

    \b
    Example:
      spacy dpstruct rank en_dpstruct_sm texts.jsonl --format prodigy --output next.jsonl

    The command writes each text with its predicted spans and their confidences. The texts with the most
    entropy a word come first. The records wait in a temporary file, so memory does not grow with their
    number.
    """
    from ..evaluation.ranking import ranked_records, ranking_component
    from ..formats.texts import stream_docs

    with plain_messages():
        check_output(output, texts, *pipeline_files(model))
        if gpu_id >= 0:
            spacy.require_gpu(gpu_id)
        nlp = spacy.load(model)
        pipe = ranking_component(nlp, component)
        docs = progress(
            stream_docs(texts, nlp, encoding=encoding, text_key=text_key), "Ranking", unit=" texts"
        )
        lines = ranked_records(nlp, pipe, iter(docs), format, limit)
        with writing(output) as file:
            if not sum(file.write(f"{line}\n".encode()) for line in lines):
                raise ValueError(f"{texts} holds no text.")
