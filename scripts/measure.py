"""Measure a table's finished models in this process, and print the figures as JSON.

python -m scripts.measure speeds MODEL DATA [MODEL DATA]...
python -m scripts.measure stock MODEL DATA
"""

import json
import statistics
import sys
import time
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.training import Example

from spacy_dpstruct.evaluation.pipelines import read_examples
from spacy_dpstruct.evaluation.scoring import score

ROUNDS = 3


def load(model: str, data: str) -> tuple[Language, list[Example]]:
    nlp = spacy.load(model)
    given = nlp.config["corpora"]["dev"].get("given") or ()
    return nlp, read_examples(nlp, Path(data), gold_words=True, gold_sentences=True, given=given)


def words_a_second(nlp: Language, examples: list[Example]) -> float:
    nlp(examples[0].predicted.copy())  # loads the kernels
    docs = [example.predicted.copy() for example in examples]
    started = time.perf_counter()
    return sum(map(len, nlp.pipe(docs))) / (time.perf_counter() - started)


def speeds(*paths: str) -> list[float]:
    """The pipelines take turns, as a shared machine's speed drifts by more than they may differ."""
    jobs = list(map(load, paths[::2], paths[1::2]))
    rounds = [[words_a_second(*job) for job in jobs] for _ in range(ROUNDS)]
    return [statistics.median(own) for own in zip(*rounds, strict=True)]


def stock(model: str, data: str) -> dict:
    """By our scorers: spaCy's own leave out punctuation, and know nothing of crossing arcs."""
    nlp, examples = load(model, data)
    list(nlp.pipe(example.predicted for example in examples))
    return {
        key: value
        for target in ("pos", "morph", "heads")
        for key, value in score(examples, target=target).items()
    }


if __name__ == "__main__":
    print(json.dumps((speeds if sys.argv[1] == "speeds" else stock)(*sys.argv[2:])))
