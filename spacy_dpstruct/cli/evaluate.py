"""`spacy dpstruct evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Any

import spacy
import typer
from typer import Option

from ..docbins import docbin_files
from ..files import check_output, replacing
from .messages import plain_messages
from .options import Data, Enable, Given, GoldSentences, GoldWords, GpuId, Labels, Model
from .pipelines import pipeline_files
from .tables import print_table


def evaluate(
    model: Model,
    data: Data,
    gold_words: GoldWords = False,
    gold_sentences: GoldSentences = False,
    by_label: Annotated[bool, Option(help="Print the scores by label, or leave those tables out.")] = True,
    as_json: Annotated[
        bool,
        Option(
            "--json", help="Print JSON in the place of tables. It includes the bins of a reliability plot."
        ),
    ] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Also write the JSON to this file.")
    ] = None,
    gpu_id: GpuId = -1,
    given: Given = None,
    labels: Labels = None,
    disable: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave out a component. Repeat it for several.")
    ] = None,
    enable: Enable = None,
    thresholds: Annotated[
        bool,
        Option(
            "--thresholds",
            help="Also give the precision and recall of entities and spans at nine values of the setting "
            "`threshold`.",
        ),
    ] = False,
) -> None:
    """Score a pipeline on a corpus.

    \b
    Examples:
      spacy dpstruct evaluate training/model-best corpus/test.spacy
      spacy dpstruct evaluate training/model-best corpus/test.spacy --gold-words --gold-sentences --json

    The command prints every score of every component, the scores by label, the calibration error of each of
    this package's components, and the speed. Use it in the place of `spacy evaluate`, which knows only the
    stock components.

    If the corpus was converted from CoNLL-U, and there is no `--gold` option and no `--given`, the
    pipeline reads each document as it was written. That is with its multiword tokens, and a blank line
    between its paragraphs. `token_f`, `words_f`, `sents_f`, `dep_uas` and `dep_las` are then the Tokens,
    Words, Sentences, UAS and LAS of UD's `udeval`.
    """
    from ..evaluation import pipelines as evaluation
    from ..evaluation.raw_text import score_raw_text
    from ..formats.options import split_list
    from ..training.corpus import read_docs

    with plain_messages():
        check_output(output, *docbin_files(data), *pipeline_files(model))
        if gpu_id >= 0:
            spacy.require_gpu(gpu_id)
        nlp = spacy.load(model, disable=disable or [])
        evaluation.check_components(nlp, disable or ())
        evaluation.enable_components(nlp, enable or ())
        examples = evaluation.read_examples(
            nlp, data, gold_words=gold_words, gold_sentences=gold_sentences, given=given or ()
        )
        if labels is not None:
            evaluation.keep_entity_types(nlp, examples, split_list(labels))
        scores = evaluation.evaluate(nlp, examples, thresholds=thresholds)
        if not (gold_words or gold_sentences or given):
            scores |= score_raw_text(nlp, read_docs(nlp, data))
        known = ("token_",) * (gold_words and not evaluation.finds_words(nlp)) + ("sents_",) * gold_sentences
        scores = {key: value for key, value in scores.items() if not key.startswith(known)}
        text = json.dumps(scores, indent=2)
        if output is not None:
            with replacing(output) as draft:
                draft.write_text(text + "\n", encoding="utf-8")
    if as_json:
        typer.echo(text)
    else:
        _print_tables(scores, by_label)


def _print_tables(scores: dict[str, Any], by_label: bool) -> None:
    for key, labels in scores.items():
        if by_label and key.endswith(("_per_type", "_per_feat")):
            rows = [(label, *(f"{100 * row[part]:.2f}" for part in "prf")) for label, row in labels.items()]
            print_table((key, "P", "R", "F"), rows)
    for name, curve in scores.get("thresholds", {}).items():
        rows = [(str(row["threshold"]), *(f"{100 * row[part]:.2f}" for part in "prf")) for row in curve]
        print_table((f"threshold of {name}", "P", "R", "F"), rows)
    print_table(
        ("component", "calibration error", "temperature"),
        [
            (name, f"{row['error']:.4f}", f"{row['temperature']:.2f}")
            for name, row in scores["calibration"].items()
        ],
    )
    shares = {key: value for key, value in scores.items() if isinstance(value, float) and key != "speed"}
    totals = [(key, f"{100 * value:.2f}") for key, value in shares.items()]
    print_table(("score", ""), [*totals, ("words a second", f"{scores['speed']:,.0f}")])
