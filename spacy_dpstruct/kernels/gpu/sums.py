"""The step that every recurrence is made of: a sum over k of `first[k] * second[k]`, held as logs.

`first` and `second` point at the operands of k = 0, and each moves by its step as k grows. They hold a
pointer for each of several sums, or `first` holds one for all. `first` points into a chart.

Logs are added in float64, where scores in the thousands keep their fractions. Only differences from the
largest term go through `exp`, in the scores' own type. NaN and +inf turn every sum that they enter into NaN
or +inf, even beside a term of -inf, so they reach the log-partition and need no flag.
"""

import triton
import triton.language as tl

INF = tl.constexpr(float("inf"))


@triton.jit
def terms(
    first: tl.tensor, first_step: int, second: tl.tensor, second_step: int, k: tl.tensor, rows: tl.tensor,
    lanes: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """The logs of the terms, with a row for each k and a lane for each sum; -inf where either is off."""
    used = rows & lanes
    left = tl.load(first + k * first_step, used if len(first.shape) > 0 else rows, other=-INF)
    return left + tl.load(second + k * second_step, used, other=-INF).to(tl.float64)


@triton.jit
def log_sum(
    first: tl.tensor, first_step: int, second: tl.tensor, second_step: int, count: int, skip: int,
    lanes: tl.tensor, dtype: tl.constexpr, MAX: tl.constexpr, TERMS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:  # fmt: skip
    """For each lane that is on, the sum over k < count other than `skip`; with MAX, the largest term.

    Returns its log, and the `shift` and `total` that make a term's share `exp(term - shift) / total`.
    """
    rows = tl.arange(0, TERMS)[:, None]
    tops = tl.full((TERMS, lanes.shape[0]), -INF, tl.float64)
    for base in range(0, count, TERMS):
        k = base + rows
        values = terms(first, first_step, second, second_step, k, (k < count) & (k != skip), lanes)
        tops = tl.maximum(tops, tl.where(values < INF, values, INF))
    value = tl.max(tops, 0)
    shift, total = value, value
    if not MAX:
        shift = tl.where(value > -INF, value, 0.0)
        totals = tl.full(tops.shape, 0.0, dtype)
        for base in range(0, count, TERMS):
            k = base + rows
            values = terms(first, first_step, second, second_step, k, (k < count) & (k != skip), lanes)
            totals += tl.exp((values - shift[None, :]).to(dtype))
        total = tl.sum(totals, 0)
        value += tl.log(total).to(tl.float64)
    return value, shift, total


@triton.jit
def best_term(
    first: tl.tensor,
    first_step: int,
    second: tl.tensor,
    second_step: int,
    count: int,
    skip: int,
    TERMS: tl.constexpr,
) -> tl.tensor:
    """The first k with the largest term, for one sum. It lies below `count` whatever the operands hold."""
    rows = tl.arange(0, TERMS)
    tops, places = tl.full((TERMS,), -INF, tl.float64), tl.full((TERMS,), 0, tl.int32)
    for base in range(0, count, TERMS):
        k = base + rows
        values = terms(first, first_step, second, second_step, k, k < count, k != skip)
        places = tl.where(values > tops, k, places)
        tops = tl.where(values > tops, values, tops)
    return tl.min(tl.where(tops == tl.max(tops, 0), places, count - 1), 0)


@triton.jit
def fraction(term: tl.tensor, value: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """A term's share of a sum, from their logs; zero if the term is."""
    return tl.exp(tl.where(term > -INF, term - value, -INF).to(dtype))


@triton.jit
def finish(root: tl.tensor, n: tl.tensor, target: tl.tensor) -> None:
    """Copy a sentence's result out of its chart. An empty sentence scores zero."""
    value = tl.load(root, n > 0, other=0.0)
    tl.store(target, tl.where(value < INF, value, float("nan")))


@triton.jit
def to_differentiate(
    lengths: tl.tensor, log_partitions: tl.tensor, weights: tl.tensor, sentence: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """A sentence's length, or zero if it has no gradient; and its weight, or NaN if its result is NaN."""
    value, weight = tl.load(log_partitions + sentence), tl.load(weights + sentence)
    n = tl.where((weight == 0) | (value == -INF), 0, tl.load(lengths + sentence).to(tl.int32))
    return n, tl.where(value < INF, weight, float("nan"))


@triton.jit
def to_trace(lengths: tl.tensor, highest: tl.tensor, sentence: tl.tensor) -> tl.tensor:
    """A sentence's length, or zero if it has no best structure."""
    return tl.where(tl.abs(tl.load(highest + sentence)) < INF, tl.load(lengths + sentence).to(tl.int32), 0)
