"""What a scorer is given, and what it returns."""

from collections.abc import Callable
from typing import NamedTuple

import numpy
import torch
from torch import Tensor

from .rows import Bools, Ints, offsets_of


class Chart:
    """A batch of B sentences of at most T words, whose word vectors lie end to end in one array."""

    def __init__(self, lengths: Ints, device: torch.device) -> None:
        self.lengths = lengths
        self.device = device
        self._on_host = device.type == "cpu"
        self.offsets = offsets_of(lengths)[:-1]
        self.size = int(lengths.max())
        self.mask: Bools = numpy.arange(self.size) < lengths[:, None]
        self.lengths_tensor = torch.from_numpy(lengths)  # on the host, where checking it waits for no device

    def tensor(self, array: numpy.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._on_host else tensor.to(self.device, non_blocking=True)

    def pad(self, flat: Tensor, extra: int = 0) -> Tensor:
        """[rows, ...] to [B, T + extra, ...], where each sentence has `extra` more rows than words.

        Padding repeats a sentence's last row. The structures never read it.
        """
        if len(self.lengths) == 1:
            return flat[None]
        starts = self.offsets + extra * numpy.arange(len(self.lengths))
        index = starts[:, None] + numpy.minimum(
            numpy.arange(self.size + extra), self.lengths[:, None] + extra - 1
        )
        return flat.index_select(0, self.tensor(index.ravel())).unflatten(0, index.shape)


class SequenceScores(NamedTuple):
    parts: Tensor  # [B, T, C] for tags, [B, T, W, C] for segments
    transitions: Tensor  # [C, C]
    start: Tensor  # [C]
    end: Tensor  # [C]

    def at(self, temperature: float) -> "SequenceScores":
        return SequenceScores(*(scores / temperature for scores in self))


class PairScores(NamedTuple):
    parts: Tensor  # [B, T + 1, T + 1]: dependent and head, or start and end
    labels: Callable[[Ints, Ints, Ints], Tensor]  # logits [n, C] of n chosen cells of `parts`

    def at(self, temperature: float) -> "PairScores":
        return PairScores(self.parts / temperature, lambda *cells: self.labels(*cells) / temperature)
