"""Linear chains, as semi-Markov chains whose segments are one word wide."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import Problem, parts
from . import semimarkov, wide

score, count = parts.CHAIN.score, parts.CHAIN.count


def _as_segments(problem: Problem) -> Problem:
    return Problem((problem.scores[0][:, :, None], *problem.scores[1:]), problem.lengths)


def inside(problem: Problem, keep: bool) -> tuple[Tensor, Any]:
    return semimarkov.inside(_as_segments(problem), keep)


def outside(problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
    segments, *rest = semimarkov.outside(_as_segments(problem), state, weights)
    return segments[:, :, 0], *rest


def best(problem: Problem) -> Tensor:
    return semimarkov.best(_as_segments(problem))[:, :, 2].contiguous()


def prefixes(problem: Problem) -> Tensor:
    chart, _ = inside(problem, True)[1]
    mantissas, exponents = np.moveaxis(chart[:, 1:, 2:, : problem.scores[0].shape[2]], 2, 0)
    with np.errstate(all="ignore"):
        logs = np.log(mantissas) + (exponents - exponents.max(2, keepdims=True)) * wide.LN2
    return torch.from_numpy(logs)
