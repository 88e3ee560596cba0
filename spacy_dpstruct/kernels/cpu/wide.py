"""Probabilities of unlimited range, as a mantissa and a binary exponent in two vectors.

The value is `mantissa * 2 ** exponent`, and zero is the exponent -inf. A product adds exponents and a sum
aligns them with a shift, so a recurrence needs no exp or log, yet cannot underflow however far apart its
scores are. Confident or heavily masked scores therefore take the same path as mild ones. The price is about
nine instructions for each term of a sum, where plain probabilities take one.
"""

import math

from .jit import Vector, inline
from .lanes import (
    exponent_of,
    if_less,
    is_single,
    mantissa_of,
    maximum,
    minimum,
    multiply_add,
    nearest,
    power_of_two,
)

LN2 = math.log(2)
# ln 2 in two pieces; the first is short enough that its multiples are exact.
LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058e-4
TAYLOR = tuple(1 / math.factorial(power) for power in range(14))


@inline
def nearest_exponent(scores: Vector) -> Vector:
    return nearest(scores * (1 / LN2))


@inline
def exp(scores: Vector) -> tuple[Vector, Vector]:
    exponent = nearest_exponent(scores)
    rest = multiply_add(exponent, -LN2_LOW, multiply_add(exponent, -LN2_HIGH, scores))
    # Keeps the mantissa finite for infinite scores, and for those too large to have a fraction.
    rest = minimum(maximum(rest, -0.5), 0.5)
    if is_single(scores):
        series = multiply_add(rest, TAYLOR[7], TAYLOR[6])
    else:
        series = multiply_add(rest, TAYLOR[13], TAYLOR[12])
        for power in range(11, 5, -1):
            series = multiply_add(series, rest, TAYLOR[power])
    for power in range(5, -1, -1):
        series = multiply_add(series, rest, TAYLOR[power])
    return series, exponent


@inline
def log(mantissa: float, exponent: float) -> float:
    return math.log(mantissa * 1.0) + exponent * LN2 if exponent > -math.inf else -math.inf


@inline
def normalise(mantissa: Vector, exponent: Vector) -> tuple[Vector, Vector]:
    return mantissa_of(mantissa), exponent + exponent_of(mantissa)


@inline
def add(mantissa: Vector, exponent: Vector, other: Vector, other_exponent: Vector) -> tuple[Vector, Vector]:
    top = maximum(exponent, other_exponent)
    return multiply_add(
        mantissa, power_of_two(exponent - top), other * power_of_two(other_exponent - top)
    ), top


@inline
def per_unit(marginal: Vector, total: Vector) -> Vector:
    """`marginal / total` for the mantissa of a sum, which is zero only where the marginal is."""
    return marginal / maximum(total, 0.125)


@inline
def note_invalid(flags: Vector, scores: Vector) -> Vector:
    """Set `flags` to one where a score is NaN or +inf."""
    return if_less(scores, math.inf, flags, 1.0)
