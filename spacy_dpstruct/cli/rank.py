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
        Argument(metavar="TEXTS", help="A text file with a text a line, JSONL, a JSON array, or a folder."),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file to write, instead of standard output.")
    ] = None,
    format: Annotated[str, Option(help="jsonl, prodigy, doccano or label-studio.")] = "jsonl",
    limit: Annotated[int | None, Option(min=1, help="Write only so many texts.")] = None,
    component: Annotated[
        str | None, Option(help="Whose doubt counts. By default, the first for spans.")
    ] = None,
    text_key: Annotated[str, Option(help="For JSONL: the field that holds the text.")] = "text",
    encoding: Encoding = "utf-8-sig",
    gpu_id: GpuId = -1,
) -> None:
    """Write texts with their predicted spans and confidences, the least certain first."""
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
