"""Sentences cut to a length limit, and batched by length under a memory limit."""

import functools
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy
from torch import Tensor

from ..annotations.constraints import Constraints, Note
from ..annotations.parts import PART, Parts
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Bools, Ints, cut_evenly, ranges
from .frames import Frames

_SMALL_BATCH = 2**15  # below this many cells, padding costs less than another call


class Chunks:
    """The stretches of words that are decoded independently: sentences, or equal cuts of an overlong one.

    `starts`, `ends` and `lengths` are [chunks]. A `SentenceBatch` has a row for each of some chosen chunks.
    """

    def __init__(self, sentence_starts: Bools, max_length: int) -> None:
        self.sentence_starts = sentence_starts
        edges = [*sentence_starts.nonzero()[0].tolist(), len(sentence_starts)]
        self.cut_sentences = [(start, end) for start, end in pairwise(edges) if end - start > max_length]
        array = numpy.array(edges)
        self.starts, self.ends = array[:-1], array[1:]
        if self.cut_sentences:
            self.starts, self.ends, _ = cut_evenly(self.starts, self.ends - self.starts, max_length)
        self.lengths = self.ends - self.starts

    def __len__(self) -> int:
        return len(self.starts)

    @functools.cached_property
    def of_word(self) -> Ints:
        return numpy.arange(len(self)).repeat(self.lengths)

    def crossed_by(self, starts: Ints, ends: Ints) -> Bools:
        return self.of_word[starts] != self.of_word[ends - 1]

    def drop_crossing(self, constraints: Constraints, target: Target, *, spans: bool) -> None:
        """Drop the parts that reach from one chunk into another. `spans` is as in `Constraints.drop`."""
        crossing = self.crossed_by(*target.extent(constraints.parts))
        constraints.drop(crossing, Note.CROSSES_SENTENCE, spans=spans)

    def constrained_by(self, constraints: Constraints) -> Ints:
        """Return the chunks about which anything is known."""
        words = [constraints.parts["first"], constraints.wrong["first"], constraints.complete.nonzero()[0]]
        return numpy.unique(self.of_word[numpy.concatenate(words)])

    def batches(
        self,
        chosen: Ints,
        cells: Callable[[int], int],
        max_cells: int,
        *,
        tight: bool,
        max_words: int | None = None,
    ) -> Iterator[Ints]:
        """Yield groups of chunks of like length. `tight` also ends a large group where lengths halve."""
        order = chosen[numpy.argsort(-self.lengths[chosen], kind="stable")]
        negated = -self.lengths[order]
        done = 0
        while done < len(order):
            longest = -int(negated[done])
            count = max_cells // cells(longest)
            if max_words is not None:
                count = min(count, max_words // longest)
            if tight:
                alike = int(numpy.searchsorted(negated, -(longest // 2))) - done
                count = min(count, max(alike, _SMALL_BATCH // cells(longest)))
            yield order[done : done + max(count, 1)]
            done += max(count, 1)

    def words(self, chosen: Ints) -> Ints:
        return ranges(self.starts[chosen], self.lengths[chosen])

    def constraints_in(self, constraints: Constraints, chosen: Ints, batch: SentenceBatch) -> Constraints:
        """Return the constraints on the chosen chunks, by row of their batch."""

        def padded(flags: Bools) -> Bools:
            rows = numpy.zeros((len(chosen), batch.size, *flags.shape[1:]), dtype=bool)
            rows[batch.mask] = flags[self.words(chosen)]
            return rows

        parts, wrong = self.into_rows(constraints.parts, chosen), self.into_rows(constraints.wrong, chosen)
        boundaries = None if constraints.boundaries is None else padded(constraints.boundaries)
        unlabelled = None if constraints.unlabelled is None else padded(constraints.unlabelled)
        complete = padded(constraints.complete)
        return Constraints(parts, complete, wrong, boundaries=boundaries, unlabelled=unlabelled)

    def into_rows(self, parts: Parts, chosen: Ints) -> Parts:
        """Return the parts that lie in the chosen chunks, each with its row and counted from its start."""
        if not len(parts):
            return parts
        row_of = numpy.full(len(self), -1)
        row_of[chosen] = numpy.arange(len(chosen))
        rows = row_of[self.of_word[parts["first"]]]
        parts = parts[rows >= 0]
        parts["row"] = rows[rows >= 0]
        return _shifted(parts, -self.starts[chosen])

    def out_of_rows(self, parts: Parts, chosen: Ints) -> Parts:
        return _shifted(parts, self.starts[chosen]) if len(self.starts) > 1 else parts


def _shifted(parts: Parts, by_row: Ints) -> Parts:
    shift = by_row[parts["row"]]
    parts["first"] += shift
    parts["second" if parts.dtype == PART else "last"] += shift  # soft labels are moved in the same way
    return parts


class ChunkedDocs(NamedTuple):
    """The Docs of one call, as a component decodes them or learns from them."""

    words: Words
    chunks: Chunks
    constraints: Constraints  # as far as the model can express them
    presets: Parts  # annotations to keep exactly
    frames: Frames | None = None  # for roles, whose chunks and constraints lie over its copies of the words
    # If the component found the sentences itself: the tags S and I, and the token vectors that they took.
    sentence_tags: Parts | None = None
    vectors: Tensor | None = None

    def word_numbers(self, chosen: Ints) -> Ints:
        """Return the words of the chosen chunks, chunk after chunk."""
        positions = self.chunks.words(chosen)
        return positions if self.frames is None else self.frames.source[positions]

    def tokens(self, chosen: Ints) -> Ints:
        """Return the tokens of the chosen chunks, chunk after chunk, without whitespace."""
        return self.words.tokens[self.word_numbers(chosen)]
