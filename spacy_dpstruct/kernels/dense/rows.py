"""What prediction does to rows of floats between its products, each in one pass and one call.

On one sentence, every further kind of torch operation costs more than all this arithmetic. In bulk, each
costs a pass over memory. Arrays of indices are int64, and are trusted to be in range.
"""

import math
from typing import Any

import torch
from torch import Tensor

from .code import FLOAT, Code, Integer, Pointer, Value, Variable, compiled
from .precisions import precision_named
from .recurrence import entry, tanh


def can_read(rows: Tensor) -> bool:
    """Tell whether these kernels can stand in for torch, which they do only for prediction on a CPU."""
    return rows.is_cpu and rows.dtype is torch.float32 and not torch.is_grad_enabled()


def _vectors(row: Value, width: int) -> list[Value]:
    """Load a row as the widest vectors that fill it."""
    lanes = math.gcd(width, precision_named("float32").lanes)
    return [(row + at).load(FLOAT, lanes) for at in range(0, width, lanes)]


def _store(row: Value, vectors: list[Value]) -> None:
    for number, vector in enumerate(vectors):
        (row + number * vector.raw.type.count).store(vector)


def _dot(left: list[Value], right: list[Value]) -> Value:
    """Return the dot product in every lane."""
    total = left[0] * right[0]
    for a, b in zip(left[1:], right[1:], strict=True):
        total = a.multiply_add(b, total)
    for step in range(total.raw.type.count.bit_length() - 1):
        total += total.swap(1 << step)
    return total


def _call(write: Any, setting: Any, *arguments: Any) -> None:
    """Run a kernel on tensors, NumPy arrays and integers."""
    tensors = [each if isinstance(each, int | Tensor) else torch.from_numpy(each) for each in arguments]
    if any(each.itemsize < 4 for each in tensors if not isinstance(each, int)):  # it would overrun them
        raise TypeError("Prediction needs float32 scores. Call the pipeline outside torch.autocast.")
    compiled(write, setting)(*[each if isinstance(each, int) else each.data_ptr() for each in tensors])


def normalise(rows: Tensor, sources: Any, norm: torch.nn.LayerNorm, out: Any, targets: Any) -> None:
    """Set `out[targets] = norm(rows[sources])`. Both are contiguous, and they may be the same."""
    setting = rows.shape[1], norm.eps
    _call(_write_norm, setting, rows, sources, len(sources), norm.weight, norm.bias, out, targets)


def _write_norm(
    code: Code,
    setting: tuple[int, float],
    rows: Pointer,
    sources: Pointer,
    count: Integer,
    weights: Pointer,
    bias: Pointer,
    out: Pointer,
    targets: Pointer,
) -> None:
    width, epsilon = setting
    with code.loop(0, count) as number:
        row = _vectors(rows + entry(sources, number) * width, width)
        mean = _dot(row, [row[0].like(1 / width)] * len(row))
        row = [each - mean for each in row]
        variance = _dot(row, row).multiply_add(1 / width, epsilon)
        factor = variance.like(1.0) / variance.intrinsic(f"sqrt.v{variance.raw.type.count}f32")
        columns = zip(row, _vectors(weights, width), _vectors(bias, width), strict=True)
        _store(out + entry(targets, number) * width, [(x * factor).multiply_add(w, b) for x, w, b in columns])


def rectify(rows: Tensor, slope: float) -> None:
    """Apply a leaky ReLU in place."""
    _call(_write_rectify, (rows.shape[1], slope), rows, rows.stride(0), rows.shape[0])


def _write_rectify(
    code: Code, setting: tuple[int, float], rows: Pointer, stride: Integer, count: Integer
) -> None:
    width, slope = setting
    with code.loop(0, count) as number:
        row = rows + number * stride
        _store(row, [each.at_least(each * slope) for each in _vectors(row, width)])


def pair_scores(first: Tensor, second: Tensor, by_bucket: Tensor, buckets: Any, lengths: Any) -> Tensor:
    """Return [B, T + 1, T + 1]: `first[i] @ second[j] / sqrt(width) + by_bucket[i, buckets[T + j - i]]`.

    The three tensors have a row for each node, and sentence b has `lengths[b] + 1` nodes.
    """
    size = len(buckets) // 2 + 1
    out = first.new_zeros(len(lengths), size, size)
    rows = [each for tensor in (first, second, by_bucket) for each in (tensor, tensor.stride(0))]
    _call(_write_pair_scores, first.shape[1], *rows, buckets, lengths, len(lengths), size, out)
    return out


def _write_pair_scores(
    code: Code,
    width: int,
    first: Pointer,
    first_stride: Integer,
    second: Pointer,
    second_stride: Integer,
    by_bucket: Pointer,
    bucket_stride: Integer,
    buckets: Pointer,
    lengths: Pointer,
    sentences: Integer,
    size: Integer,
    out: Pointer,
) -> None:
    start = Variable(code.integer(0))
    with code.loop(0, sentences) as sentence:
        offset, nodes = start.get(), entry(lengths, sentence) + 1
        with code.loop(0, nodes) as i:
            own = [each * width**-0.5 for each in _vectors(first + (offset + i) * first_stride, width)]
            with code.loop(0, nodes) as j:
                product = _dot(own, _vectors(second + (offset + j) * second_stride, width)).first()
                term = by_bucket + (offset + i) * bucket_stride + entry(buckets, size - 1 + j - i)
                (out + (sentence * size + i) * size + j).store(product + term.load(FLOAT))
        start.set(offset + nodes)


def pair_features(nodes: Tensor, lefts: Any, rights: Any, by_bucket: Tensor, buckets: Any) -> Tensor:
    """Return `relu(a + b + by_bucket[buckets])` beside `tanh(a) * tanh(b)`, with a row for each pair.

    Here a is the first half of `nodes[lefts]`, and b the second half of `nodes[rights]`.
    """
    out = nodes.new_empty(len(lefts), nodes.shape[1])
    indices = lefts, rights, buckets, len(lefts)
    _call(_write_pair_features, nodes.shape[1] // 2, nodes, nodes.stride(0), by_bucket, *indices, out)
    return out


def _write_pair_features(
    code: Code,
    width: int,
    nodes: Pointer,
    stride: Integer,
    by_bucket: Pointer,
    lefts: Pointer,
    rights: Pointer,
    buckets: Pointer,
    count: Integer,
    out: Pointer,
) -> None:
    precision = precision_named("float32")
    lanes = math.gcd(width, precision.lanes)
    with code.loop(0, count) as pair, code.loop(0, code.integer(width), lanes) as at:
        left = (nodes + entry(lefts, pair) * stride + at).load(FLOAT, lanes)
        right = (nodes + entry(rights, pair) * stride + at + width).load(FLOAT, lanes)
        term = (by_bucket + entry(buckets, pair) * width + at).load(FLOAT, lanes)
        (out + pair * (2 * width) + at).store((left + right + term).at_least(0.0))
        (out + pair * (2 * width) + at + width).store(tanh(left, precision) * tanh(right, precision))
