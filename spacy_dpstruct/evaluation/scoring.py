"""Scores by each field's standard: conlleval for spans, EVALB for trees, CoNLL 2005 and 2018."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy
from spacy.attrs import TAG
from spacy.scorer import PRFScore
from spacy.strings import get_string_id
from spacy.training import Example
from spacy.util import registry

from .. import roles
from ..annotations.parts import count_within
from ..annotations.sentences import read_starts
from ..annotations.targets import make_target
from ..models.rows import offsets_of
from .comparison import Comparison, Item

Scores = dict[str, Any]

# EVALB with Collins's parameters.
_PUNCTUATION = numpy.array([get_string_id(tag) for tag in (",", ":", "``", "''", ".")], dtype=numpy.uint64)
_SAME_CATEGORY = {"PRT": "ADVP"}


@registry.scorers("spacy_dpstruct.scorer.v1")
def make_scorer() -> Callable[..., Scores]:
    """Score a component's predictions by the usual standard of its task.

    - `tag_acc`, `pos_acc`, `morph_acc` and `sents_f` follow CoNLL 2018. Each is an F1 over words or
      sentences, which is accuracy when the tokens are gold.
    - `dep_uas` and `dep_las` follow CoNLL 2018: punctuation counts, and subtypes do not. spaCy's own scorer
      skips punctuation.
    - `dep_crossing_r` is the recall of the gold arcs that pass over a word which does not descend from their
      head.
    - `words_f` counts the words with both edges right.
    - `roles_f` follows CoNLL-2005.
    - `ents_f` and `spans_KEY_f` follow conlleval: both edges and the label must be right.
    - `constituents_f`, or `KEY_f` for another span group, follows EVALB with Collins's parameters: gold
      punctuation is deleted, and `PRT` counts as `ADVP`.

    Each F1 has `_p` and `_r` beside it, and `_per_type` holds the scores by label. Predictions over unknown
    gold do not count.

    Examples:
        ```ini
        [components.parser.scorer]
        @scorers = "spacy_dpstruct.scorer.v1"
        ```
    """
    return score


def score(
    examples: Iterable[Example], *, target: str, spans_key: str = "", word_labels: str | None = None, **_: Any
) -> Scores:
    """A score is None where the gold lacks the annotation."""
    examples = list(examples)
    if not examples:
        return {}
    comparison = Comparison(examples, make_target(target, spans_key, word_labels))
    if target == "sents":
        return _precision_recall("sents", *_sentences(comparison))
    gold = comparison.gold_items()
    predicted, _mask = comparison.judged(comparison.target.read(comparison.predicted).parts, gold)
    if target == "heads":
        return _attachment(predicted, gold) | {
            "dep_crossing_r": _crossing_recall(comparison, predicted, gold)
        }
    if target == "words":
        divided = _precision_recall(
            "words", [item.place for item in predicted], [item.place for item in gold]
        )
        return divided | (score(examples, target=word_labels) if word_labels else {})
    if target == "roles":
        predicted, gold = _as_arguments(predicted), _as_arguments(gold)
    if target == "trees":
        predicted, gold = _as_evalb(comparison, predicted, gold)
    if comparison.target.spans:
        name = {"ents": "ents", "spans": f"spans_{spans_key}", "trees": spans_key, "roles": "roles"}[target]
        return _precision_recall(name, predicted, gold) | {f"{name}_per_type": _by_label(predicted, gold)}
    return {f"{target}_acc": _f_score(predicted, gold), f"{target}_per_type": _by_label(predicted, gold)}


def _tally(predicted: list[Any], gold: list[Any]) -> PRFScore:
    right = (Counter(predicted) & Counter(gold)).total()
    return PRFScore(tp=right, fp=len(predicted) - right, fn=len(gold) - right)


def _f_score(predicted: list[Any], gold: list[Any]) -> float | None:
    return _tally(predicted, gold).fscore if predicted or gold else None


def _precision_recall(name: str, predicted: list[Any], gold: list[Any]) -> Scores:
    scores = _tally(predicted, gold).to_dict()
    return {f"{name}_{key}": value if predicted or gold else None for key, value in scores.items()}


def _by_label(predicted: list[Item], gold: list[Item]) -> Scores | None:
    sides: dict[str, tuple[list[Item], list[Item]]] = {}
    for side, items in enumerate((predicted, gold)):
        for item in items:
            sides.setdefault(item.label, ([], []))[side].append(item)
    return {label: _tally(*sides[label]).to_dict() for label in sorted(sides)} or None


def _sentences(comparison: Comparison) -> tuple[list[Any], list[Any]]:
    """The sentences of the Docs whose gold boundaries are all known."""
    reference, alignment = comparison.reference, comparison.alignment
    gaps = count_within(~comparison.gold.complete, reference.offsets[:-1], reference.offsets[1:])
    sides = []
    for words, line in ((comparison.predicted, alignment.predicted), (reference, alignment.reference)):
        starts = numpy.flatnonzero(read_starts(words) == 1)
        ends = numpy.append(starts, len(words))[1:]
        known = gaps[numpy.searchsorted(words.offsets, starts, side="right") - 1] == 0
        sides.append(list(zip(line[starts[known]].tolist(), line[ends[known]].tolist(), strict=True)))
    return sides[0], sides[1]


def _attachment(predicted: list[Item], gold: list[Item]) -> Scores:
    """Punctuation counts, and a relation's subtype does not."""
    unlabelled = {item.place[:2] for item in gold if not item.label}
    ours, theirs = (
        [Item(item.place, item.label.partition(":")[0]) for item in items if item.place[:2] not in unlabelled]
        for items in (predicted, gold)
    )
    return {
        "dep_uas": _f_score([item.place for item in predicted], [item.place for item in gold]),
        "dep_las": _f_score(ours, theirs),
        "dep_las_per_type": _by_label(ours, theirs),
    }


def _crossing_recall(comparison: Comparison, predicted: list[Item], gold: list[Item]) -> float | None:
    """The share that is found of the arcs that pass over a word which does not descend from their head."""
    heads = dict(comparison.gold.parts[["first", "second"]].tolist())

    def crosses(dependent: int, head: int) -> bool:
        climbed = {head}  # so that no way up is taken twice
        for word in range(min(dependent, head) + 1, max(dependent, head)):
            while word not in climbed and word in heads:
                if heads[word] == word:
                    return True
                climbed.add(word)
                word = heads[word]
        return False

    crossing = {item.place for item, arc in zip(gold, heads.items(), strict=True) if crosses(*arc)}
    return len(crossing & {item.place for item in predicted}) / len(crossing) if crossing else None


def _as_arguments(items: list[Item]) -> list[Item]:
    """As in CoNLL-2005: an argument is right only with all its pieces, and the predicate does not count."""
    arguments = []
    for _, group in itertools.groupby(items, key=lambda item: item.place[2]):
        frame = list(group)
        for label, members in roles.join_continuations(item.label for item in frame):
            if label != roles.PREDICATE:
                arguments.append(Item(tuple(edge for i in members for edge in frame[i].place), label))
    return arguments


def _as_evalb(comparison: Comparison, *sides: list[Item]) -> list[list[Item]]:
    """Delete the words whose gold tag is punctuation, and the brackets that hold nothing else."""
    counted = ~numpy.isin(comparison.reference.of_words(TAG), _PUNCTUATION)
    line = offsets_of(numpy.repeat(counted, numpy.diff(comparison.alignment.reference))).tolist()
    return [
        [
            Item((line[start], line[end]), _SAME_CATEGORY.get(label, label))
            for (start, end), label in items
            if line[start] < line[end]
        ]
        for items in sides
    ]
