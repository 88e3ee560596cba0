"""The kernels' hand-written backward passes, as one autograd node.

On the CPU the arithmetic around the kernels is NumPy's: a dozen small torch operations cost as much as a
kernel.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..kernels import Kernels, Problem

Call = tuple[Kernels, Problem, Tensor | None, bool]  # the first arguments of `evaluate`
_NUMPY_TYPES = {torch.float32: np.float32, torch.float64: np.float64}
_LOWEST = {dtype: torch.finfo(dtype).min for dtype in _NUMPY_TYPES}


def evaluate(
    kernels: Kernels, problem: Problem, structure: Tensor | None, normalise: bool, keep: bool
) -> tuple[Tensor, Any]:
    """The log-partition (no structure), the structure's score, or its log-probability (`normalise`)."""
    dtype = problem.scores[0].dtype
    if structure is None:
        log_partition, state = kernels.inside(problem, keep)
        return log_partition.to(dtype, copy=True), state
    if not normalise:
        return kernels.score(problem, structure).to(dtype), None
    if shortcut := getattr(kernels, "log_prob", None):
        return shortcut(problem, structure)
    log_partition, state = kernels.inside(problem, keep)
    score = kernels.score(problem, structure)
    # The floor makes -inf less -inf come out as -inf.
    if score.is_cpu:
        difference = score.numpy() - np.maximum(log_partition.numpy(), _LOWEST[log_partition.dtype])
        return torch.from_numpy(difference.astype(_NUMPY_TYPES[dtype])), state
    return (score - log_partition.clamp(min=_LOWEST[log_partition.dtype])).to(dtype), state


def impossible(call: Call, values: Tensor) -> Tensor | None:
    """Which given structures score -inf; None if the kernels know, or none does and that is cheap to tell."""
    kernels, _, structure, normalise = call
    if structure is None or (normalise and getattr(kernels, "log_prob", None)):
        return None
    return None if values.is_cpu and -math.inf not in values.tolist() else values.isneginf()


def differentiate(call: Call, state: Any, illegal: Tensor | None, weights: Tensor) -> tuple[Tensor, ...]:
    """The gradient of the weighted sum of `evaluate`'s values, of which the `illegal` ones have none."""
    kernels, problem, structure, normalise = call
    if structure is None:
        return kernels.outside(problem, state, weights.contiguous())
    if normalise and (shortcut := getattr(kernels, "log_prob_gradient", None)):
        return shortcut(problem, structure, state, weights)
    if illegal is not None:
        weights = weights.masked_fill(illegal, 0)
    weights, opposite = _both_signs(weights)
    if normalise:
        gradients = kernels.outside(problem, state, opposite)
    else:
        gradients = tuple(torch.zeros_like(each) for each in problem.scores)
    kernels.count(problem, structure, weights, gradients)
    return gradients


def refuse_higher_derivatives() -> None:
    if torch.is_grad_enabled():
        raise RuntimeError(
            "Structures have first derivatives only; create_graph=True is not supported. "
            "For a gradient through the marginals, call marginals()."
        )


def _both_signs(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Contiguous `weights` and `-weights`."""
    if weights.is_cpu:
        array = weights.numpy().copy()
        return torch.from_numpy(array), torch.from_numpy(-array)
    return weights.contiguous(), -weights


class Evaluate(torch.autograd.Function):
    """`evaluate`, with gradients. One node serves a whole loss, as each costs as much as a small kernel."""

    @staticmethod
    def forward(ctx: Any, call: Call, *scores: Tensor) -> Tensor:
        value, state = evaluate(*call, keep=True)
        ctx.kept = call, state, impossible(call, value)
        ctx.save_for_backward(call[2], *scores)
        return value

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        refuse_higher_derivatives()
        _ = ctx.saved_tensors  # raises if one has been changed in place since
        call, state, illegal = ctx.kept
        return None, *differentiate(call, state, illegal, weights)
