"""A simulated annotation team: entity F1 against labelled words, for `rank`'s choice and for a random one.

python benchmarks/pipelines/active_learning.py CORPUS_FOLDER

Each round labels more sentences of the training set, and trains `ner_crf` further on all that are labelled.
Both ways start from the same random sentences. The scores are on the dev set.
"""

import argparse
import itertools
import random
import statistics
from pathlib import Path

import numpy
import spacy
from spacy.language import Language
from spacy.training import Example
from spacy.util import fix_random_seed, load_config, minibatch

from spacy_dpstruct.evaluation.pipelines import read_examples
from spacy_dpstruct.evaluation.ranking import uncertainties
from spacy_dpstruct.evaluation.scoring import score

CONFIG = Path(__file__).parents[2] / "configs/ner_crf.cfg"
BUDGETS = (2500, 5000, 10_000, 20_000)
EPOCHS = 6


def fit(nlp: Language, examples: list[Example], rng: random.Random) -> None:
    optimizer = nlp.create_optimizer()
    batches = [batch for _ in range(EPOCHS) for batch in minibatch(rng.sample(examples, len(examples)), 24)]
    for step, batch in enumerate(batches):
        optimizer.learn_rate = 0.006 * (1 - step / len(batches))
        nlp.update(batch, sgd=optimizer, drop=0.3)


def f1(nlp: Language, examples: list[Example]) -> float:
    docs = nlp.pipe(example.predicted.copy() for example in examples)
    return score(map(Example, docs, (example.reference for example in examples)), target="ents")["ents_f"]


def curve(
    vocab: spacy.Vocab, pool: list[Example], dev: list[Example], seed: int, *, ranked: bool
) -> list[float]:
    fix_random_seed(seed)
    rng, labelled, found = random.Random(seed), [], []
    pool, whole = rng.sample(pool, len(pool)), pool
    nlp = spacy.util.load_model_from_config(load_config(CONFIG), vocab=vocab, auto_fill=True)
    nlp.initialize(lambda: whole[:1000])  # a team knows its labels
    for budget in BUDGETS:
        if ranked and labelled:
            doubts = uncertainties(nlp.get_pipe("crf_tagger"), [example.predicted for example in pool])
            pool = [pool[index] for index in numpy.argsort(doubts, kind="stable")[::-1]]
        totals = itertools.accumulate(map(len, pool), initial=sum(map(len, labelled)))
        count = next(index for index, total in enumerate(totals) if total >= budget)
        labelled, pool = labelled + pool[:count], pool[count:]
        fit(nlp, labelled, rng)
        found.append(100 * f1(nlp, dev))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    folder, nlp = parser.parse_args().corpus, spacy.blank("en")
    pool, dev = (
        read_examples(nlp, folder / f"{split}.spacy", gold_words=True, gold_sentences=True)
        for split in ("train", "dev")
    )
    print("| Labelled words |", " | ".join(f"{budget:,}" for budget in BUDGETS), "|")
    for name, ranked in (("Random", False), ("`rank`", True)):
        by_budget = zip(*(curve(nlp.vocab, pool, dev, seed, ranked=ranked) for seed in range(3)), strict=True)
        cells = (f"{statistics.mean(own):.1f} ± {statistics.stdev(own):.1f}" for own in by_budget)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
