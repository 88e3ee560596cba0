"""Expectations and their derivatives, from the kernels' first derivatives."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..kernels import Kernels, Problem

STEP = 1e-5  # balances float64's rounding against a central difference's own error


def precise(scores: Tensor) -> Tensor:
    """In float64, and so on the CPU for Apple's GPUs, which lack it."""
    return (scores.cpu() if scores.device.type == "mps" else scores).double()


def expected_counts(kernels: Kernels, problem: Problem, weights: Tensor | None = None) -> tuple[Tensor, ...]:
    """How often each score is used, times its sentence's weight."""
    if weights is None:
        weights = problem.scores[0].new_ones(len(problem.lengths))
    return kernels.outside(problem, kernels.inside(problem, True)[1], weights)


def marginals(kernels: Kernels, problem: Problem) -> Tensor:
    if shortcut := getattr(kernels, "marginals", None):
        return shortcut(problem)
    return expected_counts(kernels, problem)[0]


def expectation(kernels: Kernels, problem: Problem, values: Sequence[Tensor]) -> Tensor:
    """The expected sum of `values`, which have the scores' shapes, over a structure's parts; `[B]`."""
    batch = len(problem.lengths)
    if batch > 1 and any(each.dim() < 3 for each in values):
        # The counts of a score that sentences share are a sum over them, so each goes alone.
        alone = [
            problem._replace(scores=_sentence(problem.scores, at), lengths=problem.lengths[at : at + 1])
            for at in range(batch)
        ]
        return torch.cat([expectation(kernels, each, _sentence(values, at)) for at, each in enumerate(alone)])
    total = values[0].new_zeros(batch)
    for count, value in zip(expected_counts(kernels, problem), values, strict=True):
        terms = (count * value).where(count != 0, 0)
        total += terms.flatten(1).sum(1) if terms.dim() > 2 else terms.sum()
    return total


def covariances(
    kernels: Kernels, problem: Problem, values: Sequence[Tensor], weights: Tensor
) -> list[Tensor]:
    """The gradient of `(weights * expectation(values)).sum()` for the scores. All are in float64.

    It is the log-partition's Hessian times `values`, so a central difference of the expected counts along
    `values` gives it with no further kernel (Domke 2010).
    """
    # A part that is never used may have any value, such as a mask's -1e30, which must not set the step.
    used = expected_counts(kernels, problem, (weights != 0).double())
    values = [value.where(count != 0, 0) for value, count in zip(values, used, strict=True)]
    sizes = [each.nan_to_num(0, 0, 0).abs().max() for each in values if each.numel()]
    size = torch.stack([weights.new_full((), 1e-100), *sizes]).max()
    steps = [value * (STEP / size) for value in values]
    ahead, behind = (
        expected_counts(
            kernels,
            problem._replace(
                scores=tuple(
                    each.add(step, alpha=sign) for each, step in zip(problem.scores, steps, strict=True)
                )
            ),
            weights,
        )
        for sign in (1, -1)
    )
    return [(one - other) * (size / (2 * STEP)) for one, other in zip(ahead, behind, strict=True)]


def _sentence(scores: Sequence[Tensor], at: int) -> tuple[Tensor, ...]:
    # Scores with fewer than three dimensions are shared.
    return tuple(each[at : at + 1] if each.dim() > 2 else each for each in scores)
