"""Linear chains. What the plain kernels cannot do exactly goes to the semi-Markov ones, at width one."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import Problem
from . import scaled_chain, scoring, semimarkov, viterbi, wide
from .jit import Array
from .memory import CACHE_LINE
from .products import padded
from .threads import spread

score, count = scoring.CHAIN.score, scoring.CHAIN.count


class _State(NamedTuple):
    chart: Array | None  # of the scaled pass; None if transitions vary by position
    log_partitions: Array | None  # of the scaled pass, NaN where it gave up
    rest: Tensor | None = None  # the numbers of those sentences
    wide: Any = None  # the semi-Markov state for them


def _as_segments(problem: Problem, sentences: Tensor | None = None) -> Problem:
    emissions, lengths = problem.scores[0], problem.lengths
    if sentences is not None:
        emissions, lengths = emissions[sentences], lengths[sentences]
    return Problem((emissions[:, :, None], *problem.scores[1:]), lengths)


def inside(problem: Problem, keep: bool) -> tuple[Tensor, _State]:
    if problem.scores[1].dim() == 4:
        result, state = semimarkov.inside(_as_segments(problem), keep)
        return result, _State(None, None, wide=state)
    arrays, lengths = [each.numpy() for each in problem.scores], problem.lengths.numpy()
    batch, _, labels = arrays[0].shape
    field = padded(labels)
    chart, log_partitions = np.empty(2 * field * sum(lengths.tolist()) + CACHE_LINE), np.empty(batch)
    room = (labels + 2) * field, np.float64
    spread(
        scaled_chain.forward,
        lengths,
        (field * (labels + 40) / 4, 1),
        room,
        *arrays,
        field,
        chart,
        log_partitions,
    )
    failed = np.isnan(log_partitions).nonzero()[0]
    if not len(failed):
        return torch.from_numpy(log_partitions), _State(chart, log_partitions)
    rest = torch.from_numpy(failed)
    result, state = semimarkov.inside(_as_segments(problem, rest), keep)
    return torch.from_numpy(log_partitions).index_put((rest,), result), _State(
        chart, log_partitions, rest, state
    )


def outside(problem: Problem, state: _State, weights: Tensor) -> tuple[Tensor, ...]:
    if state.chart is None:
        segments, *others = semimarkov.outside(_as_segments(problem), state.wide, weights)
        return segments[:, :, 0], *others
    emissions, *shared = [each.numpy() for each in problem.scores]
    labels, dtype = emissions.shape[2], emissions.dtype
    field = padded(labels)
    d_emissions = np.zeros(emissions.shape, dtype)
    room = (4 * labels + 7 + scaled_chain.TILE) * field, np.float64
    tiny = 1e-30 if dtype == np.float32 else 1e-290
    arguments = *shared, field, state.chart, state.log_partitions, weights.numpy(), tiny, d_emissions
    scratch = spread(
        scaled_chain.backward, problem.lengths.numpy(), (field * labels / 2, 1), room, *arguments
    )
    totals = reduce(np.add, scratch)[: (labels + 2) * labels].astype(dtype).reshape(-1, labels)
    gradients = tuple(
        map(torch.from_numpy, (d_emissions, totals[:labels], totals[labels], totals[labels + 1]))
    )
    if state.rest is not None:
        segments, *others = semimarkov.outside(
            _as_segments(problem, state.rest), state.wide, weights[state.rest]
        )
        gradients[0][state.rest] = segments[:, :, 0]
        for gradient, other in zip(gradients[1:], others, strict=True):
            gradient += other
    return gradients


def best(problem: Problem) -> Tensor:
    if problem.scores[1].dim() == 4:
        return semimarkov.best(_as_segments(problem))[:, :, 2].contiguous()
    arrays = [each.numpy() for each in problem.scores]
    batch, size, labels = arrays[0].shape
    field = padded(labels)
    tags = np.empty((batch, size), np.int64)
    tags.fill(-1)
    room = (2 * labels + 1 + size) * field, arrays[0].dtype
    spread(viterbi.best, problem.lengths.numpy(), (field * (labels + 20) / 8, 1), room, *arrays, field, tags)
    return torch.from_numpy(tags)


def prefixes(problem: Problem) -> Tensor:
    batch, size, labels = problem.scores[0].shape
    state, lengths = inside(problem, True)[1], problem.lengths.numpy()
    logs = np.zeros((batch, size, labels))
    rest: Any = slice(None)
    with np.errstate(all="ignore"):  # the charts' padding holds anything
        if state.chart is not None:
            words, field = np.arange(size) < lengths[:, None], padded(labels)
            rows = state.chart[-state.chart.ctypes.data % CACHE_LINE // state.chart.itemsize :]
            logs[words] = np.log(rows[: 2 * field * words.sum()].reshape(-1, 2 * field)[:, :labels])
            rest = None if state.rest is None else state.rest.numpy()
        if rest is not None:
            mantissas, exponents = np.moveaxis(state.wide[0][:, 1:, 2:, :labels], 2, 0)
            top = exponents.max(2, keepdims=True).clip(-1e300)
            logs[rest] = np.log(mantissas) + (exponents - top) * wide.LN2
    return torch.from_numpy(logs)
