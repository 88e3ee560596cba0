"""Linear chains, as semi-Markov chains whose segments are one word wide."""

from typing import Any

from torch import Tensor

from .. import Problem
from . import given, semimarkov

score, count = given.CHAIN.score, given.CHAIN.add


def _widened(problem: Problem) -> Problem:
    emissions, *rest = problem.scores
    return problem._replace(scores=(emissions.unsqueeze(2), *rest))


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    return semimarkov.inside(_widened(problem), keep)


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    gradients = semimarkov.outside(_widened(problem), state, weights)
    return gradients[0].squeeze(2), *gradients[1:]


def best(problem: Problem) -> Tensor:
    return semimarkov.best(_widened(problem)).select(2, 2).contiguous()


def prefixes(problem: Problem) -> Tensor:
    _, (chart, _) = inside(problem, True)
    return chart[:, 1, 1:]
