"""Train one encoder with the components of both pipelines.

Each text has a reference in each scheme, which an `Example` cannot hold, so this is a loop of its own and
not `spacy train`.
"""

import argparse
import gc
import itertools
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import design
import numpy
import spacy
import torch
from layouts import Text
from sentences import Document, as_reference, as_text, read_documents, words_of
from spacy.language import Language
from spacy.pipeline.tok2vec import Tok2VecListener
from spacy.training import Example
from spacy.training.batchers import minibatch_by_words
from spacy.training.initialize import load_vectors_into_model
from texts import MAIN, POLISH, gold_and_taught, stream_texts
from thinc.api import Adam, set_dropout_rate

from spacy_dpstruct.training.schedule import linear_decay

BATCH_WORDS = 1500
RATE, POLISH_RATE = 0.0035, 0.0004
DROPOUT = 0.1
# How much each component's gradient counts for the encoder. Few words are entities, and all have four tags.
WEIGHTS = {
    "senter": 2.0,
    "ner": 3.0,
    "parser": 1.25,
    "ud_tagger": 0.4,
    "ud_pos": 0.4,
    "ud_morphologizer": 0.5,
}
REPORT_STEPS = 500


def examples_of(nlp: Language, texts: Sequence[Text]) -> dict[str, list[Example]]:
    """Return each component's examples. All have the same Docs to annotate."""
    docs = [as_text(nlp.vocab, words_of(text)) for text in texts]
    core, ud = (
        [Example(doc, as_reference(nlp.vocab, text, ud=ud)) for doc, text in zip(docs, texts, strict=True)]
        for ud in (False, True)
    )
    return {name: ud if name.startswith("ud_") else core for name in design.COMPONENTS}


def word_labels(documents: Sequence[Document]) -> dict[str, list[str]]:
    """Return the labels of the components that give one to each word. A sample would miss the rare ones."""
    words = [word for document in documents for each in document.paragraphs for word in words_of(each)]
    fields = {"tagger": "tag", "parser": "dep", "ud_tagger": "ud_tag", "ud_parser": "ud_dep"}
    labels = {name: sorted({getattr(word, field) for word in words} - {""}) for name, field in fields.items()}
    morphs = Counter(word.ud_morph for word in words)
    return labels | {"ud_morphologizer": sorted(morph for morph, count in morphs.items() if count >= 3)}


def initialize(nlp: Language, sample: Sequence[Text], labels: dict[str, list[str]]) -> None:
    examples = examples_of(nlp, sample)
    nlp.get_pipe("tok2vec").initialize(lambda: examples["tagger"])
    for name, own in examples.items():
        shown = own[:10] if name in labels else own
        nlp.get_pipe(name).initialize(lambda shown=shown: shown, labels=labels.get(name))


def learn(nlp: Language, texts: Sequence[Text], losses: dict[str, float]) -> None:
    """Add the gradients of one batch, as `nlp.update` does, but with a weight for each component."""
    examples, encoder = examples_of(nlp, texts), nlp.get_pipe("tok2vec")
    docs = [example.predicted for example in examples["tagger"]]
    set_dropout_rate(encoder.model, DROPOUT)
    vectors, backprop = encoder.model.begin_update(docs)
    totals, batch_id = list(map(numpy.zeros_like, vectors)), Tok2VecListener.get_batch_id(docs)

    def collecting(weight: float) -> Callable[[list], list]:
        def collect(gradients: list) -> list:
            for total, gradient in zip(totals, gradients, strict=True):
                total += weight * gradient
            return []

        return collect

    for name, own in examples.items():
        for listener in encoder.listener_map[name]:
            listener.receive(batch_id, vectors, collecting(WEIGHTS.get(name, 1.0)))
        nlp.get_pipe(name).update(own, drop=DROPOUT, losses=losses)
    backprop(totals)


def train(nlp: Language, texts: Iterator[Text], rate: float, steps: int, output: Path) -> None:
    optimizer = Adam(linear_decay(rate, steps, warmup=0.02), beta2=0.99, L2=0.01, use_averages=False)
    batches = minibatch_by_words(texts, BATCH_WORDS, get_length=lambda text: len(words_of(text)))
    losses: dict[str, float] = {}
    words, started = 0, time.monotonic()
    for step, batch in enumerate(itertools.islice(batches, steps), 1):
        learn(nlp, batch, losses)
        for _, pipe in nlp.pipeline:
            pipe.finish_update(optimizer)
        optimizer.step_schedules()
        words += sum(len(words_of(text)) for text in batch)
        if step == steps or step % REPORT_STEPS == 0:
            by_word = ", ".join(f"{name} {loss / words:.4f}" for name, loss in losses.items())
            print(f"Step {step}, minute {(time.monotonic() - started) / 60:.1f}: {by_word}", flush=True)
            losses, words = {}, 0
            nlp.to_disk(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", type=Path, help="the output of convert.py")
    parser.add_argument("start", type=Path, help="the output of vectors.py or, with --polish, of this script")
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, required=True, help=f"of {BATCH_WORDS} words each")
    parser.add_argument("--polish", action="store_true", help="go on at a low rate, with more laid-out text")
    args = parser.parse_args()
    spacy.util.fix_random_seed(0)
    torch.set_flush_denormal(True)
    gc.disable()  # it would walk the corpus's millions of tuples again and again
    gold, taught = gold_and_taught(list(read_documents(args.documents)))
    if args.polish:
        texts, nlp = stream_texts(gold, taught, POLISH, random.Random(1)), spacy.load(args.start)
    else:
        texts, nlp = stream_texts(gold, taught, MAIN, random.Random(0)), spacy.blank("en")
        load_vectors_into_model(nlp, args.start)
        nlp.add_pipe("tok2vec", config={"model": design.ENCODER})
        for name in design.COMPONENTS:
            design.add_component(nlp, name, name)
        initialize(nlp, list(itertools.islice(texts, 4000)), word_labels([*gold, *taught]))
    gc.freeze()
    gc.enable()
    train(nlp, texts, POLISH_RATE if args.polish else RATE, args.steps, args.output)


if __name__ == "__main__":
    main()
