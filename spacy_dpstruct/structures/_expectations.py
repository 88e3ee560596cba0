"""Expectations and their derivatives, from the kernels' first derivatives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..kernels import Kernels, Problem

STEP = 1e-5  # balances float64's rounding against a central difference's own error
STEEP = 1e4  # a central difference errs by about 1e-11 of its largest value, so larger ones are taken apart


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
    values[0], exact = _take_steep_parts(kernels, problem, values[0], used[0], weights)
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
    triples = zip(ahead, behind, exact, strict=True)
    return [(one - other) * (size / (2 * STEP)) + rest for one, other, rest in triples]


def _take_steep_parts(
    kernels: Kernels, problem: Problem, values: Tensor, marginals: Tensor, weights: Tensor
) -> tuple[Tensor, list[Any]]:
    """Differentiate the unlikely parts that have huge values, as the log of a tiny marginal gives them.

    Return the first score's `values` without those parts, and the parts' exact share of the gradient.
    A part of probability p adds `value * p * (counts given the part - counts)`. Raising its score by -log p
    moves the counts `(1 - p) / (2 - p)` of the way to those given the part, which gives that difference.
    """
    first, *others = problem.scores
    shares: list[Any] = [0.0] * len(problem.scores)
    if not first.numel():
        return values, shares
    values, marginals = values.flatten(1), marginals.flatten(1)
    sizes = values.nan_to_num(0, 0, 0).abs().where(marginals > 0, 0)
    is_steep = sizes > STEEP * (sizes * marginals).nan_to_num(0).max().clamp(min=1)
    # No structure has more parts than twice its words, and that bounds the time.
    passes = min(int(is_steep.sum(1).max()), 2 * first.shape[1])
    for place in sizes.topk(passes).indices.T[:, :, None]:
        taken, value, p = (each.gather(1, place) for each in (is_steep, values, marginals))
        factors = (value * p * (2 - p) / (1 - p)).where(taken, 0)[:, 0] * weights
        raised = first.flatten(1).scatter_add(1, place, -p.log().where(taken, 0)).view_as(first)
        after = expected_counts(kernels, problem._replace(scores=(raised, *others)), factors)
        before = expected_counts(kernels, problem, factors)
        shares = [share + one - other for share, one, other in zip(shares, after, before, strict=True)]
        values = values.scatter(1, place, value.masked_fill(taken, 0))
    return values.view_as(first), shares


def _sentence(scores: Sequence[Tensor], at: int) -> tuple[Tensor, ...]:
    # Scores with fewer than three dimensions are shared.
    return tuple(each[at : at + 1] if each.dim() > 2 else each for each in scores)
