"""Measure saved pipelines in this process, and print the figures as JSON.

python benchmarks/pipelines/measure.py alone TEST.spacy MODEL
python benchmarks/pipelines/measure.py speeds TEST.spacy MODEL...
"""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from spacy_dpstruct.evaluation.pipelines import our_components, read_examples
from spacy_dpstruct.evaluation.scoring import score

SENTENCE = "The committee said on Monday that it would review the new rules in London before the end of May."
ROUNDS = 5


def seconds(function: Callable[[], Any]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def accuracy(examples: list[Example]) -> dict[str, float]:
    targets = ("tag", "sents", "heads", "ents")
    scores = {key: value for target in targets for key, value in score(examples, target=target).items()}
    return {key: value for key, value in scores.items() if isinstance(value, float)}


def on_gold(nlp: Language, examples: list[Example]) -> tuple[float, list[Example]]:
    docs = [example.predicted.copy() for example in examples]
    spent = seconds(lambda: list(nlp.pipe(docs)))
    return spent, [Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)]


def read_test(nlp: Language, test: Path) -> tuple[list[Example], list[Doc]]:
    """The gold sentences, and the gold paragraphs."""
    sentences, paragraphs = (
        read_examples(nlp, test, gold_words=True, gold_sentences=cut) for cut in (True, False)
    )
    return sentences, [example.reference for example in paragraphs]


def alone(test: Path, model: str) -> dict[str, Any]:
    spacy.blank("en")  # imports every plugin, which both systems would pay for alike
    started = time.perf_counter()
    nlp = spacy.load(model)
    nlp(SENTENCE)
    load = time.perf_counter() - started
    sentences, paragraphs = read_test(nlp, test)
    from_text = zip(nlp.pipe(doc.text for doc in paragraphs), paragraphs, strict=True)
    return {
        "load": load,
        "gold": accuracy(on_gold(nlp, sentences)[1]),
        "raw": accuracy([Example(*pair) for pair in from_text]),
        "annotating_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def one_round(nlp: Language, sentences: list[Example], paragraphs: list[Doc]) -> dict[str, float]:
    words, texts = sum(map(len, paragraphs)), [doc.text for doc in paragraphs]
    figures = {"single": statistics.median(seconds(lambda: nlp(SENTENCE)) for _ in range(100))}
    figures["gold_speed"] = words / on_gold(nlp, sentences)[0]
    for key in ["plain_speed", "raw_speed"] if our_components(nlp) else ["raw_speed"]:
        for pipe in our_components(nlp):
            pipe._settings.confidence = key == "raw_speed"
        figures[key] = words / seconds(lambda: sum(map(len, nlp.pipe(texts))))
    return figures


def speeds(test: Path, *models: str) -> list[dict[str, float]]:
    """The pipelines take turns, as a shared machine's speed drifts by more than they may differ."""
    jobs = [(nlp, *read_test(nlp, test)) for nlp in map(spacy.load, models)]
    rounds = [[one_round(*job) for job in jobs] for _ in range(ROUNDS)]
    return [
        {key: statistics.median(figures[key] for figures in own) for key in own[0]}
        for own in zip(*rounds, strict=True)
    ]


if __name__ == "__main__":
    print(json.dumps({"alone": alone, "speeds": speeds}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])))
