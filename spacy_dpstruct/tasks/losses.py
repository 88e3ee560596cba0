"""Losses and decision rules that hold for any structure.

`free` is a structure, and `given` the same with only what agrees with the gold.
"""

from typing import Any

import torch
from torch import Tensor


def likelihood_loss(free: Any, given: Any) -> Tensor:
    """[B]; infinite where the gold is impossible."""
    gold = given.log_partition()
    return torch.where(gold == -torch.inf, torch.inf, free.log_partition() - gold)


def margin_loss(free: Any, given: Any) -> Tensor:
    """How far the best analysis that fits the gold is from beating each other by its count of wrong parts."""
    first, *others = free._scores
    rival = free._rescored(first + given._scores[0].isneginf(), *others)
    gold = given.score(given.argmax())
    return torch.where(gold == -torch.inf, torch.inf, rival.score(rival.argmax()) - gold)


def least_risk(structure: Any, marginals: Tensor, *, has_null: bool) -> Tensor:
    """The legal analysis with the fewest expected wrong and missing parts.

    A part saves its marginal in missing parts and costs the rest in wrong ones.
    has_null: label 0 of the last axis stands for no part.
    """
    gains = marginals - 0.5
    if has_null:
        gains[..., 0] = 0.0
    legal = [torch.where(each.isfinite(), 0.0, each) for each in structure._scores]
    return structure._rescored(legal[0] + gains, *legal[1:]).argmax()
