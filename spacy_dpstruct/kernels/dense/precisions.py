"""How numbers are rounded, packed into words of four bytes, and multiplied, in each precision."""

import dataclasses
import functools
import platform
from typing import ClassVar

import torch
from llvmlite import ir
from torch import Tensor

from .code import FLOAT, WORD, Code, Value, Variable, processor_features

VECTORS = 4  # in the width of a panel, which is the columns that are multiplied together


@dataclasses.dataclass(frozen=True)
class Float32:
    """The other precisions change what they must of this one."""

    lanes: int  # words in a vector register
    height: int  # rows whose sums, VECTORS for each, fit in the registers together

    dtype: ClassVar[torch.dtype] = torch.float32
    sums: ClassVar[ir.Type] = FLOAT
    headers: ClassVar[int] = 1  # words that precede a column's weights; its sum starts from the first

    @property
    def panel(self) -> int:
        return VECTORS * self.lanes

    @property
    def per_word(self) -> int:
        return 4 // self.dtype.itemsize

    def pack(self, weights: Tensor, bias: Tensor) -> tuple[list[Tensor], Tensor]:
        """weights: [columns, depth]. Returns the headers, each [columns], and the rounded weights."""
        return [bias], weights.to(self.dtype)

    def round_row(self, code: Code, source: Value, depth: Value, row: Value) -> None:
        """Round `depth` floats into `row`. The word before `row` is free for a scale."""
        with code.loop(0, depth, self.lanes) as at:
            (row + at).store((source + at).load(FLOAT, self.lanes))

    def add_products(self, sums: Value, inputs: Value, weights: Value) -> Value:
        """Add the products within each word to that lane's sum."""
        return inputs.cast("bitcast", FLOAT).multiply_add(weights.cast("bitcast", FLOAT), sums)

    def finish(self, sums: Value, row: Value, headers: Value) -> Value:
        """A vector of sums as floats."""
        return sums


class BFloat16(Float32):
    """Float32's range with 8 significant bits. The sums are float32."""

    dtype = torch.bfloat16

    def round_row(self, code: Code, source: Value, depth: Value, row: Value) -> None:
        with code.loop(0, depth, self.lanes) as at:
            upper_half = ((source + at).load(WORD, self.lanes) + 0x8000) >> 16
            (row + (at >> 1)).store(upper_half.cast("trunc", ir.IntType(16)))

    def add_products(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.intrinsic(f"x86.avx512bf16.dpbf16ps.{32 * self.lanes}", inputs, weights)


class Int8(Float32):
    """Each row of the input, and each column of the weights, is scaled so that its largest number is 127.

    The instruction takes unsigned inputs, so they are raised by 128, and each sum starts that much lower.
    """

    dtype, sums, headers = torch.int8, WORD, 3

    def pack(self, weights: Tensor, bias: Tensor) -> tuple[list[Tensor], Tensor]:
        scales = weights.abs().amax(1).clamp_(min=1e-30) / 127
        rounded = (weights / scales[:, None]).round_()
        return [rounded.sum(1).int() * -128, scales / 127, bias], rounded.to(torch.int8)

    def round_row(self, code: Code, source: Value, depth: Value, row: Value) -> None:
        # As integers, magnitudes keep their order and NaN is the largest, so it spreads to the results.
        largest = Variable(source.new(WORD(1 << 28)).repeat(self.lanes))  # 2 ** -95, so that none is zero
        with code.loop(0, depth, self.lanes) as at:
            largest.set(largest.get().at_least((source + at).load(WORD, self.lanes) & 0x7FFFFFFF))
        top = largest.get().intrinsic(f"vector.reduce.smax.v{self.lanes}i32", result=WORD)
        (row + -1).store(top)
        limit = top.repeat(self.lanes).cast("bitcast", FLOAT)
        factor = limit.like(127.0) / limit
        with code.loop(0, depth, self.lanes) as at:
            # Adding 1.5 * 2 ** 23 leaves the nearest whole number in a float's lowest bits.
            raised = (source + at).load(FLOAT, self.lanes).multiply_add(factor, 1.5 * 2**23 + 128)
            (row + (at >> 2)).store(raised.cast("bitcast", WORD).cast("trunc", ir.IntType(8)))

    def add_products(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.intrinsic(f"x86.avx512.vpdpbusd.{32 * self.lanes}", inputs, weights)

    def finish(self, sums: Value, row: Value, headers: Value) -> Value:
        scales, bias = ((headers + number * self.panel).load(FLOAT, self.lanes) for number in (1, 2))
        limit = (row + -1).load(FLOAT).repeat(self.lanes)
        return (sums.cast("sitofp", FLOAT) * limit).multiply_add(scales, bias)


Precision = Float32


@functools.cache
def precision_named(name: str) -> Precision:
    """That precision if this processor multiplies in it, and float32 if not."""
    features = processor_features()
    lanes = 16 if "avx512f" in features else 8 if "avx" in features else 4
    has_32_registers = lanes == 16 or platform.machine().lower() in ("arm64", "aarch64")
    shape = lanes, 6 if has_32_registers else 3
    if name == "int8" and ("avx512vnni" if lanes == 16 else "avxvnni") in features:
        return Int8(*shape)
    if name == "bfloat16" and "avx512bf16" in features:
        return BFloat16(*shape)
    return Float32(*shape)


@functools.cache
def is_lowered(name: str, learning: bool) -> bool:
    """Whether that precision is below float32 on this processor. A gradient needs bfloat16 too."""
    return all(precision_named(each).per_word > 1 for each in [name, *["bfloat16"] * learning])
