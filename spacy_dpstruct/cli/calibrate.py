"""`spacy dpstruct calibrate`."""

from pathlib import Path
from typing import Annotated

import spacy
import typer
from typer import Option

from .messages import plain_messages
from .options import Data, Given, GoldSentences, GoldWords, GpuId, Model
from .tables import print_table


def calibrate(
    model: Model,
    data: Data,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The folder to save to. By default, MODEL is updated.")
    ] = None,
    gold_words: GoldWords = False,
    gold_sentences: GoldSentences = False,
    gpu_id: GpuId = -1,
    given: Given = None,
) -> None:
    """Fit each component's temperature on held-out data, and save it with the pipeline."""
    from ..evaluation import pipelines as evaluation

    with plain_messages():
        if output is None and not Path(model).is_dir():
            raise ValueError(f"{model} is no folder. For an installed pipeline, give --output.")
        if gpu_id >= 0:
            spacy.require_gpu(gpu_id)
        nlp = spacy.load(model)
        examples = evaluation.read_examples(
            nlp, data, gold_words=gold_words, gold_sentences=gold_sentences, given=given or ()
        )
        fitted = evaluation.calibrate(nlp, examples)
        if not fitted:
            raise ValueError(
                f"No temperature can be fitted: on {data}, none of spacy_dpstruct's components in {model} "
                "makes both right and wrong predictions. Use held-out data that has their annotations."
            )
        (output := output or Path(model)).mkdir(parents=True, exist_ok=True)
        nlp.to_disk(output)
    rows = [
        (
            pipe.name,
            f"{pipe.temperature:.3f}",
            "fitted" if pipe.name in fitted else "kept: no errors, or no gold",
        )
        for pipe in evaluation.our_components(nlp)
    ]
    print_table(("component", "temperature", ""), rows)
    typer.echo(f"\nSaved to {output}")
