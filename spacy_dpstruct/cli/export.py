"""`spacy dpstruct export`."""

from pathlib import Path
from typing import Annotated

import typer
from spacy.tokens import DocBin
from spacy.vocab import Vocab
from typer import Argument, Option

from ..files import replacing
from ..progress import progress
from .messages import plain_messages


def export(
    input_path: Annotated[Path, Argument(metavar="INPUT", help="The .spacy file to export.")],
    format: Annotated[
        str, Option(help="conllu, columns, brackets, words, jsonl, prodigy, doccano or label-studio.")
    ],
    columns: Annotated[
        str | None,
        Option(
            help="For columns: which to write, from word, tag, pos, ents, spans, spans:KEY, sent, misc "
            "and _. By default word,ents."
        ),
    ] = None,
    tree_key: Annotated[str, Option(help="The span group that holds the trees.")] = "constituents",
    spans_key: Annotated[
        str | None, Option(help="For the JSON formats: write this span group instead of doc.ents.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The file to write, instead of standard output.")
    ] = None,
) -> None:
    """Write a .spacy file as a corpus, in UTF-8."""
    from ..annotations.getters import register_confidences
    from ..formats import format_corpus

    with plain_messages():
        if output is not None and (output.suffix == ".spacy" or output.is_dir()):
            raise ValueError(f"--output must be a file that is no .spacy file, not {output}")
        register_confidences()
        data = input_path.read_bytes()
        try:
            corpus = DocBin().from_bytes(data)
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{input_path} is not a .spacy file, or is damaged") from None
        docs = progress(corpus.get_docs(Vocab()), "Writing", total=len(corpus), unit=" Docs")
        text = format_corpus(docs, format, columns=columns, tree_key=tree_key, spans_key=spans_key)
        # As bytes, so that the locale chooses neither the encoding nor the line ending.
        if output is None:
            typer.echo(text.encode(), nl=False)
        else:
            with replacing(output) as draft:
                draft.write_bytes(text.encode())
