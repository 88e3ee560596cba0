"""Spanning trees, in torch's own operations. The best tree is found on the CPU, as its search is serial."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from .. import Problem, elimination
from ..copying import Copying

inside, outside = elimination.inside, elimination.outside


def best(problem: Problem) -> Tensor:
    from ..cpu import spanning  # a loss needs no Numba

    return Copying(spanning).best(problem)  # type: ignore[arg-type]


def _located(problem: Problem, heads: Tensor) -> tuple[Tensor, Tensor]:
    """Which words count, and their heads with the root in place of any that is out of range; `[B, T]`."""
    lengths = problem.lengths[:, None]
    words = torch.arange(heads.shape[1], device=heads.device) < lengths
    return words, heads.where(words & (heads >= 0) & (heads <= lengths), 0)


def score(problem: Problem, structure: Tensor) -> Tensor:
    words, heads = _located(problem, structure)
    # Squaring the head function takes every word to the root, unless there is a cycle.
    ancestors = pad(heads, (1, 0))
    for _ in range(heads.shape[1].bit_length()):
        ancestors = ancestors.gather(1, ancestors)
    legal = ((heads == structure) | ~words).all(1) & (ancestors == 0).all(1)
    if problem.single_root:
        legal &= (words & (heads == 0)).sum(1) <= 1
    chosen = problem.scores[0][:, 1:].gather(2, heads[:, :, None])[:, :, 0]
    return chosen.where(words, 0).sum(1, dtype=torch.float64).where(legal, -torch.inf)


def count(problem: Problem, structure: Tensor, weights: Tensor, gradients: tuple[Tensor, ...]) -> None:
    words, heads = _located(problem, structure)
    gradients[0][:, 1:].scatter_add_(2, heads[:, :, None], weights[:, None].where(words, 0)[:, :, None])
