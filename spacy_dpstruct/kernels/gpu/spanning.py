"""Sums over spanning trees, by the elimination that `kernels.elimination` describes.

A chart holds the weights, each word's top score and pivot, and `order`. Its first m + 1 places are the root
and the m words that remain. A word's row and column are not touched again once it has been removed.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import Problem
from ..copying import Copying
from .charts import BLOCK, HEADER, finish, new_chart, to_differentiate
from .launch import Kernel
from .sums import INF, NOWHERE, add, add_rows, divisor, empty, log_of, logs

TILE, WARPS = 32, 8  # dependents, and heads, that are handled at once


@triton.jit
def _words(order: tl.tensor, places: tl.tensor, count: tl.tensor) -> tl.tensor:
    return tl.load(order + places, places < count, other=0.0).to(tl.int32)


@triton.jit
def _probability(log: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    return tl.exp(tl.minimum(log.to(dtype), 0.0))


@Kernel
def _inside(
    lengths: tl.tensor, arcs: tl.tensor, charts: tl.tensor, pitch: int, size: int, single_root: int,
    TILE: tl.constexpr,
) -> None:  # fmt: skip
    DTYPE: tl.constexpr = arcs.dtype.element_ty
    sentence, field = tl.program_id(0).to(tl.int64), size * size
    n, chart = tl.load(lengths + sentence).to(tl.int32), charts + sentence * pitch + HEADER
    tops, pivots, order = chart + field, chart + field + size, chart + field + 2 * size
    down, across = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    arcs += sentence * field
    strengths, places = empty(down + across, DTYPE, True)  # of the strongest head, and its dependent
    totals = tl.full((TILE, 1), 0.0, tl.float64)
    for base in range(0, n + 1, TILE):
        d = base + down
        words = (d > 0) & (d <= n)
        highest, unused = empty(down + across, DTYPE, True)
        for first in range(0, n + 1, TILE):
            h = first + across
            highest, _ = add(highest, unused, logs(arcs + d * size + h, words & (h <= n) & (h != d)), h, True)
        top = tl.max(highest, 1, keep_dims=True)
        totals += tl.where(words, top, 0.0)
        tl.store(tops + d, top, words)
        tl.store(order + d, d, d <= n)
        for first in range(0, n + 1, TILE):
            h = first + across
            used = words & (h <= n) & (h != d)
            weights = logs(arcs + d * size + h, used) - divisor(top)
            tl.store(chart + d * size + h, weights, used)
            strengths, places = add(strengths, places, tl.where(h > 0, weights, -INF), d, True)
    result = tl.sum(totals)
    for m in range(n, 0, -1):
        place = tl.maximum(tl.min(tl.where(strengths == tl.max(strengths), places, NOWHERE)), 1)
        tl.debug_barrier()  # the weights and the order have been written
        chosen, last = tl.load(order + place), tl.load(order + m)
        tl.debug_barrier()  # every thread has read the two that are swapped
        tl.store(order + place, last, place < m)
        tl.store(order + m, chosen)
        tl.debug_barrier()
        k = chosen.to(tl.int32)
        largest, total = empty(tl.zeros((1, 1), tl.int32), DTYPE, False)
        for base in range(0, m, TILE):
            x = base + down
            counted = (x < m) & ((x >= single_root) | (m == 1))
            terms = logs(chart + k * size + _words(order, x, m), counted)
            largest, total = add_rows(largest, total, terms, x, False)
        pivot = tl.sum(log_of(largest, total, False))
        tl.store(pivots + m, pivot)
        result += pivot
        strengths, places = empty(down + across, DTYPE, True)
        for base in range(1, m, TILE):
            x = base + down
            row = chart + _words(order, x, m) * size
            through = logs(row + k, x < m) - divisor(pivot)
            for first in range(0, m, TILE):
                y = first + across
                h, used = _words(order, y, m), (x < m) & (y < m) & (x != y)
                direct, detour = logs(row + h, used), through + logs(chart + k * size + h, y < m)
                larger = tl.maximum(direct, detour)
                ratio = tl.exp((tl.minimum(direct, detour) - divisor(larger)).to(DTYPE))
                weights = larger + tl.log(1 + ratio).to(tl.float64)
                tl.store(row + h, weights, used)
                strengths, places = add(strengths, places, tl.where(used & (y > 0), weights, -INF), x, True)
    finish(chart - HEADER, result)


@triton.jit
def _passing(
    chart: tl.tensor, derivatives: tl.tensor, d: tl.tensor, h: tl.tensor, k: tl.tensor, pivot: tl.tensor,
    used: tl.tensor, size: int, dtype: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """The part of the marginal of h -> d that leads through k."""
    d, h = tl.broadcast(d, h)  # before 3.5, Triton does not widen a row or column of pointers to its mask
    detour = logs(chart + d * size + k, used) + (logs(chart + k * size + h, used) - pivot)
    return _probability(logs(derivatives + d * size + h, used) + detour, dtype)


@Kernel
def _outside(
    lengths: tl.tensor, arcs: tl.tensor, charts: tl.tensor, weights: tl.tensor, derivatives: tl.tensor,
    gradient: tl.tensor, pitch: int, step: int, size: int, single_root: int, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """Puts the words back in turn. A marginal is its arc's weight times the derivative for that weight."""
    DTYPE: tl.constexpr = arcs.dtype.element_ty
    sentence, field = tl.program_id(0).to(tl.int64), size * size
    chart = charts + sentence * pitch + HEADER
    n, weight = to_differentiate(lengths + sentence, chart - HEADER, weights + sentence * step)
    tops, pivots, order = chart + field, chart + field + size, chart + field + 2 * size
    down, across = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    derivatives += sentence * field
    for m in range(1, n + 1):
        k, pivot = tl.load(order + m).to(tl.int32), tl.load(pivots + m)
        children = tl.full((TILE, 1), 0.0, DTYPE)
        for base in range(1, m, TILE):
            x, parts = base + down, tl.full((TILE, TILE), 0.0, DTYPE)
            d = _words(order, x, m)
            for first in range(0, m, TILE):
                y = first + across
                used = (x < m) & (y < m) & (x != y)
                parts += _passing(chart, derivatives, d, _words(order, y, m), k, pivot, used, size, DTYPE)
            child = tl.sum(parts, 1, keep_dims=True)
            children += child
            derivative = tl.log(child).to(tl.float64) - divisor(logs(chart + d * size + k, x < m))
            tl.store(derivatives + d * size + k, derivative, x < m)
        rest = 1 - tl.sum(children)
        for first in range(0, m, TILE):
            y, parts = first + across, tl.full((TILE, TILE), 0.0, DTYPE)
            h = _words(order, y, m)
            for base in range(1, m, TILE):
                x = base + down
                used = (x < m) & (y < m) & (x != y)
                parts += _passing(chart, derivatives, _words(order, x, m), h, k, pivot, used, size, DTYPE)
            head, counted = logs(chart + k * size + h, y < m), (y >= single_root) | (m == 1)
            own = tl.sum(parts, 0, keep_dims=True)
            own += _probability(tl.where(counted, head - pivot, -INF), DTYPE) * rest
            derivative = tl.log(tl.maximum(own, 0.0)).to(tl.float64) - divisor(head)
            tl.store(derivatives + k * size + h, derivative, y < m)
        tl.debug_barrier()  # the next word reads this one's row and column
    for base in range(0, field, BLOCK):
        at = base + tl.arange(0, BLOCK)
        word, other, cell = at // size, at % size, sentence * field + at
        is_arc = (word > 0) & (word <= n) & (other <= n) & (other != word)
        arc = logs(arcs + cell, is_arc) - divisor(logs(tops + word, is_arc))
        marginal = _probability(logs(derivatives + at, is_arc) + arc, DTYPE)
        tl.store(gradient + cell, tl.where(is_arc, marginal * weight, 0.0), at < field)


def inside(problem: Problem) -> Tensor:
    (arcs,) = problem.scores
    size = arcs.shape[1]
    chart = new_chart(problem, size * (size + 3))
    _inside(WARPS, (problem.lengths, arcs, chart), (chart.shape[1], size, int(problem.single_root)), (TILE,))
    return chart


def outside(problem: Problem, chart: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
    (arcs,) = problem.scores
    derivatives, gradient = chart.new_empty(arcs.shape), torch.empty_like(arcs)
    integers = chart.shape[1], weights.stride(0), arcs.shape[1], int(problem.single_root)
    _outside(WARPS, (problem.lengths, arcs, chart, weights, derivatives, gradient), integers, (TILE,))
    return (gradient,)


def best(problem: Problem) -> Tensor:
    """On the CPU, as the search is serial."""
    from ..cpu import spanning  # a loss needs no Numba

    return Copying(spanning).best(problem)  # type: ignore[arg-type]
