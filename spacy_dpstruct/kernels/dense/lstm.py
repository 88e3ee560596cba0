"""Bidirectional LSTM layers over sequences that lie end to end, longest first, with no padding.

Torch's own packs its weights again on every call, which takes longer than reading a sentence.
"""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .code import compiled
from .precisions import Precision
from .products import Matrix, multiply, pack, round_count, scratch_address, with_round_count
from .recurrence import GATES, write_backward, write_forward


class Sequences(NamedTuple):
    """Each field is int64 [sequences]."""

    lengths: Tensor
    firsts: Tensor
    lasts: Tensor

    @classmethod
    def of(cls, lengths: Any) -> "Sequences":
        """lengths: a NumPy array, longest first."""
        lengths = lengths.astype("int64")
        ends = lengths.cumsum()
        return cls(*map(torch.from_numpy, (lengths, ends - lengths, ends - 1)))


class Weights(NamedTuple):
    """Both directions' weights, in torch's order of gates."""

    inputs: Tensor  # [2, GATES * units, inputs]
    recurrent: Tensor  # [2, GATES * units, units]
    bias: Tensor  # [2, GATES * units]

    def padded(self, lanes: int) -> "Weights":
        """With more units, whose states stay zero, to fill the last vector."""
        extra = -self.recurrent.shape[2] % lanes
        if not extra:
            return self
        inputs, recurrent, bias = (
            pad(each.unflatten(1, (GATES, -1)), (0, 0, 0, extra)).flatten(1, 2)
            for each in (self.inputs, pad(self.recurrent, (0, extra)), self.bias[..., None])
        )
        return Weights(inputs, recurrent, bias[..., 0])


class Layer(NamedTuple):
    """`Weights`, packed for the kernels."""

    inputs: Matrix
    recurrent: list[Matrix]  # for each direction
    units: int  # without the padding

    @classmethod
    def of(cls, weights: Weights, precision: Precision) -> "Layer":
        inputs, recurrent, bias = weights.padded(precision.lanes)
        return cls(
            pack(inputs.flatten(0, 1), bias.flatten(), precision),
            [pack(each, None, precision) for each in recurrent],
            weights.recurrent.shape[2],
        )


def predict(layers: list[Layer], words: Tensor, sequences: Sequences) -> Tensor:
    """[words, inputs] to [words, 2 * units], through each layer in turn."""
    for layer in layers:
        words = _without_padding(_forward(layer, words, sequences, keep=False)[0], layer.units)
    return words.contiguous()


def train(
    weights: Weights, words: Tensor, sequences: Sequences, forward: Precision, backward: Precision
) -> Tensor:
    """As `predict` for one layer, with a gradient, which ignores the rounding."""
    states = _Train.apply(words, *weights.padded(forward.lanes), sequences, forward, backward)
    return _without_padding(states, weights.recurrent.shape[2])


def _without_padding(states: Tensor, units: int) -> Tensor:
    return states if states.shape[1] == 2 * units else states.unflatten(1, (2, -1))[:, :, :units].flatten(1)


def _forward(layer: Layer, words: Tensor, sequences: Sequences, *, keep: bool) -> list[Tensor]:
    """The states, the gates' activations, the cells and the earlier states. Only the first without `keep`."""
    gates = multiply(words, layer.inputs)
    units = layer.recurrent[0].depth
    states = words.new_empty(words.shape[0], 2 * units)
    cells, earlier = (torch.empty_like(states), torch.empty_like(states)) if keep else (states, states)
    _both_ways(write_forward, layer.recurrent, units, sequences, gates, states, keep, cells, earlier)
    return [states, gates, cells, earlier]


def _both_ways(
    write: Callable[..., None], matrices: list[Matrix], units: int, sequences: Sequences, *rest: Tensor | int
) -> None:
    """Run a kernel of `recurrence` in each direction, on that half of the rows of each tensor in `rest`."""
    lengths, count, precision = (
        sequences.lengths.data_ptr(),
        sequences.lengths.shape[0],
        matrices[0].precision,
    )
    kernel, zeros = compiled(write, precision), count * (6 * units + precision.panel)
    scratch = scratch_address(zeros + matrices[0].scratch)
    # Each as its first address, and the bytes in half a row.
    halves = [
        (each, 0) if isinstance(each, int) else (each.data_ptr(), each.stride(0) * each.itemsize // 2)
        for each in rest
    ]
    for direction, (matrix, firsts) in enumerate(zip(matrices, sequences[1:], strict=True)):
        ctypes.memset(scratch, 0, 4 * zeros)
        own = [first + direction * half for first, half in halves]
        kernel(
            lengths,
            firsts.data_ptr(),
            count,
            1 - 2 * direction,
            units,
            matrix.words.data_ptr(),
            scratch,
            *own,
        )


class _Train(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, words: Tensor, inputs: Tensor, recurrent: Tensor, bias: Tensor, *rest: Any
    ) -> Tensor:
        ctx.sequences, precision, ctx.precision = rest
        layer = Layer.of(Weights(inputs, recurrent, bias), precision)
        states, *kept = _forward(layer, words, ctx.sequences, keep=True)
        ctx.save_for_backward(words, inputs, recurrent, *kept)
        return states

    @staticmethod
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        words, inputs, recurrent, gates, cells, earlier = ctx.saved_tensors
        count, units, dtype = len(words), recurrent.shape[2], ctx.precision.dtype
        d_gates = gates.new_empty(round_count(count), gates.shape[1], dtype=dtype)
        d_gates[count:] = 0
        matrices = [pack(each.T, None, ctx.precision) for each in recurrent]
        _both_ways(
            write_backward, matrices, units, ctx.sequences, gates, cells, d_states.contiguous(), d_gates
        )
        d_words = (d_gates @ inputs.flatten(0, 1).to(dtype))[:count]
        d_inputs = (d_gates.T @ with_round_count(words, dtype)).view_as(inputs)
        d_recurrent = [
            own.T @ with_round_count(states, dtype)
            for own, states in zip(d_gates.chunk(2, 1), earlier.chunk(2, 1), strict=True)
        ]
        gradients = d_words, d_inputs, torch.stack(d_recurrent), d_gates.sum(0).view(2, -1)
        return *(each.float() for each in gradients), None, None, None
