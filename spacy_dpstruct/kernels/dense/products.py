"""A linear layer whose weights are packed once, in the order in which the kernel reads them."""

import functools
import itertools
import threading
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .code import WORD, Code, Integer, Pointer, Value, Variable, compiled
from .precisions import Precision, Sums

_BATCH = 48  # rows that are rounded together, and then meet each panel while it is in the nearest cache
_threads = threading.local()


class Matrix(NamedTuple):
    """Weights and a bias, padded with zeros to whole vectors of inputs and whole panels of outputs."""

    precision: Precision
    words: Tensor  # int32 [panels, headers + depth / per_word, panel]
    depth: int
    columns: int
    outputs: int  # the columns without the padding
    scratch: int  # the words of working memory that a product needs


def scratch_address(words: int) -> int:
    """Return the address of this thread's working memory, which the next call may hand out again."""
    size, address, _ = getattr(_threads, "scratch", (0, 0, None))
    if size < words:
        owner = torch.empty(words, dtype=torch.int32, device="cpu")  # torch aligns it
        _, address, _ = _threads.scratch = words, owner.data_ptr(), owner
    return address


def pack(weights: Tensor, bias: Tensor | None, precision: Precision) -> Matrix:
    """weights: [outputs, inputs]; bias: [outputs]."""
    outputs, inputs = weights.shape
    more_outputs, more_inputs = -outputs % precision.panel, -inputs % precision.lanes
    weights = weights.detach().float()
    bias = weights.new_zeros(outputs) if bias is None else bias.detach().float()
    if more_outputs or more_inputs:
        weights, bias = pad(weights, (0, more_inputs, 0, more_outputs)), pad(bias, (0, more_outputs))
    headers, rounded = precision.pack(weights.contiguous(), bias)
    parts = [each.view(torch.int32).view(len(bias), -1) for each in (*headers, rounded)]
    words = torch.cat([part.unflatten(0, (-1, precision.panel)).mT for part in parts], 1).contiguous()
    columns, depth = weights.shape
    scratch = _BATCH * (depth // precision.per_word + precision.lanes)
    return Matrix(precision, words, depth, columns, outputs, scratch)


def multiply(inputs: Tensor, matrix: Matrix) -> Tensor:
    """Float32 [rows, inputs] on the CPU to [rows, outputs], without a gradient."""
    rows, depth = inputs.shape
    missing = matrix.depth - depth
    if inputs.dtype != torch.float32 or not inputs.is_cpu or not 0 <= missing < matrix.precision.lanes:
        raise ValueError(f"These weights cannot multiply {inputs.type()} rows of the width {depth}.")
    if missing or inputs.stride(1) != 1:
        inputs = pad(inputs, (0, missing)).contiguous()
    columns = matrix.columns
    out = inputs.new_empty(rows, columns)
    compiled(write_product, matrix.precision)(
        inputs.data_ptr(),
        inputs.stride(0),
        rows,
        matrix.words.data_ptr(),
        matrix.depth,
        columns,
        out.data_ptr(),
        scratch_address(matrix.scratch),
    )
    return out if columns == matrix.outputs else out[:, : matrix.outputs]


def multiply_with_gradient(inputs: Tensor, weights: Tensor, bias: Tensor | None, matrix: Matrix) -> Tensor:
    """`matrix` is `weights` and `bias`, packed. The gradient ignores its rounding, and is bfloat16."""
    return _Product.apply(inputs, weights, bias, matrix)


def with_round_count(rows: Tensor, dtype: torch.dtype) -> Tensor:
    """The rows in that type, and then zeros up to `round_count`."""
    result = rows.new_empty(round_count(len(rows)), rows.shape[1], dtype=dtype)
    result[: len(rows)], result[len(rows) :] = rows, 0
    return result


def round_count(rows: int) -> int:
    """Torch prepares a bfloat16 product anew for each shape that it meets, so it is given few."""
    return rows + -rows % 64


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weights: Tensor, bias: Tensor | None, matrix: Matrix) -> Tensor:
        ctx.save_for_backward(inputs, weights)
        return multiply(inputs, matrix).contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weights = ctx.saved_tensors
        rounded = with_round_count(gradient, torch.bfloat16)
        d_inputs = (rounded @ weights.bfloat16())[: len(inputs)]
        d_weights = rounded.T @ with_round_count(inputs, torch.bfloat16)
        return d_inputs.float(), d_weights.float(), gradient.sum(0) if ctx.needs_input_grad[2] else None, None


def write_product(
    code: Code,
    precision: Precision,
    inputs: Pointer,  # [rows, stride], of which `depth` are read
    stride: Integer,
    rows: Integer,
    matrix: Pointer,
    depth: Integer,
    columns: Integer,
    out: Pointer,  # [rows, columns]
    scratch: Pointer,
) -> None:
    steps = depth // precision.per_word
    headers = precision.headers(steps)
    pitch, rounded = steps + precision.lanes, scratch + precision.lanes

    def tile(height: int, first_row: Value, panel: Value, target: Value) -> None:
        """`height` rows times one panel, with all the sums in registers."""
        sources = [first_row + pitch * row for row in range(height)]
        offsets = [vector * precision.lanes for vector in range(precision.vectors)]
        starts = [(panel + offset).load(precision.sums, precision.lanes) for offset in offsets]
        sums = [[Variable(start) for _ in sources] for start in starts]
        with precision.runs(code, sums, panel, steps) as (own, start, stop), code.loop(start, stop) as step:
            line = panel + (step + headers) * precision.panel
            _add_step(precision, own, [source + step for source in sources], line)
        for offset, by_row in zip(offsets, sums, strict=True):
            for row, (source, total) in enumerate(zip(sources, by_row, strict=True)):
                (target + columns * row + offset).store(precision.finish(total.get(), source, panel + offset))

    with code.loop(0, rows, _BATCH) as first:
        count = (rows - first).at_most(_BATCH)
        with code.loop(0, count) as row:
            precision.round_row(code, inputs + (first + row) * stride, depth, rounded + row * pitch)
        with code.loop(0, columns, precision.panel) as column:
            panel, done = matrix + column * (steps + headers), code.integer(0)
            for height in sorted({precision.height, 3, 2, 1}, reverse=True):
                end = done + (count - done) // height * height
                with code.loop(done, end, height) as row:
                    tile(height, rounded + row * pitch, panel, out + (first + row) * columns + column)
                done = end


def _add_step(precision: Precision, sums: Sums, words: list[Value], line: Value) -> None:
    """Add the products of a word of each row with one line of a panel."""
    lanes, vectors, rows = precision.lanes, range(len(sums)), range(len(words))
    # Each is loaded where it is first used, so that the tile's longer side needs only one register.
    word = functools.cache(lambda row: words[row].load(WORD).repeat(lanes))
    weights = functools.cache(lambda vector: (line + vector * lanes).load(WORD, lanes))
    for vector, row in sorted(
        itertools.product(vectors, rows), key=lambda cell: cell[len(rows) > len(vectors)]
    ):
        total = sums[vector][row]
        total.set(precision.add_products(total.get(), word(row), weights(vector)))
