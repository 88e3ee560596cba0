"""Sentences batched into charts, and the structure that a component puts on them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..annotations.parts import Known, Note, Parts
from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Bools, Ints
from ..tasks.chunks import Evidence, Pieces
from .labelled import LabelledPipe


class Batch(NamedTuple):
    words: Words
    pieces: Pieces
    known: Known  # as far as the model can express it
    held: Parts  # annotations to keep exactly

    def tokens(self, pieces: Ints) -> Ints:
        return self.words.tokens[self.pieces.words(pieces)]


class ChartedPipe(LabelledPipe):
    def _sentence_starts(self, words: Words, known: Known) -> Bools:
        raise NotImplementedError

    def _cells(self, length: int) -> int:
        """The size of one sentence's scores."""
        raise NotImplementedError

    def _structure(self, scores: Any, chart: SentenceBatch) -> Any:
        raise NotImplementedError

    def _given(self, scores: Any, chart: SentenceBatch, evidence: Evidence) -> Any:
        """The structure with only what agrees with the evidence."""
        raise NotImplementedError

    def _fit(self, known: Known, pieces: Pieces) -> None:
        """Drop or adapt the parts that the model cannot express."""
        crossing = pieces.crossed_by(*self._target.extent(known.parts))
        known.drop(crossing, Note.CROSSES_SENTENCE, spans=self._target.spans)

    def _charts(self, batch: Batch, chosen: Ints, *, tight: bool) -> Iterable[Ints]:
        if len(chosen) <= 1:
            return [chosen] * len(chosen)
        # Padding is never cheap for a scorer that has to state its own size.
        own = getattr(self._shim.module, "cells", None)
        return batch.pieces.batches(
            chosen, own or self._cells, self._settings.max_cells, tight=tight or bool(own)
        )

    def _score(
        self, batch: Batch, pieces: Ints, vectors: Tensor, *, is_train: bool
    ) -> tuple[SentenceBatch, Any]:
        chart = self._chart(batch, pieces, vectors.device)
        if len(pieces) > 1 or chart.size < vectors.shape[0]:
            vectors = vectors.index_select(0, chart.tensor(batch.tokens(pieces)))
        return chart, self.model.get_ref("scorer")((vectors, chart), is_train)[0]

    def _chart(self, batch: Batch, pieces: Ints, device: torch.device) -> SentenceBatch:
        return SentenceBatch(
            batch.pieces.lengths[pieces], device, lambda name: batch.words.columns[name][batch.tokens(pieces)]
        )
