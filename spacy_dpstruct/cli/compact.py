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
    output: Annotated[Path, Argument(metavar="OUTPUT", help="The copy's folder, which must not exist yet.")],
    megabytes: Annotated[
        float, Option(metavar="N", help="The most that the whole pipeline may take on disk.")
    ],
) -> None:
    """Save a copy of a pipeline that takes less disk space.

    \b
    Example:
      spacy dpstruct compact training/model-best training/model-small --megabytes 8

    Most of a model is the vectors of rare features. Each is rounded as coarsely as its part in the training
    loss allows, and the least useful are dropped. This package's other weights become float16. Stock
    components, static vectors and transformers stay as they are.

    A smaller copy is less accurate, so `evaluate` it. The copy runs no faster. It can be trained further, and
    is then saved in full again.
    """
    from ..models import compact as compaction

    with plain_messages():
        if output.exists():
            raise ValueError(f"{output} exists. Compacting loses detail, so it overwrites nothing.")
        nlp = spacy.load(model)
        size = compaction.compact(nlp, megabytes)
        save_pipeline(nlp, output)
    typer.echo(f"Saved {size:.3g} MB to {output}")
