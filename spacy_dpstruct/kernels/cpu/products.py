"""Matrix products, in the sum and the max semiring, with the running result held in registers."""

import math
from collections.abc import Callable
from typing import Any

from .jit import Pointer, Vector, inline
from .lanes import LANES, filled, is_single, maximum, multiply_add, width_of
from .memory import before, load, load_like, store


def padded(labels: int) -> int:
    return -(-labels // LANES) * LANES


def _product(step: Callable[..., Any], zero: float, one: float) -> Any:
    """`step` is a semiring's multiply-add."""

    @inline
    def block(low: Vector, high: Vector, operands: tuple, at: int) -> int:
        """The columns from `at` that fill two vectors of zeros; LLVM is good only at powers of two."""
        vector, matrix, rows, field, out = operands
        matrix, out, middle = matrix + at, out + at, width_of(low)
        end = matrix + rows * field
        if middle + width_of(high) <= 20 or is_single(low):
            # Too few registers are at work to hide a step's latency, so odd rows get a result of their own.
            odd_low, odd_high = low, high
            while before(matrix + field, end):
                low = step(low, vector[0], load_like(matrix, low))
                high = step(high, vector[0], load_like(matrix + middle, high))
                odd_low = step(odd_low, vector[1], load_like(matrix + field, low))
                odd_high = step(odd_high, vector[1], load_like(matrix + field + middle, high))
                vector += 2
                matrix += 2 * field
            low, high = step(low, one, odd_low), step(high, one, odd_high)
        while before(matrix, end):
            low = step(low, vector[0], load_like(matrix, low))
            high = step(high, vector[0], load_like(matrix + middle, high))
            vector += 1
            matrix += field
        store(out, low)
        store(out + middle, high)
        return middle + width_of(high)

    @inline
    def product(vector: Pointer, matrix: Pointer, rows: int, columns: int, field: int, out: Pointer) -> None:
        """Write the product with a matrix whose rows are `field` long. Some padding may be skipped."""
        operands, at = (vector, matrix, rows, field, out), 0
        four, eight, sixteen = filled(out, zero, 4), filled(out, zero, 8), filled(out, zero, 16)
        while at < columns:
            # Wide blocks hide the latency of each step, so a narrow remainder is avoided.
            left = columns - at
            if left <= 8:
                at += block(four, four, operands, at)
            elif left <= 16:
                at += block(eight, eight, operands, at)
            elif left <= 20 and not is_single(four):
                at += block(sixteen, four, operands, at)
            elif left <= 24 or 32 < left <= 48:
                at += block(sixteen, eight, operands, at)
            else:
                at += block(sixteen, sixteen, operands, at)

    return product


@inline
def _sum_step(result: Vector, factor: float, row: Vector) -> Vector:
    return multiply_add(row, factor, result)


@inline
def _max_step(result: Vector, term: float, row: Vector) -> Vector:
    return maximum(row + term, result)


sum_product, max_product = _product(_sum_step, 0.0, 1.0), _product(_max_step, -math.inf, 0.0)


@inline
def add_matrix_product(
    left: Pointer, down: int, across: int, right: Pointer, rows: int, inner: int, columns: int, pitch: int,
    out: Pointer,
) -> None:  # fmt: skip
    """`out[i, j] += left[i * down + k * across] * right[k, j]`, for rows in fours and columns in vectors."""
    for i in range(0, rows, 4):
        for j in range(0, columns, LANES):
            target, factors, row = out + i * pitch + j, left + i * down, right + j
            first, second = load(target), load(target + pitch)
            third, fourth = load(target + 2 * pitch), load(target + 3 * pitch)
            while before(row, right + inner * pitch):
                first = multiply_add(load(row), factors[0], first)
                second = multiply_add(load(row), factors[down], second)
                third = multiply_add(load(row), factors[2 * down], third)
                fourth = multiply_add(load(row), factors[3 * down], fourth)
                factors += across
                row += pitch
            store(target, first)
            store(target + pitch, second)
            store(target + 2 * pitch, third)
            store(target + 3 * pitch, fourth)
