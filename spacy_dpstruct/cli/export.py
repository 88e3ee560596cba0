"""`spacy dpstruct export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab
from typer import Argument, Option

from ..files import replacing
from ..progress import progress
from .messages import plain_messages


def export(
    input_path: Annotated[Path, Argument(metavar="INPUT", help="A .spacy file, or a folder of them.")],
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
    """Write .spacy files as one corpus, in UTF-8."""
    from ..annotations.getters import register_confidences
    from ..formats import format_corpus
    from ..formats.source import list_files

    with plain_messages():
        if output is not None and (output.suffix == ".spacy" or output.is_dir()):
            raise ValueError(f"--output must be a file that is no .spacy file, not {output}")
        register_confidences()
        docs = _read_docs(list_files(input_path, (".spacy",)))
        text = format_corpus(docs, format, columns=columns, tree_key=tree_key, spans_key=spans_key)
        # As bytes, so that the locale chooses neither the encoding nor the line ending.
        if output is None:
            typer.echo(text.encode(), nl=False)
        else:
            with replacing(output) as draft:
                draft.write_bytes(text.encode())


def _read_docs(files: list[Path]) -> Iterator[Doc]:
    for file in files:
        data = file.read_bytes()
        try:
            corpus = DocBin().from_bytes(data)
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{file} is not a .spacy file, or is damaged") from None
        yield from progress(corpus.get_docs(Vocab()), "Writing", total=len(corpus), unit=" Docs")
