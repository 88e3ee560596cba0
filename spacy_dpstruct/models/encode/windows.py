"""Long sequences as overlapping windows, and windows laid end to end in a dense batch."""

import heapq
from typing import NamedTuple

import numpy

from ..rows import Ints, cut_evenly, offsets_of, ranges


class Windows(NamedTuple):
    """Longest first. Each word's output comes from the one window that has it in its core."""

    starts: Ints
    sizes: Ints
    core_starts: Ints
    core_sizes: Ints

    def slots(self, places: Ints) -> Ints:
        """Where each word's output lies, given where each window's begins."""
        order = self.core_starts.argsort()
        return ranges((places + self.core_starts - self.starts)[order], self.core_sizes[order])


def cut_windows(lengths: Ints, window: int, context: int) -> Windows:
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
