"""Losses and decision rules that hold for any structure.

`free` is a structure, and `constrained` the same with only what agrees with the gold.
"""

import torch
from torch import Tensor

from ..structures._structure import Structure


def likelihood_loss(free: Structure, constrained: Structure) -> Tensor:
    """Return the negative log-probability of each row's gold [B], which is infinite if that is impossible."""
    return cross_entropy(free, constrained.log_partition())


def cross_entropy(free: Structure, gold_score: Tensor) -> Tensor:
    """Subtract from the log-partition [B] the gold's score, or the mean score of a teacher's analyses."""
    return torch.where(gold_score == -torch.inf, torch.inf, free.log_partition() - gold_score)


def margin_loss(free: Structure, constrained: Structure) -> Tensor:
    """Return how far the best analysis that fits the gold is from beating each rival by its wrong parts."""
    first, *others = free._scores
    rival = free._rescored(first + constrained._scores[0].isneginf(), *others)
    gold = constrained.score(constrained.argmax())
    return torch.where(gold == -torch.inf, torch.inf, rival.score(rival.argmax()) - gold)


LOSSES = {"likelihood": likelihood_loss, "margin": margin_loss}


def mbr_decode(structure: Structure, marginals: Tensor, labels: slice = slice(None)) -> Tensor:
    """Find the legal analysis with the fewest expected wrong and missing parts: minimum Bayes risk.

    A part saves its marginal in missing parts and costs the rest in wrong ones.
    labels: the places on the last axis that stand for a part. The others neither gain nor lose.
    """
    gains = torch.zeros_like(marginals)
    gains[..., labels] = marginals[..., labels] - 0.5
    legal = [torch.where(each.isfinite(), 0.0, each) for each in structure._scores]
    return structure._rescored(legal[0] + gains, *legal[1:]).argmax()
