"""Rows of many sequences in one flat array."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy
import torch
from numpy.typing import NDArray
from thinc.api import get_array_module, torch2xp

Ints = NDArray[numpy.int64]
Bools = NDArray[numpy.bool_]


def as_tensor(array: Any) -> torch.Tensor:
    """A view on the array's own device. `xp2torch` moves it to the thread's default, which may be another."""
    return torch.from_numpy(array) if isinstance(array, numpy.ndarray) else torch.from_dlpack(array)


def beside(tensor: torch.Tensor, array: NDArray[Any]) -> torch.Tensor:
    """A host array on the tensor's device."""
    moved = torch.from_numpy(array)
    return moved if tensor.is_cpu else moved.to(tensor.device, non_blocking=True)


def as_array(tensor: torch.Tensor) -> Any:
    return tensor.detach().numpy() if tensor.is_cpu else torch2xp(tensor)


def offsets_of(lengths: Any) -> Ints:
    """Where each sequence starts, and where the last one ends."""
    offsets = numpy.zeros(len(lengths) + 1, dtype=numpy.int64)
    numpy.add.accumulate(lengths, dtype=numpy.int64, out=offsets[1:])
    return offsets


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The concatenation of `range(start, start + length)` for each pair."""
    if not len(starts):
        return numpy.zeros(0, dtype=numpy.int64)
    if len(starts) == 1:
        return numpy.arange(starts[0], starts[0] + lengths[0])
    offsets = offsets_of(lengths)
    return numpy.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)


def cut_evenly(starts: Ints, lengths: Ints, limit: int) -> tuple[Ints, Ints, Ints]:
    """Cut each range into the fewest near-equal pieces within `limit`: their starts, ends and sources."""
    counts = -(-lengths // limit)
    source = numpy.repeat(numpy.arange(len(lengths)), counts)
    rank = ranges(numpy.zeros_like(counts), counts)
    start, length, count = starts[source], lengths[source], counts[source]
    return start + length * rank // count, start + length * (rank + 1) // count, source


def split_rows(flat: Any, lengths: Iterable[int]) -> list[Any]:
    """Views of `flat`, one a sequence. Unlike Thinc's `unflatten`, an empty one keeps its width."""
    return [flat[start:end] for start, end in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


def join_rows(arrays: list[Any]) -> Any:
    """Put arrays end to end. The views from `split_rows` need no copy, so the result must not be changed."""
    if len(arrays) == 1:
        return arrays[0]
    whole = arrays[0].base
    if type(whole) is type(arrays[0]) is numpy.ndarray and _are_rows_of(whole, arrays):
        return whole
    return get_array_module(arrays[0]).concatenate(arrays)


def _are_rows_of(whole: NDArray[Any], arrays: list[NDArray[Any]]) -> bool:
    layout, start = (whole.dtype, whole.shape[1:], whole.strides), whole.ctypes.data
    address = start
    for array in arrays:
        if (array.dtype, array.shape[1:], array.strides) != layout or array.ctypes.data != address:
            return False
        address += array.nbytes
    return whole.flags.c_contiguous and address == start + whole.nbytes
