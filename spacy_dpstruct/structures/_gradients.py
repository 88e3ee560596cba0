"""The kernels' hand-written backward passes, as one autograd node."""

from typing import Any

import torch
from torch import Tensor

from ..kernels import Kernels, Problem


def evaluate(
    kernels: Kernels, problem: Problem, structure: Tensor | None, normalise: bool, keep: bool
) -> tuple[Tensor, Any]:
    """The log-partition (no structure), the structure's score, or its log-probability (`normalise`)."""
    state = None
    if structure is None:
        value, state = kernels.inside(problem, keep)
    elif normalise:
        log_partition, state = kernels.inside(problem, keep)
        # The floor makes -inf less -inf come out as -inf.
        value = kernels.score(problem, structure) - log_partition.clamp(
            min=torch.finfo(log_partition.dtype).min
        )
    else:
        value = kernels.score(problem, structure)
    return value.to(problem.scores[0].dtype, copy=True), state


class Evaluate(torch.autograd.Function):
    """`evaluate`, with gradients. One node serves a whole loss, as each costs as much as a small kernel."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Kernels, Problem, Tensor | None, bool], *scores: Tensor) -> Tensor:
        kernels, problem, structure, normalise = call
        value, ctx.state = evaluate(kernels, problem, structure, normalise, keep=True)
        ctx.call = call
        ctx.impossible = None if structure is None else value.isneginf()
        ctx.save_for_backward(structure, *scores)
        return value

    @staticmethod
    def backward(ctx: Any, weights: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("Structures have first derivatives only; create_graph=True is not supported")
        kernels, problem, _, normalise = ctx.call
        structure, *scores = ctx.saved_tensors  # raises if one has been changed in place since
        if structure is None:
            return None, *kernels.outside(problem, ctx.state, weights.contiguous())
        weights = weights.masked_fill(ctx.impossible, 0)
        if normalise:
            gradients = kernels.outside(problem, ctx.state, -weights)
        else:
            gradients = tuple(torch.zeros_like(each) for each in scores)
        kernels.count(problem, structure, weights, gradients)
        return None, *gradients
