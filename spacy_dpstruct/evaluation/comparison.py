"""Predicted parts beside gold ones, on the common line of letters."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy
from spacy.training import Example

from ..annotations.alignment import Alignment
from ..annotations.constraints import Constraints
from ..annotations.labelled_types import unlabelled_types
from ..annotations.parts import Parts, count_within
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.rows import Bools, Ints


class Item(NamedTuple):
    place: tuple[int, ...]
    label: str


class Comparison:
    """Gold that does not fit the tokens counts as missed; predictions where gold is unknown do not count."""

    def __init__(self, examples: Iterable[Example], target: Target) -> None:
        examples = list(examples)
        self.target = target
        self.predicted = Words([example.predicted for example in examples])
        self.reference = Words([example.reference for example in examples])
        self.alignment = Alignment(self.predicted, self.reference)
        self.gold: Constraints = target.read(self.reference)

    def items(self, parts: Parts, line: Ints, words: Words) -> list[Item]:
        """line: where each word starts, and the last one ends."""
        first, second = parts["first"], parts["second"]
        edges = [first, second] if self.target.spans else [first, first + 1, second, second + 1]
        edges += [parts["predicate"]] if self.target.has_predicates else []
        places = zip(*(line[edge].tolist() for edge in edges), strict=True)
        strings = words.docs[0].vocab.strings
        return [Item(place, strings[key]) for place, key in zip(places, parts["label"].tolist(), strict=True)]

    def gold_items(self) -> list[Item]:
        return self.items(self.gold.parts, self.alignment.reference, self.reference)

    def judged(self, parts: Parts, gold: list[Item]) -> tuple[list[Item], Bools]:
        """The predicted parts that the gold says anything about, as items and as a mask."""
        items = self.items(parts, self.alignment.predicted, self.predicted)
        ends = parts["second"] if self.target.spans else parts["first"] + 1
        under = self.alignment.under(parts["first"], ends)
        places = {item.place for item in gold}
        mask = (count_within(self.gold.complete, *under) > 0) | numpy.array(
            [i.place in places for i in items], dtype=bool
        )
        if self.target.name == "ents":
            labels, columns = numpy.unique([item.label for item in items], return_inverse=True)
            if (unlabelled := unlabelled_types(self.reference.docs, labels.tolist())) is not None:
                mask &= ~unlabelled[self.predicted.offsets.searchsorted(parts["first"], "right") - 1, columns]
        return [item for item, judged in zip(items, mask.tolist(), strict=True) if judged], mask
