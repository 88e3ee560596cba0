"""Losses and decision rules that hold for any structure.

`free` is a structure, and `constrained` the same with only what agrees with the gold.
"""

import torch
from torch import Tensor

from ..structures._structure import Structure


def likelihood_loss(free: Structure, constrained: Structure) -> Tensor:
    """[B]; infinite where the gold is impossible."""
    return cross_entropy(free, constrained.log_partition())


def cross_entropy(free: Structure, gold_score: Tensor) -> Tensor:
    """[B]: the log-partition less the gold's score, or less the expected score of a teacher's analyses."""
    return torch.where(gold_score == -torch.inf, torch.inf, free.log_partition() - gold_score)


def margin_loss(free: Structure, constrained: Structure) -> Tensor:
    """How far the best analysis that fits the gold is from beating each other by its count of wrong parts."""
    first, *others = free._scores
    rival = free._rescored(first + constrained._scores[0].isneginf(), *others)
    gold = constrained.score(constrained.argmax())
    return torch.where(gold == -torch.inf, torch.inf, rival.score(rival.argmax()) - gold)


def mbr_decode(structure: Structure, marginals: Tensor, *, has_null: bool) -> Tensor:
    """Minimum Bayes risk: the legal analysis with the fewest expected wrong and missing parts.

    A part saves its marginal in missing parts and costs the rest in wrong ones.
    has_null: label 0 of the last axis stands for no part.
    """
    gains = marginals - 0.5
    if has_null:
        gains[..., 0] = 0.0
    legal = [torch.where(each.isfinite(), 0.0, each) for each in structure._scores]
    return structure._rescored(legal[0] + gains, *legal[1:]).argmax()
