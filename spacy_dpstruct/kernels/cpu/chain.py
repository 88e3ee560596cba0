"""Linear chains. What the plain kernels cannot do exactly goes to the semi-Markov ones, at width one.

Transitions that vary by position always go there. A loss is quickest when all sentences have the same weight,
as in a sum or a mean: other weights cost a second sweep.
"""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from . import scaled_chain, scoring, semimarkov, viterbi, wide
from .jit import Array
from .products import padded
from .threads import spread

score, count = scoring.CHAIN.score, scoring.CHAIN.count


_NOTHING = {np.dtype(dtype): np.empty((0, 0, 0), dtype) for dtype in (np.float32, np.float64)}
_NO_FORWARDS = np.empty((0, 0, 0))
_ALL_ONE = np.empty(0)


class _State(NamedTuple):
    counts: tuple[Array, Array] | None  # the plain sweep's gradients for weights of one
    rest: Tensor | None = None  # the sentences that it gave up
    wide: Any = None  # the semi-Markov state for those, or for all if transitions vary by position


def _as_segments(problem: Problem, sentences: Tensor | None = None) -> Problem:
    emissions, lengths = problem.scores[0], problem.lengths
    if sentences is not None:
        emissions, lengths = emissions[sentences], lengths[sentences]
    return Problem((emissions[:, :, None], *problem.scores[1:]), lengths)


def _sweep(
    problem: Problem,
    keep: bool,
    with_tables: bool = True,
    weights: Array = _ALL_ONE,
    forwards: Array = _NO_FORWARDS,
) -> tuple[Array, Any]:
    """The log-partitions and, if `keep`, the gradients of the emissions and, in one array, of the tables."""
    arrays, lengths = problem.arrays()
    (batch, size, labels), dtype = arrays[0].shape, arrays[0].dtype
    field, log_partitions, with_tables = padded(labels), np.empty(batch), keep and with_tables
    d_emissions = np.zeros((batch, size, labels), dtype) if keep else _NOTHING[dtype]
    cost = field * (labels + 10) * (0.5 if keep else 0.2), 1
    room = scaled_chain.room(size, labels, field, with_tables), np.float64
    arguments = *arrays, field, weights, with_tables, log_partitions, forwards, d_emissions
    scratch = spread(scaled_chain.sweep, lengths, cost, room, *arguments)
    tables = reduce(np.add, scratch)[: (labels + 2) * labels].astype(dtype) if with_tables else None
    return log_partitions, (d_emissions, tables) if keep else None


def inside(problem: Problem, keep: bool, forwards: Array = _NO_FORWARDS) -> tuple[Tensor, _State]:
    if problem.scores[1].dim() == 4:
        result, state = semimarkov.inside(_as_segments(problem), keep)
        return result, _State(None, wide=state)
    log_partitions, counts = _sweep(problem, keep, forwards=forwards)
    if not math.isnan(sum(log_partitions.tolist())):
        return torch.from_numpy(log_partitions), _State(counts)
    rest = torch.from_numpy(np.isnan(log_partitions).nonzero()[0])
    result, state = semimarkov.inside(_as_segments(problem, rest), keep)
    return torch.from_numpy(log_partitions).index_put((rest,), result), _State(counts, rest, state)


def outside(problem: Problem, state: _State, weights: Tensor) -> tuple[Tensor, ...]:
    if state.counts is None:
        segments, *others = semimarkov.outside(_as_segments(problem), state.wide, weights)
        return segments[:, :, 0], *others
    # The tables' gradients are already summed over sentences, which serves only if all weigh the same.
    distinct = set(weights.tolist())
    if len(distinct) == 1 and math.isfinite(weight := distinct.pop()):
        d_emissions, tables = state.counts[0] * weight, state.counts[1] * weight
    else:
        d_emissions, tables = _sweep(problem, True, weights=weights.double().numpy())[1]
    tables = tables.reshape(-1, d_emissions.shape[2])
    gradients = tuple(map(torch.from_numpy, (d_emissions, tables[:-2], tables[-2], tables[-1])))
    if state.rest is not None:
        segments, *others = semimarkov.outside(
            _as_segments(problem, state.rest), state.wide, weights[state.rest]
        )
        gradients[0][state.rest] = segments[:, :, 0]
        for gradient, other in zip(gradients[1:], others, strict=True):
            gradient += other
    return gradients


def marginals(problem: Problem) -> Tensor:
    if problem.scores[1].dim() == 2:
        log_partitions, (found, _) = _sweep(problem, True, with_tables=False)
        if not math.isnan(sum(log_partitions.tolist())):
            return torch.from_numpy(found)
    return outside(problem, inside(problem, True)[1], problem.scores[0].new_ones(len(problem.lengths)))[0]


def best(problem: Problem) -> Tensor:
    if problem.scores[1].dim() == 4:
        return semimarkov.best(_as_segments(problem))[:, :, 2].contiguous()
    arrays, lengths = problem.arrays()
    batch, size, labels = arrays[0].shape
    field = padded(labels)
    tags = np.empty((batch, size), np.int64)
    tags.fill(-1)
    room = (2 * labels + 1 + 2 * size) * field, arrays[0].dtype
    spread(viterbi.best, lengths, (field * (labels + 20) / 8, 1), room, *arrays, field, tags)
    return torch.from_numpy(tags)


def marginals_and_prefixes(problem: Problem) -> tuple[Tensor, Tensor]:
    if problem.scores[1].dim() == 2:
        forwards = np.ones(problem.scores[0].shape)
        log_partitions, (found, _) = _sweep(problem, True, with_tables=False, forwards=forwards)
        if not math.isnan(sum(log_partitions.tolist())):
            with np.errstate(divide="ignore"):
                return torch.from_numpy(found), torch.from_numpy(np.log(forwards, out=forwards))
    return marginals(problem), prefixes(problem)


def prefixes(problem: Problem) -> Tensor:
    logs = np.ones(problem.scores[0].shape)
    state = inside(problem, False, logs)[1]
    with np.errstate(all="ignore"):  # a chart's padding holds anything
        np.log(logs, out=logs)
        if state.wide is not None:
            mantissas, exponents = np.moveaxis(state.wide[0][:, 1:, 2:, : logs.shape[2]], 2, 0)
            exponents = exponents - exponents.max(2, keepdims=True).clip(-1e300)
            logs[slice(None) if state.rest is None else state.rest.numpy()] = (
                np.log(mantissas) + exponents * wide.LN2
            )
    return torch.from_numpy(logs)
