"""A BiLSTM that runs densely, with next to no padding, on sequences of any length."""

import functools
import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy
import torch
from spacy.util import registry
from thinc.api import Model, torch2xp, xp2torch
from thinc.types import Floats2d
from torch import Tensor, nn

from .rows import Ints, cut_evenly, offsets_of, ranges, split_rows
from .shim import ModuleShim, running, shim_of, torch_layer

_STEPS_PER_CALL = 4096  # bounds the LSTM's working memory, and keeps it in cache


@registry.architectures("spacy_dpstruct.BiLSTM.v1")
def build_bilstm(
    width: int, depth: int = 2, window: int = 192, context: int = 24
) -> Model[list[Floats2d], list[Floats2d]]:
    """width: of the output, half for each direction.

    A sequence longer than `window` is read in windows that each see `context` more words on both sides.
    """
    if width % 2 or min(width, depth, window) < 1 or context < 0:
        raise ValueError("A BiLSTM needs an even width, and a depth and a window of at least 1.")
    shim = ModuleShim(functools.partial(BiLSTM, width=width, depth=depth, window=window, context=context))
    return torch_layer("bilstm", _forward, shim, init=_init, dims={"nI": None, "nO": width})


class Packing(NamedTuple):
    """Windows laid end to end in the lanes of a dense batch, with a reset step between neighbours."""

    source: Ints  # [lanes, steps]: the word read at each step, or -1 for a reset
    slots: Ints  # [words]: where in the flattened batch each word's output is


def pack(lengths: Ints, window: int, context: int) -> Packing:
    offsets = offsets_of(lengths)
    starts, ends, sequence = cut_evenly(offsets[:-1], lengths, window)
    left = numpy.maximum(starts - context, offsets[sequence])
    sizes = numpy.minimum(ends + context, offsets[sequence + 1]) - left
    lanes = max(1, int((sizes + 1).sum() // (sizes.max() + 1)))
    # Longest first, each into the emptiest lane.
    loads = [(0, lane) for lane in range(lanes)]
    lane_of, step_of = numpy.empty_like(sizes), numpy.empty_like(sizes)
    order = numpy.argsort(-sizes, kind="stable")
    for index, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        step_of[index], lane_of[index] = load, lane = loads[0]
        heapq.heapreplace(loads, (load + size + 1, lane))
    steps = max(loads)[0] - 1
    first_slots = lane_of * steps + step_of
    source = numpy.full(lanes * steps, -1)
    source[ranges(first_slots, sizes)] = ranges(left, sizes)
    return Packing(source.reshape(lanes, steps), ranges(first_slots + starts - left, ends - starts))


class BiLSTM(nn.Module):
    """Each layer has one more input, which shuts every gate and so clears the state exactly.

    That lets many sequences share a lane of torch's fused dense LSTM without seeing each other.
    """

    def __init__(self, *, inputs: int, width: int, depth: int, window: int, context: int) -> None:
        super().__init__()
        self.window, self.context = window, context
        sizes = [inputs] + [width] * (depth - 1)
        self.layers = nn.ModuleList(nn.LSTM(size + 1, width // 2, bidirectional=True) for size in sizes)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout()

    def forward(self, words: Tensor, lengths: Ints) -> Tensor:
        """words: [sum(lengths), inputs]"""
        packing = pack(lengths, self.window, self.context)
        source = torch.from_numpy(packing.source).to(words.device)
        for name, weights in self.layers.named_parameters():
            if "weight_ih" in name:
                weights.data[:, -1] = -1e4  # set on every call, as weight decay and averaging wear it down
        outputs = [
            self._read(words, lanes.T) for lanes in source.split(max(1, _STEPS_PER_CALL // source.shape[1]))
        ]
        slots = torch.from_numpy(packing.slots).to(words.device)
        return self.dropout(self.norm(torch.cat(outputs).flatten(0, 1).index_select(0, slots)))

    def _read(self, words: Tensor, source: Tensor) -> Tensor:
        """source: [steps, lanes]; returns [lanes, steps, width]."""
        reset = (source < 0).to(words.dtype)[..., None]
        states = words.index_select(0, source.clamp(min=0).flatten()).unflatten(0, source.shape)
        for layer in self.layers:
            states, _ = layer(torch.cat([self.dropout(states), reset], -1))
        return states.transpose(0, 1)


def _init(model: Model, X: list[Floats2d] | None = None, Y: None = None) -> None:
    if X:
        model.set_dim("nI", X[0].shape[1])
    shim_of(model).build(inputs=model.get_dim("nI"))


def _forward(model: Model, arrays: list[Floats2d], is_train: bool) -> tuple[list[Floats2d], Callable]:
    lengths = [len(array) for array in arrays]
    if not any(lengths):
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in arrays], lambda _: arrays
    concatenate = model.ops.xp.concatenate
    words = xp2torch(concatenate(arrays), requires_grad=is_train)
    with running(model, is_train) as module:
        states = module(words, numpy.array(lengths))

    def backprop(gradients: list[Floats2d]) -> list[Floats2d]:
        states.backward(xp2torch(concatenate(gradients)))
        return split_rows(torch2xp(words.grad), lengths)  # type: ignore[arg-type]

    return split_rows(torch2xp(states), lengths), backprop
