"""`spacy dpstruct adapt`."""

import warnings
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import spacy
import typer
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from typer import Argument, Option

from ..files import check_output
from .messages import plain_messages
from .options import Model
from .pipelines import pipeline_files, save_pipeline
from .tables import print_table

if TYPE_CHECKING:
    from ..components.taggers import CRFTagger


def adapt(
    model: Model,
    corpus: Annotated[
        Path,
        Argument(
            metavar="CORPUS",
            help="The labelled texts: `.spacy` files, or a file or folder that `convert` reads with no "
            "option but `--format`.",
        ),
    ],
    output: Annotated[Path, Argument(metavar="OUTPUT", help="The new pipeline's folder.")],
    dev: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The sentences to score and calibrate on. By default a fifth of CORPUS is held out, at "
            "most 500 sentences; after scoring, the model is then trained once more on all of CORPUS.",
        ),
    ] = None,
    labels: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="The types that CORPUS labels; it says nothing about other types. By default these are "
            "all that occur in it.",
        ),
    ] = None,
) -> None:
    """Teach a trained pipeline new types of entities.

    \b
    Example:
      spacy dpstruct adapt en_dpstruct_sm labelled.jsonl gadgets --dev checked.jsonl --labels GADGET,ORG

    MODEL needs a `crf_tagger` for entities, with any encoder. None of its weights changes. The component
    gains an `AdaptedScorer`, which is a linear layer over the encoder's vectors, the old scores and the
    words' spelling. An old entity changes only where one of your types gets in its way. One temperature is
    fitted on your types, and holds for the old ones too.

    An English pipeline also reads 88 general sentences that come with the package, as examples of what your
    types are not. A type that mostly takes over an old one, as `writer` does `PERSON`, learns nothing from
    the general sentences that have the old type. In other languages, your corpus needs enough sentences
    without your types.

    Training stops after 15 passes, or after as few as 3 over a large corpus. The corpus's vectors are held in
    memory, which takes about 3 kB a word with a ready pipeline.

    The new pipeline holds the corpus's words as features, and a checksum of each sentence. Adapting it again
    adds another layer, and holds out only sentences that it has not learnt.
    """
    from ..training.adapting import entity_tagger

    with plain_messages():
        check_output(output, corpus, dev, *pipeline_files(model))
        if output.is_file():
            raise ValueError(f"OUTPUT must be a folder, and {output} is a file.")
        nlp = spacy.load(model)
        pipe = entity_tagger(nlp)
        with nlp.memory_zone():  # or the corpus's words would be saved with the vocabulary
            _adapt(nlp, pipe, corpus, dev, labels)
        scores = nlp.meta.get("performance", {})
        nlp.meta["performance"] = {key: score for key, score in scores.items() if not key.startswith("ents_")}
        save_pipeline(nlp, output)
    typer.echo(f"Saved to {output}")


def _adapt(nlp: Language, pipe: "CRFTagger", corpus: Path, dev: Path | None, labels: str | None) -> None:
    from ..evaluation.calibration import fit_temperature
    from ..training.adapting import LEARNT, Adapter, checksum, hold_out, reminders, sentence_examples
    from ..training.inputs import read_labelled

    docs = read_labelled(nlp, corpus)
    types = _types(docs, labels, corpus, pipe.labels)
    examples = sentence_examples(nlp, pipe, docs, types)
    if dev is None:
        train, held_out = hold_out(pipe, examples)
    elif not (held_out := sentence_examples(nlp, pipe, read_labelled(nlp, dev), types)):
        raise ValueError(f"{dev} has no labelled sentence.")
    else:
        train = examples
    typer.echo(
        f"Learning {', '.join(types)} from {len(train):,} sentences, with {len(held_out):,} to score on."
    )
    old, before = _entities(pipe, examples), _scores(pipe, held_out)

    general = reminders(nlp, pipe, train, types)
    adapter = Adapter(nlp, pipe, types)
    gold = adapter.train(train + general, "Training")
    after = _scores(pipe, held_out)
    is_fitted = fit_temperature(pipe, held_out, lambda: None)
    if dev is None:
        typer.echo(f"Learning once more, from all {len(examples):,} sentences.")
        gold = adapter.train(examples + general, "Training on all")
    pipe.cfg[LEARNT] = sorted({*pipe.cfg.get(LEARNT, ()), *map(checksum, examples)})
    for note, count in (+gold.chunked.constraints.notes).items():
        warnings.warn(f"{corpus} has {note.value} ({count:,}).", stacklevel=2)

    counts = Counter(entity.label_ for example in held_out for entity in example.reference.ents)
    counts["all types"] = counts.total()
    rows = [
        (
            name,
            counts[name],
            *(f"{100 * each.get(name, 0):.1f}" if counts[name] else "-" for each in (before, after)),
        )
        for name in [*types, "all types"]
    ]
    print_table(("label", "held out", "F1 before", "F1 after"), rows)
    typer.echo(f"\n{_kept(old, _entities(pipe, examples), types)}")
    typer.echo(
        f"The confidences are calibrated, with the temperature {pipe.temperature:g}."
        if is_fitted
        else "The confidences are not calibrated anew: that needs both right and wrong held-out predictions."
    )


def _types(docs: list[Doc], labels: str | None, corpus: Path, known: tuple[str, ...]) -> list[str]:
    """Return the types that the corpus labels."""
    from ..annotations.labelled_types import taught_types
    from ..formats.options import split_list

    found = {entity.label_ for doc in docs for entity in doc.ents}.union(*map(taught_types, docs))
    if not found and labels is None:
        raise ValueError(f"{corpus} has no entities in doc.ents.")
    types = sorted(found if labels is None else set(split_list(labels)))
    if not types or set(types).difference(found, known):
        raise ValueError(
            f"--labels takes types of the corpus or the pipeline, not {labels!r}. "
            f"The corpus has: {', '.join(sorted(found)) or 'none'}."
        )
    return types


def _entities(pipe: "CRFTagger", examples: list[Example]) -> set[tuple[int, int, int, str]]:
    """Annotate the examples, and return each entity's sentence, start, end and label."""
    docs = pipe.pipe(example.predicted for example in examples)
    return {(n, e.start, e.end, e.label_) for n, doc in enumerate(docs) for e in doc.ents}


def _scores(pipe: "CRFTagger", examples: list[Example]) -> dict[str, Any]:
    """Annotate the examples, and return the F1 of each type and of all."""
    from ..evaluation.scoring import score

    _entities(pipe, examples)
    scores = score(examples, target="ents")
    by_type = {name: each["f"] for name, each in (scores["ents_per_type"] or {}).items()}
    return by_type | {"all types": scores["ents_f"] or 0}


def _kept(old: set[Any], new: set[Any], types: list[str]) -> str:
    """Say what became of the old model's entities of the other types."""
    old = {entity for entity in old if entity[3] not in types}
    taken = {(n, word) for n, start, end, label in new if label in types for word in range(start, end)}
    replaced = sum(any((n, word) in taken for word in range(start, end)) for n, start, end, _ in old - new)
    return (
        f"Of the {len(old):,} entities of other types that the old model found in the corpus, "
        f"{len(old & new):,} are still found, {replaced:,} gave way to your types, "
        f"and {len(old - new) - replaced:,} changed."
    )
