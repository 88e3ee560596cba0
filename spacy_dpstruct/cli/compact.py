"""`spacy dpstruct compact`."""

from pathlib import Path
from typing import Annotated

import spacy
import typer
from typer import Argument, Option

from .messages import plain_messages
from .options import Model
from .pipelines import save_pipeline


def compact(
    model: Model,
    output: Annotated[Path, Argument(metavar="OUTPUT", help="A new folder to save to.")],
    megabytes: Annotated[float, Option(help="The most that the whole pipeline may take on disk.")],
) -> None:
    """Save a smaller copy of a pipeline, with rare features pruned and the weights rounded."""
    from ..models import compact as compaction

    with plain_messages():
        if output.exists():
            raise ValueError(f"{output} exists. Compacting loses detail, so it overwrites nothing.")
        nlp = spacy.load(model)
        size = compaction.compact(nlp, megabytes)
        save_pipeline(nlp, output)
    typer.echo(f"Saved {size:.3g} MB to {output}")
