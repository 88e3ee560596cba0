"""Sums over the split points of spans, for both kinds of tree.

An item's chart is `[size, size]`, indexed by width and start, so neighbouring spans are neighbours in memory.
As the split moves right, the first operand grows by a word (a step of `size`), and the second starts a word
later and shrinks (a step of `1 - size`).
"""

import triton
import triton.language as tl

from .sums import fraction, log_sum, terms

TILE = 32  # spans, and splits of each, that are handled at once
WARPS = 8


@triton.jit
def total(
    chart: tl.tensor, first: tl.tensor, second: tl.tensor, count: int, size: int, spans: tl.tensor,
    dtype: tl.constexpr, MAX: tl.constexpr, TILE: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """The log of the sum over `count` splits. `first` and `second` place the first in the chart."""
    value, _, _ = log_sum(chart + first, size, chart + second, 1 - size, count, -1, spans, dtype, MAX, TILE)
    return value


@triton.jit
def share(
    chart: tl.tensor, marginals: tl.tensor, first: tl.tensor, second: tl.tensor, count: int, size: int,
    spans: tl.tensor, value: tl.tensor, marginal: tl.tensor, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """Divide the marginal of a sum whose log is `value` among its splits, adding to both operands' marginals.

    Among spans of one width, an operand's width and start name the span and the split. So no cell is added to
    twice, provided that the two operands are different items.
    """
    marginal = tl.minimum(marginal, 1.0)
    for base in range(0, count, TILE):
        k = base + tl.arange(0, TILE)[:, None]
        used = (k < count) & spans
        values = terms(chart + first, size, chart + second, 1 - size, k, k < count, spans)
        amounts = marginal * fraction(values, value, marginals.dtype.element_ty)
        left, right = marginals + (first + k * size), marginals + (second + k * (1 - size))
        new_left, new_right = tl.load(left, used) + amounts, tl.load(right, used) + amounts
        tl.store(left, new_left, used)
        tl.store(right, new_right, used)
