"""What the two parsers share: P(tree), times P(label | part) for each of its parts."""

import warnings

import numpy
import torch
from torch import Tensor

from ..annotations.parts import Known
from ..annotations.sentences import fill_starts, read_starts
from ..annotations.words import Words
from ..models.batch import PairScores, SentenceBatch
from ..models.rows import Bools, Ints
from .base import StructuredPipe
from .charted import Batch

Cells = tuple[Ints, Ints, Ints]


class ParserPipe(StructuredPipe):
    def _cells(self, length: int) -> int:
        # The scorer's vectors for each word outweigh the chart of a short sentence.
        return (length + 1) * max(length + 1, 64)

    def _sentence_starts(self, words: Words, known: Known) -> Bools:
        flags = read_starts(words)
        if numpy.count_nonzero(flags) == len(flags):
            return flags == 1
        return fill_starts(words, flags, self._target.extent(known.parts))

    def _with_labels(
        self, scores: PairScores, chart: SentenceBatch, cells: Cells, allowed: Bools
    ) -> PairScores:
        """Add to each cell the log-probability that its label is an allowed one [cells, labels]."""
        logits = scores.labels(*cells)
        log_probs = logits.masked_fill(chart.tensor(~allowed), -torch.inf).logsumexp(1) - logits.logsumexp(1)
        index = tuple(chart.tensor(numpy.stack(cells)))
        return scores._replace(parts=scores.parts.index_put(index, log_probs, accumulate=True))

    def _marginals_at(self, marginals: Tensor, chart: SentenceBatch, cells: Cells) -> numpy.ndarray:
        return numpy.minimum(numpy.maximum(chart.pick(marginals, *cells), 0.0), 1.0)

    def _warn_of_cuts(self, batch: Batch, sentences: list[tuple[int, int]]) -> None:
        if not sentences:
            return
        start, end = sentences[0]
        others = f", and {len(sentences) - 1} more" if len(sentences) > 1 else ""
        warnings.warn(
            f"{self.name!r} parses a sentence of {end - start} words in pieces under one root, because its "
            f"max_length is {self._settings.max_length}: {batch.words.quote(start, end)}{others}",
            stacklevel=2,
        )
