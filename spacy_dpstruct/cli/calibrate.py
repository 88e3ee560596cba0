"""`spacy dpstruct calibrate`."""

import contextlib
import json
from pathlib import Path
from typing import Annotated

import spacy
import typer
from typer import Option

from ..docbins import docbin_files
from ..files import check_output, replacing
from .messages import plain_messages
from .options import Data, Given, GoldSentences, GoldWords, GpuId, Labels, Model
from .pipelines import pipeline_files, save_pipeline
from .tables import print_table


def calibrate(
    model: Model,
    data: Data,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FOLDER",
            help="The folder for the calibrated pipeline. By default the temperatures are written into "
            "MODEL, which must then be a folder.",
        ),
    ] = None,
    gold_words: GoldWords = False,
    gold_sentences: GoldSentences = False,
    gpu_id: GpuId = -1,
    given: Given = None,
    labels: Labels = None,
) -> None:
    """Fit the temperatures that make confidences reliable.

    \b
    Example:
      spacy dpstruct calibrate training/model-best corpus/dev.spacy --output training/calibrated

    DATA must be texts that the pipeline was not trained on. Each component gets the temperature between 0.25
    and 8 at which its confidences best foretell, by log loss, which of its predictions are right. A component
    keeps its temperature if it makes no errors, or if DATA has no gold for it.

    No prediction changes, unless `decoding` is other than `best` or a `threshold` is set.
    """
    from ..evaluation import pipelines as evaluation
    from ..formats.options import split_list

    with plain_messages():
        if output is None and not Path(model).is_dir():
            raise ValueError(f"{model} is no folder. For an installed pipeline, give --output.")
        output = output or Path(model)
        in_place = output.is_dir() and output.resolve() == Path(model).resolve()
        if not in_place:
            check_output(output, *docbin_files(data), *pipeline_files(model))
        if gpu_id >= 0:
            spacy.require_gpu(gpu_id)
        nlp = spacy.load(output if in_place else model)
        examples = evaluation.read_examples(
            nlp, data, gold_words=gold_words, gold_sentences=gold_sentences, given=given or ()
        )
        if labels is not None:
            evaluation.keep_entity_types(nlp, examples, split_list(labels))
        fitted = evaluation.calibrate(nlp, examples)
        if not fitted:
            raise ValueError(
                f"No temperature can be fitted: on {data}, none of spacy_dpstruct's components in {model} "
                "makes both right and wrong predictions. Use held-out data that has their annotations."
            )
        temperatures = {pipe.name: pipe.temperature for pipe in evaluation.our_components(nlp)}
        if in_place:
            _save_temperatures({name: temperatures[name] for name in fitted}, output)
        else:
            save_pipeline(nlp, output)
    rows = [
        (name, f"{temperature:.3f}", "fitted" if name in fitted else "kept: no errors, or no gold")
        for name, temperature in temperatures.items()
    ]
    print_table(("component", "temperature", ""), rows)
    typer.echo(f"\nSaved to {output}")


def _save_temperatures(temperatures: dict[str, float], folder: Path) -> None:
    """Only each component's small `cfg` file changes, and none does until all are written."""
    with contextlib.ExitStack() as drafts:
        for name, temperature in temperatures.items():
            cfg = json.loads((path := folder / name / "cfg").read_text(encoding="utf-8"))
            drafts.enter_context(replacing(path)).write_text(
                json.dumps(cfg | {"temperature": temperature}, indent=2)
            )
