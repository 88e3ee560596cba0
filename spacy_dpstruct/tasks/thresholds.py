"""Decoding by threshold: the legal spans with the largest sum of their probabilities less the threshold."""

import abc
from typing import Generic

import numpy
import torch

from ..annotations.parts import Parts
from ..models.batch import SentenceBatch
from ..structures import SemiMarkov
from .brackets import bracket_trees
from .task import S, ScoredBatch


class Thresholding(abc.ABC, Generic[S]):
    """What a task over spans offers for the setting `threshold` and the method `candidates`."""

    @abc.abstractmethod
    def candidates(self, scored: ScoredBatch[S], min_probability: float) -> Parts:
        """Return every possible labelled span that is at least so likely, with its confidence."""

    def best_legal(self, batch: SentenceBatch, candidates: Parts, threshold: float) -> Parts:
        """Choose the candidates with the largest sum of confidence less threshold that can stand together.

        All are above the threshold. By default, those chosen do not overlap, and have one label each.
        """
        candidates = candidates[numpy.argsort(-candidates["confidence"], kind="stable")]
        widths = candidates["second"] - candidates["first"]
        cells = numpy.stack([candidates["row"], candidates["first"], widths - 1])
        cells, likeliest = numpy.unique(cells, axis=1, return_index=True)
        candidates = candidates[likeliest]
        gains = numpy.full((len(batch.lengths), batch.size, widths.max(), 2), -numpy.inf)
        gains[:, :, 0, 0] = 0.0
        gains[(*cells, 1)] = candidates["confidence"].astype(float) - threshold
        segments = SemiMarkov(torch.from_numpy(gains), lengths=batch.lengths_tensor).argmax().numpy()
        return _among(candidates, segments)


def best_nested(batch: SentenceBatch, candidates: Parts, threshold: float) -> Parts:
    """Choose the best candidates that do not cross. All are above the threshold."""
    cells = candidates["row"], candidates["first"], candidates["second"]
    gains = numpy.full((len(batch.lengths), batch.size + 1, batch.size + 1), -numpy.inf)
    gains[cells] = 0.0
    numpy.add.at(gains, cells, candidates["confidence"].astype(float) - threshold)
    return _among(candidates, bracket_trees(torch.from_numpy(gains), batch).argmax().numpy())


def _among(candidates: Parts, result: numpy.ndarray) -> Parts:
    """Return the candidates whose span has the label 1 in a structure's result [B, spans, 3]."""
    rows, places = (result[..., 2] == 1).nonzero()
    chosen = set(zip(rows.tolist(), *result[rows, places, :2].T.tolist(), strict=True))
    return candidates[[span in chosen for span in candidates[["row", "first", "second"]].tolist()]]
