"""Measure saved pipelines in this process, and print the figures as JSON.

python -m benchmarks.training.measure alone|stock MODEL DATA
python -m benchmarks.training.measure speeds|all_speeds MODEL DATA [MODEL DATA]...
"""

import json
import math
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


def peak_mb() -> float:
    """The most memory that this process has held. Not a number on Windows, which has no `resource`."""
    try:
        import resource
    except ImportError:
        return math.nan
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 1024)


def load(model: str, data: str) -> tuple[Language, list[Example]]:
    """The pipeline, and the corpus's sentences in their gold words."""
    nlp = spacy.load(model)
    return nlp, read_sentences(nlp, data)


def read_sentences(nlp: Language, data: str) -> list[Example]:
    given = nlp.config["corpora"]["dev"].get("given") or ()
    return read_examples(nlp, Path(data), gold_words=True, gold_sentences=True, given=given)


def read_paragraphs(nlp: Language, data: str) -> list[Doc]:
    return [each.reference for each in read_examples(nlp, Path(data), gold_words=True, gold_sentences=False)]


def seconds(function: Callable[[], Any]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def accuracy(examples: list[Example]) -> dict[str, float]:
    """By our scorers: spaCy's own leave out punctuation, and know nothing of crossing arcs."""
    targets = ("tag", "pos", "morph", "sents", "heads", "ents")
    scores = {key: value for target in targets for key, value in score(examples, target=target).items()}
    if any("sc" in example.reference.spans for example in examples):
        scores |= score(examples, target="spans", spans_key="sc")
    return {key: value for key, value in scores.items() if isinstance(value, float)}


def on_gold(nlp: Language, examples: list[Example]) -> tuple[float, list[Example]]:
    docs = [example.predicted.copy() for example in examples]
    spent = seconds(lambda: list(nlp.pipe(docs)))
    return spent, [Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)]


def stock(model: str, data: str) -> dict[str, float]:
    return accuracy(on_gold(*load(model, data))[1])


def alone(model: str, data: str) -> dict[str, Any]:
    spacy.blank("en")  # imports every plugin, which both systems would pay for alike
    started = time.perf_counter()
    nlp = spacy.load(model)
    nlp(SENTENCE)
    load = time.perf_counter() - started
    sentences, paragraphs = read_sentences(nlp, data), read_paragraphs(nlp, data)
    from_text = zip(nlp.pipe(doc.text for doc in paragraphs), paragraphs, strict=True)
    return {
        "load": load,
        "gold": accuracy(on_gold(nlp, sentences)[1]),
        "raw": accuracy([Example(*pair) for pair in from_text]),
        "annotating_mb": peak_mb(),
    }


def gold_speed(nlp: Language, sentences: list[Example]) -> dict[str, float]:
    return {"gold_speed": sum(len(example.predicted) for example in sentences) / on_gold(nlp, sentences)[0]}


def every_speed(nlp: Language, sentences: list[Example], paragraphs: list[Doc]) -> dict[str, float]:
    words, texts = sum(map(len, paragraphs)), [doc.text for doc in paragraphs]
    figures = {"single": statistics.median(seconds(lambda: nlp(SENTENCE)) for _ in range(100))}
    figures |= gold_speed(nlp, sentences)
    for key in ["plain_speed", "raw_speed"] if our_components(nlp) else ["raw_speed"]:
        for pipe in our_components(nlp):
            pipe.settings.confidence = key == "raw_speed"
        figures[key] = words / seconds(lambda: sum(map(len, nlp.pipe(texts))))
    return figures


def in_turns(
    function: Callable[..., dict[str, float]], jobs: list[tuple], count: int
) -> list[dict[str, float]]:
    """Each job's medians. They take turns, as a machine's speed drifts by more than they may differ."""
    rounds = [[function(*job) for job in jobs] for _ in range(count)]
    return [
        {key: statistics.median(figures[key] for figures in own) for key in own[0]}
        for own in zip(*rounds, strict=True)
    ]


def speeds(*paths: str) -> list[float]:
    """Words a second, on gold sentences."""
    jobs = list(map(load, paths[::2], paths[1::2]))
    for nlp, sentences in jobs:
        on_gold(nlp, sentences[:1])  # loads the kernels
    return [figures["gold_speed"] for figures in in_turns(gold_speed, jobs, 3)]


def all_speeds(*paths: str) -> list[dict[str, float]]:
    jobs = zip(map(load, paths[::2], paths[1::2]), paths[1::2], strict=True)
    return in_turns(every_speed, [(*job, read_paragraphs(job[0], data)) for job, data in jobs], 5)


if __name__ == "__main__":
    measures = {function.__name__: function for function in (alone, stock, speeds, all_speeds)}
    print(json.dumps(measures[sys.argv[1]](*sys.argv[2:])))
