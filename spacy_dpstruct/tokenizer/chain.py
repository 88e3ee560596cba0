"""A chain CRF with two states, which says at each place whether to cut. Its features are strings."""

import itertools
from collections.abc import Mapping, Sequence

import numpy
import torch
from torch import Tensor, nn

from ..structures import LinearChain
from .places import Place

Weights = Mapping[str, float]

_ROW = 256  # places in each row of the training batch
_PENALTY = 0.03  # on the squared weights
_ITERATIONS = 120
_SMALLEST = 0.02  # a weight below this is dropped


def best_cuts(weights: Weights, places: Sequence[Place]) -> list[bool]:
    """Return the likeliest choice of cuts, by Viterbi's algorithm.

    A stretch has one or two places, so plain Python is done long before a call of `LinearChain` would be.
    """
    weight, zeros = weights.get, itertools.repeat(0.0)
    if len(places) == 1:
        return [sum(map(weight, places[0].features, zeros)) > 0]
    joined, cut, choices = 0.0, float("-inf"), []
    for place in places:
        again = cut + sum(map(weight, place.pair_features, zeros))
        choices.append((cut > joined, again > joined))
        joined, cut = max(joined, cut), max(joined, again) + sum(map(weight, place.features, zeros))
    cuts = [cut > joined]
    for came_from in reversed(choices[1:]):
        cuts.append(came_from[cuts[-1]])
    return cuts[::-1]


def fit_weights(places: Sequence[Place], cuts: Sequence[bool]) -> dict[str, float]:
    """Return the weights of greatest penalised likelihood. The places of all stretches lie end to end."""
    if not places:
        return {}
    numbers: dict[str, int] = {}
    padding = [[]] * (-len(places) % _ROW)  # type: ignore[var-annotated]
    singles = _bags([place.features for place in places] + padding, numbers)
    pairs = _bags([place.pair_features for place in places] + padding, numbers)
    gold = torch.tensor([*cuts, *[False] * len(padding)], dtype=torch.int64).view(-1, _ROW)
    weights = torch.zeros(len(numbers), requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [weights], max_iter=_ITERATIONS, history_size=8, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        of_cut, of_pair = (
            weights.new_zeros(gold.numel())
            .index_add(0, owners, weights.index_select(0, features))
            .view(gold.shape)
            for owners, features in (singles, pairs)
        )
        emissions = nn.functional.pad(of_cut[..., None], (1, 0))
        transitions = nn.functional.pad(of_pair[:, 1:, None, None], (1, 0, 1, 0))
        total = _PENALTY * weights.square().sum() - LinearChain(emissions, transitions).log_prob(gold).sum()
        total.backward()
        return total

    optimizer.step(loss)
    found = zip(numbers, weights.tolist(), strict=True)
    return {feature: round(weight, 3) for feature, weight in found if abs(weight) >= _SMALLEST}


def _bags(features: list[list[str]], numbers: dict[str, int]) -> tuple[Tensor, Tensor]:
    """Return, for each use of a feature, its place and its number. New features are added to `numbers`."""
    owners = numpy.repeat(numpy.arange(len(features)), list(map(len, features)))
    used = [numbers.setdefault(feature, len(numbers)) for own in features for feature in own]
    return torch.from_numpy(owners), torch.tensor(used, dtype=torch.int64)
