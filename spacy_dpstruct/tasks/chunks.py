"""Sentences cut to a length limit, and batched by length under a memory limit."""

import functools
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy

from ..annotations.parts import Known, Parts
from ..models.batch import SentenceBatch
from ..models.rows import Bools, Ints, cut_evenly, ranges

_SMALL_CHART = 2**15  # below this many cells, padding costs less than another call


class Evidence(NamedTuple):
    """What is `Known`, for the sentences of one chart."""

    parts: Parts
    complete: Bools  # [B, T]
    wrong: Parts

    def __bool__(self) -> bool:
        return bool(len(self.parts) or len(self.wrong) or self.complete.any())


class Pieces:
    """The stretches of words that are decoded independently: sentences, or equal cuts of an overlong one."""

    def __init__(self, sentence_starts: Bools, max_length: int) -> None:
        self.sentence_starts = sentence_starts
        edges = [*sentence_starts.nonzero()[0].tolist(), len(sentence_starts)]
        self.cut_sentences = [(start, end) for start, end in pairwise(edges) if end - start > max_length]
        array = numpy.array(edges)
        self.starts, self.ends = array[:-1], array[1:]
        if self.cut_sentences:
            self.starts, self.ends, _ = cut_evenly(self.starts, self.ends - self.starts, max_length)
        self.lengths = self.ends - self.starts

    @functools.cached_property
    def of_word(self) -> Ints:
        return numpy.arange(len(self.starts)).repeat(self.lengths)

    def crossed_by(self, starts: Ints, ends: Ints) -> Bools:
        return self.of_word[starts] != self.of_word[ends - 1]

    def informed_by(self, known: Known) -> Ints:
        """The pieces about which anything is known."""
        words = [known.parts["first"], known.wrong["first"], numpy.flatnonzero(known.complete)]
        return numpy.unique(self.of_word[numpy.concatenate(words)])

    def batches(
        self, chosen: Ints, cells: Callable[[int], int], max_cells: int, *, tight: bool
    ) -> Iterator[Ints]:
        """Groups of pieces of like length. `tight` also ends a large group where the lengths have halved."""
        order = chosen[numpy.argsort(-self.lengths[chosen], kind="stable")]
        negated = -self.lengths[order]
        done = 0
        while done < len(order):
            longest = -int(negated[done])
            count = max_cells // cells(longest)
            if tight:
                alike = int(numpy.searchsorted(negated, -(longest // 2))) - done
                count = min(count, max(alike, _SMALL_CHART // cells(longest)))
            yield order[done : done + max(count, 1)]
            done += max(count, 1)

    def words(self, batch: Ints) -> Ints:
        return ranges(self.starts[batch], self.lengths[batch])

    def evidence(self, known: Known, batch: Ints, chart: SentenceBatch) -> Evidence:
        complete = chart.mask
        complete[complete] = known.complete[self.words(batch)]
        return Evidence(self._into_chart(known.parts, batch), complete, self._into_chart(known.wrong, batch))

    def _into_chart(self, parts: Parts, batch: Ints) -> Parts:
        if not len(parts):
            return parts
        sentence_of = numpy.full(len(self.starts), -1)
        sentence_of[batch] = numpy.arange(len(batch))
        sentence = sentence_of[self.of_word[parts["first"]]]
        parts = parts[sentence >= 0]
        parts["sentence"] = sentence[sentence >= 0]
        return _shifted(parts, -self.starts[batch])

    def out_of_chart(self, parts: Parts, batch: Ints) -> Parts:
        return _shifted(parts, self.starts[batch]) if len(self.starts) > 1 else parts


def _shifted(parts: Parts, by_sentence: Ints) -> Parts:
    shift = by_sentence[parts["sentence"]]
    parts["first"] += shift
    parts["second"] += shift
    return parts
