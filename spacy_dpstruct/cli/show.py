"""`spacy dpstruct show`."""

from pathlib import Path
from typing import Annotated

import spacy
import typer
from typer import Argument, Option

from ..files import check_output, writing
from .messages import plain_messages
from .options import Code, Model, import_code
from .pipelines import pipeline_files


def show(
    model: Model,
    text: Annotated[str, Argument(metavar="TEXT", help="The text itself, in quotes.")],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Also draw the analysis on this HTML page, which has no script and needs no other file. "
            "Doubtful parts are paler, and pointing at a part shows its confidence. Without the extra "
            "`trees`, the page has the tree in brackets.",
        ),
    ] = None,
    code: Code = None,
) -> None:
    """Print a pipeline's analysis of one text.

    \b
    Example:
      spacy dpstruct show en_dpstruct_sm "Anna Berg will open an office in Madrid." --output page.html

    Each sentence gets a table of its words, tags, entities and heads, as far as the pipeline has those
    layers. A multiword token has a row for each word. The tree, the frames of semantic roles and any other
    spans follow. Components for trees and roles run even if the pipeline has them disabled. Except in the
    tree, a confidence under 0.9 is printed after its annotation.
    """
    from .analysis import analyse, as_text
    from .page import as_page

    import_code(code)
    with plain_messages():
        if not text.strip():
            raise ValueError("TEXT is empty.")
        check_output(output, code, *pipeline_files(model))
        sentences = analyse(spacy.load(model), text)
        if output is not None:
            with writing(output) as file:
                file.write(as_page(sentences).encode())
        typer.echo("\n".join(map(as_text, sentences)))
