"""Long sequences as overlapping windows, and windows laid end to end in a dense batch."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy
import torch
from torch import Tensor, nn

from ..rows import Ints, beside, cut_evenly, offsets_of, ranges

STEPS_PER_CALL = 2048  # bounds an LSTM's working memory, and keeps it in cache


class Windows(NamedTuple):
    """Ranges of words, longest first. A word's output comes from the one window whose core has it."""

    starts: Ints
    sizes: Ints
    core_starts: Ints
    core_sizes: Ints

    def slots(self, places: Ints) -> Ints:
        """Where each word's output lies, given where each window's begins."""
        order = self.core_starts.argsort()
        return ranges((places + self.core_starts - self.starts)[order], self.core_sizes[order])


def cut_windows(lengths: Ints, window: int, context: int) -> Windows:
    """Cut sequences into cores of at most `window` words, and add `context` words on both sides of each."""
    offsets = offsets_of(lengths)
    cores, ends, sequence = cut_evenly(offsets[:-1], lengths, window)
    starts = numpy.maximum(cores - context, offsets[sequence])
    sizes = numpy.minimum(ends + context, offsets[sequence + 1]) - starts
    order = (-sizes).argsort(kind="stable")
    return Windows(starts[order], sizes[order], cores[order], (ends - cores)[order])


def fill_lanes(windows: Windows) -> tuple[Ints, Ints]:
    """The word read at each [lane, step], or -1 between windows; and the slot of each word's output."""
    sizes = windows.sizes
    lanes = int((sizes + 1).sum() // (sizes[0] + 1))
    loads = [(0, lane) for lane in range(lanes)]
    places = []
    for size in sizes.tolist():  # each goes into the emptiest lane
        places.append(loads[0])
        heapq.heapreplace(loads, (loads[0][0] + size + 1, loads[0][1]))
    # Rounded, because the CPU's LSTM keeps megabytes for every shape that it has met.
    steps = -(-(max(loads)[0] - 1) // 8) * 8
    first_slots = numpy.array([lane * steps + step for step, lane in places])
    source = numpy.full(lanes * steps, -1)
    source[ranges(first_slots, sizes)] = ranges(windows.starts, sizes)
    return source.reshape(lanes, steps), windows.slots(first_slots)


def in_lanes(
    layers: nn.Module, read: Callable[[Tensor, Tensor], Tensor], words: Tensor, windows: Windows
) -> Tensor:
    """Run LSTMs densely, with many sequences in each lane.

    Each layer has one more input, `reset`, which shuts every gate and so clears the state exactly.
    read: from states and resets [steps, lanes, ...] to states.
    """
    source, slots = (beside(words, array) for array in fill_lanes(windows))
    for name, weights in layers.named_parameters():
        if "weight_ih" in name:
            weights.data[:, -1] = -1e4  # set on every call, as weight decay and averaging wear it down
    outputs = []
    for lanes in source.split(max(1, STEPS_PER_CALL // source.shape[1])) if words.is_cpu else [source]:
        states = words.index_select(0, lanes.T.clamp(min=0).flatten()).unflatten(0, lanes.T.shape)
        outputs.append(read(states, (lanes.T < 0).to(words.dtype)[..., None]).transpose(0, 1))
    return torch.cat(outputs).flatten(0, 1).index_select(0, slots)
