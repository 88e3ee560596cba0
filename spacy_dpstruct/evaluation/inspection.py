"""The heaviest weights of a tagger."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy
import torch

from ..components.taggers import CRFTagger
from ..models.features.feature_table import FeatureTable
from ..models.score.adapted_scorer import AdaptedScorer
from ..models.score.sparse_scorer import step_columns
from ..tasks import biluo


class Weight(NamedTuple):
    feature: str  # "" for a transition that holds everywhere
    tags: str  # one tag, or the tags of a transition with " -> " between them
    weight: float


def heaviest_weights(pipe: CRFTagger, count: int) -> dict[str, list[Weight]]:
    """Each kind of weight that the tagger has, largest first, whatever the sign."""
    module, names = pipe.shim.module, list(pipe.labels)
    while isinstance(module, AdaptedScorer):  # whose own features are vectors, and not weights of tags
        module, names = module.base, names[: module.base_labels]  # type: ignore[misc,index]
    module = getattr(module, "tags", module)
    legal = numpy.ones((len(names), len(names)), dtype=bool)
    if pipe.target.spans:
        legal = biluo.penalties(len(names), torch.device("cpu"))[0].numpy() == 0
        names = ["O", *(f"{role}-{label}" for label in names for role in "BILU")]
    steps = [
        f"{names[previous]} -> {names[following]}"
        for previous, following in zip(*legal.nonzero(), strict=True)
    ]
    found = {}
    if isinstance(table := getattr(module, "table", None), FeatureTable) and table.rate_scale:
        found["features"] = _heaviest(_weights(table), list(table.rows), names, count)
    if getattr(module, "transitions", True) is None:  # of order 0
        return found
    pairs = module.transitions.pairs if hasattr(module, "transitions") else module.log_steps[1:, 1:]
    found["transitions"] = _heaviest(pairs.detach().cpu().numpy()[legal][None], [""], steps, count)
    if (table := getattr(module, "steps", None)) is not None:
        weights = _weights(table)[:, step_columns(len(names))[legal]]
        found["features of transitions"] = _heaviest(weights, list(table.rows), steps, count)
    return found


def _weights(table: FeatureTable) -> Any:
    return table.vectors[: len(table.rows)].cpu().numpy()


def _heaviest(weights: Any, rows: Sequence[str], columns: Sequence[str], count: int) -> list[Weight]:
    sizes = -numpy.abs(weights).ravel()
    top = sizes.argpartition(min(count, len(sizes)) - 1)[:count]
    cells = zip(*numpy.unravel_index(top[sizes[top].argsort()], weights.shape), strict=True)
    return [Weight(rows[row], columns[column], float(weights[row, column])) for row, column in cells]
