"""How far confidences can be trusted, and the temperature that makes them most trustworthy."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy
from spacy.scorer import PRFScore
from spacy.training import Example
from spacy.util import minibatch

from ..annotations.parts import Parts
from ..components.pipe import StructuredPipe
from ..models.rows import Bools
from .comparison import Comparison

_BINS = 10
_LOWEST, _HIGHEST = 0.25, 8.0
SEARCH_STEPS = 12
THRESHOLDS = (0.01, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99)


def _verdicts(comparison: Comparison, parts: Parts) -> tuple[Bools, Bools]:
    """Which predicted parts the gold can judge, and which of those are right."""
    gold = comparison.gold_items()
    items, judged = comparison.judged(parts, gold)
    left = Counter(gold)
    right = numpy.zeros(len(items), dtype=bool)
    for index, item in enumerate(items):
        # Gold may know an arc and not its label.
        match = item if left[item] else item._replace(label="")
        right[index] = left[match] > 0
        left[match] -= int(right[index])
    return judged, right


def reliability(pipe: StructuredPipe, examples: list[Example]) -> dict[str, Any] | None:
    """Expected calibration error of the annotated examples, over ten bins of equal count."""
    comparison = Comparison(examples, pipe.target)
    parts = pipe.own_parts(comparison.predicted)
    if pipe.target.layer == "sents":  # that a Doc starts a sentence is no prediction
        parts = parts[~numpy.isin(parts["first"], comparison.predicted.firsts)]
    judged, right = _verdicts(comparison, parts)
    confidence = parts["confidence"][judged]
    if not len(confidence) or numpy.isnan(confidence).any():
        return None
    groups = numpy.array_split(numpy.argsort(confidence, kind="stable"), min(_BINS, len(confidence)))
    bins = [
        {
            "count": len(group),
            "confidence": float(confidence[group].mean()),
            "accuracy": float(right[group].mean()),
        }
        for group in groups
    ]
    error = sum(row["count"] * abs(row["confidence"] - row["accuracy"]) for row in bins) / len(confidence)
    return {"error": error, "temperature": pipe.temperature, "bins": bins}


def by_threshold(pipe: StructuredPipe, examples: list[Example]) -> list[dict[str, float]]:
    """A span component's precision, recall and F1 at each of some thresholds. The examples are annotated."""
    batches, before = list(minibatch(examples, 256)), pipe.settings.threshold
    tallies = {threshold: PRFScore() for threshold in THRESHOLDS}
    try:
        for batch in batches:
            comparison = Comparison(batch, pipe.target)
            for threshold, tally in tallies.items():
                pipe.settings.threshold = threshold
                if prediction := pipe.predict([example.predicted for example in batch]):
                    right = _verdicts(comparison, prediction.parts)[1]
                    hits = int(right.sum())
                    tally += PRFScore(tp=hits, fp=len(right) - hits, fn=len(comparison.gold.parts) - hits)
    finally:
        pipe.settings.threshold = before
    return [{"threshold": threshold, **tally.to_dict()} for threshold, tally in tallies.items()]


def fit_temperature(pipe: StructuredPipe, examples: list[Example], step_done: Callable[[], Any]) -> bool:
    """Minimise the log loss of the confidences that users see, against whether each prediction is right.

    The examples have been through the components before this one. Without both right and wrong
    predictions there is no minimum: the temperature stays, and the result is False.
    """
    if pipe.cfg.get("idle"):
        return False
    had_confidence, before = pipe.settings.confidence, pipe.cfg.copy()
    batches = list(minibatch(examples, 256))
    outcomes: set[bool] = set()

    def loss(log_temperature: float) -> float:
        pipe.temperature = math.exp(log_temperature)
        total = 0.0
        for batch in batches:
            prediction = pipe.predict([example.predicted for example in batch])
            assert prediction is not None
            parts = prediction.parts[~prediction.parts["preset"]]
            comparison = Comparison(batch, pipe.target)
            judged, right = _verdicts(comparison, parts)
            outcomes.update(right.tolist())
            confidence = parts["confidence"][judged]
            total -= float(numpy.log(numpy.where(right, confidence, 1 - confidence).clip(min=1e-6)).sum())
        step_done()
        return total

    pipe.settings.confidence = True
    try:
        best = _golden_section(loss, math.log(_LOWEST), math.log(_HIGHEST))
    finally:
        pipe.settings.confidence, pipe.cfg = had_confidence, before
    if len(outcomes) == 2:
        pipe.temperature = round(math.exp(best), 3)
    return len(outcomes) == 2


def _golden_section(function: Callable[[float], float], low: float, high: float) -> float:
    ratio = (math.sqrt(5) - 1) / 2
    best = low + ratio * (high - low)
    lowest = function(best)
    for _ in range(SEARCH_STEPS - 1):
        probe = low + high - best
        if (value := function(probe)) < lowest:
            best, probe, lowest = probe, best, value
        low, high = (probe, high) if probe < best else (low, probe)
    return best
