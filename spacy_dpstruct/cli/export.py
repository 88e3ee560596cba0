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
    input_path: Annotated[Path, Argument(metavar="INPUT", help="A `.spacy` file, or a folder of them.")],
    format: Annotated[
        str,
        Option(
            metavar="NAME",
            help="`conllu`, `columns`, `brackets`, `words`, `jsonl`, `prodigy`, `doccano` or `label-studio`.",
        ),
    ],
    columns: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="For `columns`: the columns to write, named as for `convert`. The default is `word,ents`.",
        ),
    ] = None,
    tree_key: Annotated[
        str, Option(metavar="KEY", help="The span group that holds the trees.")
    ] = "constituents",
    spans_key: Annotated[
        str | None,
        Option(
            metavar="KEY", help="For the JSON formats: the span group to write in the place of `doc.ents`."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The file to write. Unlike a shell's `>`, this replaces a file only when the new one is "
            "complete. By default the corpus goes to standard output.",
        ),
    ] = None,
) -> None:
    """Write `.spacy` files in a corpus format.

    \b
    Examples:
      spacy dpstruct export predicted.spacy --format conllu --output predicted.conllu
      spacy dpstruct export predicted.spacy --format label-studio --output tasks.json

    The output is UTF-8. A folder is exported as one corpus, in the order of its files' names. All of it is
    held in memory, so export a very large folder file by file.

    For CoNLL-U, columns, brackets and words, the command reads its own output back, and warns where words,
    tags or spans would return changed. It also names the span groups that it leaves out.
    """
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
