"""How numbers are rounded, packed into words of four bytes, and multiplied, in each precision."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from itertools import chain
from typing import Any, ClassVar

import torch
from llvmlite import ir
from torch import Tensor
from torch.nn.functional import pad

from .code import BYTE, FLOAT, SHORT, WORD, Code, Value, Variable
from .processor import is_arm, processor_features

Sums = list[list[Variable]]  # for each vector of a panel, and each row


@dataclasses.dataclass(frozen=True)
class Float32:
    """The other precisions change what they must of this one."""

    lanes: int  # words in a vector register
    height: int  # rows whose sums, `vectors` for each, fit in the registers together
    vectors: int = 4  # in the width of a panel, which is the columns that are multiplied together

    dtype: ClassVar[torch.dtype] = torch.float32
    sums: ClassVar[ir.Type] = FLOAT

    @property
    def panel(self) -> int:
        return self.vectors * self.lanes

    @property
    def per_word(self) -> int:
        return 4 // self.dtype.itemsize

    def headers(self, steps: Value) -> Any:
        """Count the words that precede a column's `steps` words of weights. Its sum starts from the first."""
        return 1

    def pack(self, weights: Tensor, bias: Tensor) -> tuple[list[Tensor], Tensor]:
        """weights: [columns, depth]. Returns the headers, each [columns, ...], and the rounded weights."""
        return [bias], weights.to(self.dtype)

    def round_row(self, code: Code, source: Value, depth: Value, row: Value) -> None:
        """Round `depth` floats into `row`. The vector before `row` is free for a scale."""
        with code.loop(0, depth, self.lanes) as at:
            (row + at).store((source + at).load(FLOAT, self.lanes))

    @contextlib.contextmanager
    def runs(self, code: Code, sums: Sums, panel: Value, steps: Value) -> Iterator[tuple[Sums, Value, Value]]:
        """Loop over runs of steps, and give each the sums to add to, its first step and its end."""
        yield sums, code.integer(0), steps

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
            (row + (at >> 1)).store(upper_half.cast("trunc", SHORT))

    def add_products(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.intrinsic(f"x86.avx512bf16.dpbf16ps.{32 * self.lanes}", inputs, weights)


class Int8(Float32):
    """Each row of the input, and each column of the weights, is scaled so that its largest number is 127.

    VNNI takes unsigned inputs, so they are raised by `offset`, and each sum starts that much lower.
    """

    dtype, sums = torch.int8, WORD
    offset: ClassVar[int] = 128

    def headers(self, steps: Value) -> Any:
        return 3

    def column_limits(self, weights: Tensor) -> Tensor:
        """Return the number that becomes 127, for each column."""
        return weights.abs().amax(1).clamp_(min=1e-30)

    def pack(self, weights: Tensor, bias: Tensor) -> tuple[list[Tensor], Tensor]:
        scales = self.column_limits(weights) / 127
        rounded = (weights / scales[:, None]).round_()
        return [rounded.sum(1).int() * -self.offset, scales / 127, bias], rounded.to(torch.int8)

    def row_limit(self, code: Code, source: Value, depth: Value) -> Value:
        """Return the number that becomes 127, in every lane."""
        # As integers, magnitudes keep their order and NaN is the largest, so it spreads to the results.
        largest = Variable(source.new(WORD(1 << 28)).repeat(self.lanes))  # 2 ** -95, so that none is zero
        with code.loop(0, depth, self.lanes) as at:
            largest.set(largest.get().at_least((source + at).load(WORD, self.lanes) & 0x7FFFFFFF))
        top = largest.get().intrinsic(f"vector.reduce.smax.v{self.lanes}i32", result=WORD)
        return top.repeat(self.lanes).cast("bitcast", FLOAT)

    def round_row(self, code: Code, source: Value, depth: Value, row: Value) -> None:
        limit = self.row_limit(code, source, depth)
        (row + -self.lanes).store(limit)
        factor = limit.like(127.0) / limit
        with code.loop(0, depth, self.lanes) as at:
            # Adding 1.5 * 2 ** 23 leaves the nearest whole number in a float's lowest bits.
            raised = (source + at).load(FLOAT, self.lanes).multiply_add(factor, 1.5 * 2**23 + self.offset)
            (row + (at >> 2)).store(raised.cast("bitcast", WORD).cast("trunc", BYTE))

    def add_products(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.intrinsic(f"x86.avx512.vpdpbusd.{32 * self.lanes}", inputs, weights)

    def finish(self, sums: Value, row: Value, headers: Value) -> Value:
        scales, bias = ((headers + number * self.panel).load(FLOAT, self.lanes) for number in (1, 2))
        limit = (row + -self.lanes).load(FLOAT, self.lanes)
        return (sums.cast("sitofp", FLOAT) * limit).multiply_add(scales, bias)


class Int8Arm(Int8):
    """Arm's `sdot` takes signed inputs."""

    offset = 0

    def add_products(self, sums: Value, inputs: Value, weights: Value) -> Value:
        return sums.intrinsic("aarch64.neon.sdot.v4i32.v16i8", inputs.split(BYTE), weights.split(BYTE))


class Int8Avx2(Int8):
    """AVX2 adds products in pairs, into the two 16-bit halves of a word.

    Widening each pair's sum would take as long as multiplying, so the halves add up a whole `run` of steps
    first. They may wrap around on the way, as long as the true sum fits at the end. By the Cauchy-Schwarz
    inequality it does, because the inputs and the weights that meet in a half each have a length of at most
    181, and 181 * 181 < 2 ** 15. Rows and columns are scaled down until that holds.
    """

    run: ClassVar[int] = 16
    # Rounding moves each of a half's 2 * run numbers by up to 0.5.
    length: ClassVar[float] = 181 - 0.5 * (2 * run) ** 0.5

    def headers(self, steps: Value) -> Any:
        return (steps + (self.run - 1)) // self.run + 3  # each run's halves have their own start

    def _by_half(self, weights: Tensor) -> Tensor:
        """[columns, depth] to [columns, runs, run, halves, 2]."""
        return pad(weights, (0, -weights.shape[1] % (4 * self.run))).view(len(weights), -1, self.run, 2, 2)

    def column_limits(self, weights: Tensor) -> Tensor:
        largest = super().column_limits(weights)
        halves = self._by_half(weights / largest[:, None])
        # A pair saturates, and does not wrap: its weights' sum must stay within 2 ** 15 / 255.
        pairs = (halves[..., 0] + halves[..., 1]).abs_().flatten(1).amax(1)
        lengths = halves.square_().sum(2).sum(3).flatten(1).amax(1).sqrt_()
        return largest * torch.maximum(pairs, lengths * (127 / self.length)).clamp_(min=1.0)

    def pack(self, weights: Tensor, bias: Tensor) -> tuple[list[Tensor], Tensor]:
        (start, *others), rounded = super().pack(weights, bias)
        starts = self._by_half(rounded.short()).sum(2, dtype=torch.int16).sum(3) * -self.offset
        return [torch.zeros_like(start), *others, starts.short()], rounded

    def row_limit(self, code: Code, source: Value, depth: Value) -> Value:
        largest = super().row_limit(code, source, depth)
        factor = largest.like(127 / self.length) / largest  # first, so that no square leaves float32's range
        longest = Variable(largest.like(1.0))
        with code.loop(0, depth, 4 * self.run) as first:
            squares = Variable(largest.like(0.0))
            with code.loop(first, (first + 4 * self.run).at_most(depth), self.lanes) as at:
                scaled = (source + at).load(FLOAT, self.lanes) * factor
                squares.set(scaled.multiply_add(scaled, squares.get()))
            pairs = squares.get() + squares.get().swap(1)
            longest.set(longest.get().at_least(pairs + pairs.swap(4)))
        return largest * longest.get().at_least(longest.get().swap(2)).intrinsic(f"sqrt.v{self.lanes}f32")

    @contextlib.contextmanager
    def runs(self, code: Code, sums: Sums, panel: Value, steps: Value) -> Iterator[tuple[Sums, Value, Value]]:
        with code.loop(0, steps, self.run) as first:
            line = panel + (first // self.run + 3) * self.panel
            starts = [(line + at).load(SHORT, 2 * self.lanes) for at in range(0, self.panel, self.lanes)]
            halves = [[Variable(start) for _ in sums[0]] for start in starts]
            yield halves, first, (first + self.run).at_most(steps)
            for total, half in zip(chain(*sums), chain(*halves), strict=True):
                both, kind = half.get(), total.get().raw.type
                total.set(total.get() + both.intrinsic("x86.avx2.pmadd.wd", both.like(1), result=kind))

    def add_products(self, sums: Value, inputs: Value, weights: Value) -> Value:
        kind = sums.raw.type
        return sums + inputs.split(BYTE).intrinsic("x86.avx2.pmadd.ub.sw", weights.split(BYTE), result=kind)


Precision = Float32


@functools.cache
def precision_named(name: str) -> Precision:
    """Return that precision if this processor multiplies in it, and float32 if not."""
    features = processor_features()
    lanes = 16 if "avx512f" in features else 8 if "avx" in features else 4
    shape = lanes, 6 if lanes == 16 or is_arm() else 3  # those have 32 registers, and the others 16
    if name == "int8":
        if ("avx512vnni" if lanes == 16 else "avxvnni") in features:
            return Int8(*shape)
        if "avx2" in features:
            return Int8Avx2(lanes=8, height=4, vectors=2)
        if "dotprod" in features:
            return Int8Arm(*shape)
    if name == "bfloat16" and "avx512bf16" in features:
        return BFloat16(*shape)
    return Float32(*shape)


@functools.cache
def is_lowered(name: str, learning: bool) -> bool:
    """Whether that precision is below float32 on this processor. A gradient needs bfloat16 too."""
    return all(precision_named(each).per_word > 1 for each in [name, *["bfloat16"] * learning])
