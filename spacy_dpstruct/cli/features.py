"""`spacy dpstruct weights` and `spacy dpstruct select-templates`."""

import functools
import json
from typing import Annotated

import spacy
import typer
from spacy.util import load_config
from typer import Option
from weasel.util.validation import show_validation_error

from .messages import plain_messages
from .options import Code, ConfigPath, Model, config_overrides, import_code
from .tables import print_table


def weights(
    model: Model,
    top: Annotated[int, Option(min=1, metavar="N", help="How many weights of each kind to list.")] = 20,
    code: Code = None,
) -> None:
    """List the heaviest weights of each `crf_tagger`.

    \b
    Example:
      spacy dpstruct weights training/model-best --top 10

    Every tagger has its transitions listed, and one with a `SparseScorer` its features too. The weights are
    as they were before any `adapt`. If the scorer has a feature function of yours, give its file as `--code`.
    """
    from ..components.taggers import CRFTagger
    from ..evaluation.inspection import heaviest_weights

    import_code(code)
    with plain_messages():
        pipes = [
            pipe for _, pipe in spacy.load(model).pipeline if isinstance(pipe, CRFTagger) and pipe.labels
        ]
        if not pipes:
            raise ValueError(f"{model} has no trained crf_tagger.")
    for pipe in pipes:
        for kind, found in heaviest_weights(pipe, top).items():
            rows = [(feature, tags, f"{weight:+.3f}") for feature, tags, weight in found]
            print_table((f"{kind} of {pipe.name}", "tags", "weight"), rows)


def select_templates(
    context: typer.Context,
    config_path: ConfigPath,
    min_gain: Annotated[
        float,
        Option(
            metavar="X", help="The least gain that keeps a template, where the dev score runs from 0 to 1."
        ),
    ] = 0.0005,
    code: Code = None,
) -> None:
    """Choose feature templates by their gain in the dev score.

    \b
    Example:
      spacy dpstruct select-templates configs/papers/sparse_crf.cfg --training.max_steps 300 \\
          --paths.train train.spacy --paths.dev dev.spacy

    The command starts from none of the config's `templates`. Each round adds the template that raises the dev
    score most, until none gains `--min-gain`. The list is then printed, to paste into the config.

    It takes the overrides of `spacy train`. Each round trains once for every template that is left, so keep
    the runs short.
    """
    from ..evaluation import template_selection as selection

    overrides = config_overrides(context.args)
    import_code(code)
    chosen = []
    with plain_messages(), show_validation_error(config_path, hint_fill=False):
        config = load_config(config_path, overrides=overrides)
        candidates = selection.templates_section(config)["templates"]
        score = functools.partial(selection.dev_score, config)
        for template, reached in selection.select_templates(candidates, score, min_gain):
            chosen.append(template)
            typer.echo(f"{100 * reached:6.2f}  {template}")
    typer.echo(f"templates = {json.dumps(chosen)}")
