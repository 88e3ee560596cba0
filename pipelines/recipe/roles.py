"""Add the components `predicates` and `roles` to en_dpstruct_sm. Nothing that it has already changes."""

import argparse
import gc
import random
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import design
import numpy
import spacy
import torch
from finish import copy_weights, forget_addresses
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.batchers import minibatch_by_words
from thinc.api import Adam

from spacy_dpstruct.evaluation.calibration import fit_temperature
from spacy_dpstruct.models.compact import compact
from spacy_dpstruct.roles import PREDICATES_KEY, stored_frames
from spacy_dpstruct.training.corpus import cut, read_docs
from spacy_dpstruct.training.schedule import linear_decay

BATCH_WORDS, RATE, DROPOUT = 300, 0.004, 0.2
MEGABYTES = 2.8
RAREST = 40  # the fewest arguments with a label that is learnt
# The parser has learnt these very sentences. With this share of each vector zeroed, it errs as on new text.
NOISE = 0.25
Spacing = dict[tuple[str, ...], list[bool]]


def add_components(nlp: Language) -> None:
    for name in design.ROLE_COMPONENTS:
        if name in nlp.component_names:
            nlp.remove_pipe(name)
        design.add_component(nlp, name, name, hard_breaks=True)


def read_spacing(nlp: Language, treebank: Path) -> Spacing:
    """Return the spaces after each sentence's words, which PropBank's files lack."""
    sentences = (sentence for doc in read_docs(nlp, treebank) for sentence in doc.sents)
    return {
        tuple(token.text for token in each): [bool(token.whitespace_) for token in each] for each in sentences
    }


def example_of(reference: Doc, spacing: Spacing) -> Example:
    """Return an example with the gold's words and sentences, spaced as written if `spacing` knows how."""
    spaces = []
    for sentence in reference.sents:
        spaces += [*spacing.get(tuple(token.text for token in sentence), [True] * len(sentence))[:-1], True]
    doc = Doc(reference.vocab, [token.text for token in reference], spaces)
    return Example(doc.from_array(["SENT_START"], reference.to_array(["SENT_START"])), reference)


def parsed(nlp: Language, examples: list[Example], noise: float) -> list[Example]:
    """Return the examples with the encoder's vectors, and with a parse from noisy copies of those."""
    docs = list(nlp.get_pipe("tok2vec").pipe(example.predicted for example in examples))
    clean = [doc.tensor.copy() for doc in docs]
    for doc in docs:  # in place, since the encoder knows its vectors by their identity
        doc.tensor[:] *= (numpy.random.random(doc.tensor.shape) >= noise) / (1 - noise)
    list(nlp.get_pipe("parser").pipe(docs))
    for doc, vectors in zip(docs, clean, strict=True):
        doc.tensor[:] = vectors
    return examples


def batches(nlp: Language, gold: list[Doc], spacing: Spacing) -> Iterator[list[Example]]:
    """Yield batches for ever. Each pass has a new order and new noise. A quarter has plain spaces."""
    while True:
        random.shuffle(gold)
        for references in spacy.util.minibatch(gold, 500):
            examples = [example_of(each, spacing if random.random() < 0.75 else {}) for each in references]
            yield from minibatch_by_words(parsed(nlp, examples, NOISE), BATCH_WORDS)


def dev_scores(nlp: Language, dev: list[Doc], spacing: Spacing) -> str:
    scores = []
    for name in design.ROLE_COMPONENTS:
        pipe, examples = nlp.get_pipe(name), with_input(nlp, name, dev, spacing)
        list(pipe.pipe(example.predicted for example in examples))
        scores += [
            f"{name} {100 * value:.2f}" for key, value in pipe.score(examples).items() if key[-2:] == "_f"
        ]
    return ", ".join(scores)


def with_input(nlp: Language, name: str, gold: list[Doc], spacing: Spacing) -> list[Example]:
    """Return examples that are ready for one component. For `roles` they have the gold predicates."""
    examples = parsed(nlp, [example_of(each, spacing) for each in gold], 0.0)
    for example in examples if name == "roles" else ():
        predicates = example.reference.spans[PREDICATES_KEY]
        example.predicted.spans[PREDICATES_KEY] = [example.predicted[s.start : s.end] for s in predicates]
    return examples


def train(nlp: Language, gold: list[Doc], dev: list[Doc], spacing: Spacing, steps: int) -> None:
    counts = Counter(span.label_ for doc in gold for each in stored_frames(doc) for span in each.spans[1:])
    labels = {"predicates": ["V"], "roles": sorted(label for label, n in counts.items() if n >= RAREST)}
    stream, pipes = batches(nlp, gold, spacing), [nlp.get_pipe(name) for name in labels]
    for pipe in pipes:
        pipe.initialize(next(stream).copy, labels=labels[pipe.name])
    optimizer = Adam(linear_decay(RATE, steps, warmup=0.02), beta2=0.99, L2=0.01, use_averages=False)
    started = time.process_time()
    for step, batch in zip(range(1, steps + 1), stream, strict=False):
        for pipe in pipes:
            pipe.update(batch, drop=DROPOUT, sgd=optimizer)
        optimizer.step_schedules()
        if step == steps or step % 1000 == 0:
            minutes = (time.process_time() - started) / 60
            print(f"Step {step}, CPU minute {minutes:.1f}: {dev_scores(nlp, dev, spacing)}", flush=True)


def copy_components(source: Language, target: Language) -> None:
    for name in design.ROLE_COMPONENTS:
        copy_weights(source, name, target.get_pipe(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", type=Path, help="the output of finish.py")
    parser.add_argument("propbank", type=Path, help="the corpus propbank-ewt")
    parser.add_argument("treebank", type=Path, help="the corpus ewt, for the spaces between the words")
    parser.add_argument("--steps", type=int, required=True, help=f"of {BATCH_WORDS} words each")
    parser.add_argument("--output", type=Path, help="by default, the pipeline is changed in place")
    args = parser.parse_args()
    spacy.util.fix_random_seed(0)
    torch.set_flush_denormal(True)
    # Training has a copy of its own, or the pipeline would save the corpus's strings.
    nlp, student = spacy.load(args.pipeline), spacy.load(args.pipeline)
    add_components(student)
    gold, dev = (
        [
            run
            for doc in read_docs(student, args.propbank / name)
            for run in cut(doc, lambda: random.randint(1, 4))
        ]
        for name in ("train.spacy", "dev.spacy")
    )
    spacing = read_spacing(student, args.treebank / "train.spacy") | read_spacing(
        student, args.treebank / "dev.spacy"
    )
    gc.freeze()
    train(student, gold, dev, spacing, args.steps)

    small = spacy.blank("en")
    add_components(small)
    copy_components(student, small)
    for _, pipe in small.pipeline:
        forget_addresses(pipe.shim.module)
    compact(small, MEGABYTES)
    copy_components(small, student)
    print(f"Compacted: {dev_scores(student, dev, spacing)}")
    weights = dict(nlp.config["training"]["score_weights"])
    add_components(nlp)
    copy_components(small, nlp)
    for name in design.ROLE_COMPONENTS:
        fit_temperature(student.get_pipe(name), with_input(student, name, dev, spacing), lambda: None)
        nlp.get_pipe(name).temperature = student.get_pipe(name).temperature
        nlp.disable_pipe(name)
    nlp.config["training"]["score_weights"].update(
        dict.fromkeys(nlp.config["training"]["score_weights"]), **weights
    )
    nlp.to_disk(args.output or args.pipeline)


if __name__ == "__main__":
    main()
