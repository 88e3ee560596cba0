"""`spacy dpstruct export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from spacy.tokens import Doc
from spacy.vocab import Vocab
from typer import Argument, Option

from ..docbins import MANIFEST, docbin_files, read_docbin
from ..files import check_output, writing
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

    with plain_messages():
        if output is not None and (output.suffix == ".spacy" or output.is_dir()):
            raise ValueError(f"--output must be a file that is no .spacy file, not {output}")
        files = docbin_files(input_path)
        check_output(output, *files, input_path / MANIFEST)
        register_confidences()
        docs = _read_docs(files)
        text = format_corpus(docs, format, columns=columns, tree_key=tree_key, spans_key=spans_key)
        with writing(output) as file:
            file.write(text.encode())


def _read_docs(files: list[Path]) -> Iterator[Doc]:
    for file in files:
        corpus = read_docbin(file)
        yield from progress(corpus.get_docs(Vocab()), "Writing", total=len(corpus), unit=" Docs")
