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
    output: Annotated[Path | None, Option("--output", "-o", help="Also write this HTML page.")] = None,
    code: Code = None,
) -> None:
    """Print one text's analysis, and optionally draw it on a page."""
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
