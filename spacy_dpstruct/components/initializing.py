"""From training data to a component's labels and first weights."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.util import logger, minibatch

from ..annotations.marginals import read_marginals
from ..annotations.words import Words
from ..tasks.task import AnyTask
from .batches import batches, sentence_batch

if TYPE_CHECKING:
    from .pipe import StructuredPipe

GetExamples = Callable[[], Iterable[Example]]


@dataclass
class Survey:
    """The labels and the widest span that a task finds in training data, gold or taught."""

    labels: set[str] = field(default_factory=set)
    widest: int = 0
    is_whole: bool = False  # a reader has shown it all of a streamed corpus

    def add(self, task: AnyTask, references: Words) -> None:
        gold = task.target.read(references)
        self.labels |= task.labels_in(gold)
        self.widest = max(self.widest, task.widest_in(references, gold))
        if marginals := read_marginals(references, task.target.layer, task.marginals_kind)[0]:
            soft = marginals.soft_labels
            self.labels |= task.labels_taught(soft)
            self.widest = max(self.widest, int((soft["last"] - soft["first"]).max(initial=0)) + 1)


def initialize(pipe: "StructuredPipe", get_examples: GetExamples, labels: list[str] | None) -> None:
    """Survey the examples, and build the model. Without any label, the scorer stays unbuilt."""
    # Not spaCy's check of the whole corpus, which would read it once more.
    method = f"{type(pipe).__name__}.initialize"
    validate_get_examples(
        functools.partial(_first, get_examples) if callable(get_examples) else get_examples, method
    )
    sample: list[Doc] = []
    for examples in minibatch(get_examples(), 1000):
        validate_examples(examples, method)
        pipe.survey.add(pipe.task, Words([example.reference for example in examples]))
        sample += [example.predicted for example in examples if len(example.predicted)][: 10 - len(sample)]
    survey, pipe.survey = pipe.survey, Survey()
    add_labels(pipe, sorted(survey.labels) if labels is None else labels)
    pipe.cfg.pop("temperature", None)
    pipe.was_loaded = False
    pipe.model.initialize(X=sample or [Doc(pipe.vocab, ["x"])])
    if pipe.labels:
        pipe.build_scorer(survey.widest)
        pipe.shim.prepare(lambda: _gold_texts(pipe, get_examples))
        pipe.shim.module.estimate(_tagged_sentences(pipe, get_examples))


def add_labels(pipe: "StructuredPipe", labels: Iterable[str]) -> bool:
    """Whether any of them was new. The scorer is left as it is."""
    known = dict.fromkeys(pipe.labels)
    for label in labels:
        if not isinstance(label, str) or not label:
            raise ValueError(f"A label must be a string that is not empty, not {label!r}.")
        known[pipe.target.checked_label(pipe.vocab, label)] = None
    if len(known) == len(pipe.labels):
        return False
    pipe.cfg["labels"] = list(known)
    pipe.refresh_task()
    return True


def grow(pipe: "StructuredPipe", examples: list[Example]) -> bool:
    """Add the gold's labels that a trained component lacks. Whether there were any that it can take."""
    gold = pipe.target.read(Words([example.reference for example in examples]))
    if not pipe.is_resizable or not (new := sorted(pipe.task.labels_in(gold).difference(pipe.labels))):
        return False
    logger.info("%r learns the new labels %s.", pipe.name, ", ".join(new))
    return any([pipe.add_label(label) for label in new])


def _first(get_examples: GetExamples) -> list[Example]:
    return list(itertools.islice(get_examples() or (), 1))


def _gold_texts(pipe: "StructuredPipe", get_examples: GetExamples) -> Iterator[str]:
    for examples in minibatch(get_examples(), 1000):
        words = Words([example.reference for example in examples])
        texts = words.columns["word"][words.tokens].tolist()
        for start, end in zip(*pipe.target.extent(pipe.target.read(words).parts), strict=True):
            yield " ".join(texts[start:end])


def _tagged_sentences(
    pipe: "StructuredPipe", get_examples: GetExamples
) -> Iterator[tuple[list[str], list[int]]]:
    for examples in minibatch(get_examples(), 256):
        docs, annotated, *_ = pipe.read_gold(examples)
        for chosen in batches(pipe, docs, annotated, tight=True):
            batch = sentence_batch(docs, chosen, torch.device("cpu"))
            yield from pipe.task.tagged_sentences(
                batch, docs.chunks.constraints_in(docs.constraints, chosen, batch)
            )
