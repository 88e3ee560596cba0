"""A vector times a matrix, in the sum and the max semiring, with the running result held in registers."""

from collections.abc import Callable
from typing import Any

from .jit import Pointer, Vector, inline
from .lanes import LANES, filled, maximum, multiply_add
from .memory import load_like, store


def padded(labels: int) -> int:
    return -(-labels // LANES) * LANES


def _product(step: Callable[..., Any]) -> Any:
    @inline
    def block(
        like: Vector, vector: Pointer, stride: int, matrix: Pointer, rows: int, field: int, out: Pointer
    ) -> None:
        result = load_like(out, like)
        for _ in range(rows):
            result = step(result, vector[0], load_like(matrix, like))
            vector += stride
            matrix += field
        store(out, result)

    @inline
    def product(vector: Pointer, stride: int, matrix: Pointer, rows: int, field: int, out: Pointer) -> None:
        """Combine `out` with the product. Rows are `field` long; the vector's entries `stride` apart."""
        at = 0
        while at < field:
            left = field - at
            if left == 8:
                block(filled(out, 0.0, 8), vector, stride, matrix + at, rows, field, out + at)
                at += 8
            elif left == 16:
                block(filled(out, 0.0, 16), vector, stride, matrix + at, rows, field, out + at)
                at += 16
            elif left == 24 or left == 40 or left == 48:
                block(filled(out, 0.0, 24), vector, stride, matrix + at, rows, field, out + at)
                at += 24
            else:
                block(filled(out, 0.0, 32), vector, stride, matrix + at, rows, field, out + at)
                at += 32

    return product


@inline
def _sum_step(result: Vector, factor: float, row: Vector) -> Vector:
    return multiply_add(row, factor, result)


@inline
def _max_step(result: Vector, term: float, row: Vector) -> Vector:
    return maximum(row + term, result)


sum_product, max_product = _product(_sum_step), _product(_max_step)
