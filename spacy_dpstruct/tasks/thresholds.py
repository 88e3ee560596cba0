"""Decoding by threshold: the legal spans with the largest sum of their probabilities less the threshold."""

import numpy
import torch

from ..annotations.parts import Parts
from ..models.batch import SentenceBatch
from ..structures import SemiMarkov
from .brackets import bracket_trees


def best_flat(batch: SentenceBatch, candidates: Parts, threshold: float) -> Parts:
    """Those of the candidates, which are above the threshold, that do not overlap and have one label each."""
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
    """Those of the candidates, which are above the threshold, that do not cross."""
    cells = candidates["row"], candidates["first"], candidates["second"]
    gains = numpy.full((len(batch.lengths), batch.size + 1, batch.size + 1), -numpy.inf)
    gains[cells] = 0.0
    numpy.add.at(gains, cells, candidates["confidence"].astype(float) - threshold)
    return _among(candidates, bracket_trees(torch.from_numpy(gains), batch).argmax().numpy())


def _among(candidates: Parts, result: numpy.ndarray) -> Parts:
    """result: [B, spans, 3], in which a chosen span has the label 1."""
    rows, places = (result[..., 2] == 1).nonzero()
    chosen = set(zip(rows.tolist(), *result[rows, places, :2].T.tolist(), strict=True))
    return candidates[[span in chosen for span in candidates[["row", "first", "second"]].tolist()]]
