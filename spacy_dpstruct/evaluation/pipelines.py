"""A whole pipeline on a corpus: its scores, and a temperature for each of our components."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy
from spacy.attrs import SENT_START
from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc
from spacy.training import Example

from ..annotations.labelled_types import keep_types
from ..components.pipe import StructuredPipe
from ..progress import progress
from ..training.corpus import as_input, cut, read_docs, unannotated
from ..training.given import checked_given, copy_given
from .calibration import SEARCH_STEPS, by_threshold, fit_temperature, reliability


def our_components(nlp: Language) -> list[StructuredPipe]:
    return [pipe for _, pipe in nlp.pipeline if isinstance(pipe, StructuredPipe)]


def check_components(nlp: Language, names: Iterable[str]) -> None:
    for name in names:
        if name not in nlp.component_names:
            raise ValueError(
                f"The pipeline has no component {name!r}. It has {', '.join(nlp.component_names)}."
            )


def enable_components(nlp: Language, names: Sequence[str]) -> None:
    check_components(nlp, names)
    for name in names:
        nlp.enable_pipe(name)


def finds_words(nlp: Language) -> bool:
    """A word segmenter reads characters, so it cannot be given gold words."""
    return any(pipe.target.layer == "words" for pipe in our_components(nlp))


def read_examples(
    nlp: Language, path: Path, *, gold_words: bool, gold_sentences: bool, given: Sequence[str] = ()
) -> list[Example]:
    """With `gold_sentences`, each sentence is a Doc of its own, marked as one sentence."""
    examples, given = [], checked_given(given)
    gold_words = gold_words and not finds_words(nlp)
    for whole in progress(read_docs(nlp, path), "Reading", unit=" Docs"):
        whole = as_input(nlp, whole, gold_words=gold_words)
        is_cut = gold_sentences and whole.has_annotation("SENT_START")
        for reference in cut(whole, lambda: 1) if is_cut else [whole]:
            doc = unannotated(nlp, reference, gold_words=gold_words or whole.has_unknown_spaces)
            if is_cut:
                copy_sentence_starts(reference, doc)
            copy_given(given, reference, doc)
            examples.append(Example(doc, reference))
    if not examples:
        raise ValueError(f"{path} holds no text.")
    return examples


def keep_entity_types(nlp: Language, examples: list[Example], types: Sequence[str]) -> None:
    """Make the examples say nothing about other entity types than these."""
    known = {label for pipe in our_components(nlp) if pipe.target.name == "ents" for label in pipe.labels}
    known.update(entity.label_ for example in examples for entity in example.reference.ents)
    if not types or not known.issuperset(types):
        raise ValueError(f"--labels takes types of the corpus or the pipeline: {', '.join(sorted(known))}.")
    for example in examples:
        keep_types(example.reference, types)


def copy_sentence_starts(reference: Doc, doc: Doc) -> None:
    # A Doc has several sentences only where a gold span joins them.
    starts = {token.idx for token in reference if token.is_sent_start}
    flags = numpy.array([1 if token.i == 0 or token.idx in starts else -1 for token in doc])
    doc.from_array([SENT_START], flags.view(numpy.uint64))  # type: ignore[arg-type]


def evaluate(nlp: Language, examples: list[Example], *, thresholds: bool = False) -> dict[str, Any]:
    """Annotate the examples and score them. `calibration` holds each of our components' reliability."""
    nlp(examples[0].predicted.copy())  # loads the kernels, which is no part of the speed
    started = time.perf_counter()
    docs = progress(nlp.pipe(example.predicted for example in examples), "Annotating", total=len(examples))
    examples = [Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)]
    seconds = time.perf_counter() - started
    scores = {key: value for key, value in Scorer(nlp).score(examples).items() if value not in (None, {})}
    scores["speed"] = sum(len(example.predicted) for example in examples) / seconds
    scores["calibration"] = {
        pipe.name: result for pipe in our_components(nlp) if (result := reliability(pipe, examples))
    }
    if thresholds:
        if not (pipes := [pipe for pipe in our_components(nlp) if pipe.target.name in ("ents", "spans")]):
            raise ValueError("--thresholds needs a component with the target ents or spans.")
        scores["thresholds"] = {pipe.name: by_threshold(pipe, examples) for pipe in pipes}
    return scores


def calibrate(nlp: Language, examples: list[Example]) -> list[str]:
    """Fit temperatures in place, each on what the components before it wrote. Returns those fitted."""
    fitted = []
    examples = [Example(example.predicted.copy(), example.reference) for example in examples]
    for name, pipe in nlp.pipeline:
        if isinstance(pipe, StructuredPipe):
            with progress(None, f"Fitting {name}", total=SEARCH_STEPS) as bar:
                if fit_temperature(pipe, examples, bar.update):
                    fitted.append(name)
        with nlp.select_pipes(enable=name):
            docs = list(nlp.pipe(example.predicted for example in examples))
        examples = [Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)]
    return fitted
