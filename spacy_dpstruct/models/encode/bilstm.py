"""A BiLSTM that runs densely, with next to no padding, on sequences of any length."""

import functools
import itertools
from typing import Any

import numpy
import torch
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d
from torch import Tensor, nn

from ...kernels.compiling import compiled_or_plain
from ..dropout import Dropout
from ..rows import Ints, offsets_of, ranges
from .sequence_layer import sequence_layer
from .windows import STEPS_PER_CALL, cut_windows, in_lanes


@registry.architectures("spacy_dpstruct.BiLSTM.v1")
def build_bilstm(
    width: int, depth: int = 2, window: int = 192, context: int = 24
) -> Model[list[Floats2d], list[Floats2d]]:
    """width: of the output, half for each direction.

    A sequence longer than `window` is read in windows that each see `context` more words on both sides.
    """
    if width % 2 or min(width, depth, window) < 1 or context < 0:
        raise ValueError("A BiLSTM needs an even width, and a depth and a window of at least 1.")
    options = {"depth": depth, "window": window, "context": context}
    return sequence_layer("bilstm", functools.partial(BiLSTM, width=width, **options), width)


class BiLSTM(nn.Module):
    """Prediction on a CPU needs no lanes: it has a kernel for sequences that lie end to end."""

    def __init__(self, *, inputs: int, width: int, depth: int, window: int, context: int) -> None:
        super().__init__()
        self.window, self.context = window, context
        sizes = [inputs] + [width] * (depth - 1)
        self.layers = nn.ModuleList(nn.LSTM(size + 1, width // 2, bidirectional=True) for size in sizes)
        self.norm = nn.LayerNorm(width)
        self.dropout = Dropout()
        self.derived: dict[str, Any] = {}

    def forward(self, words: Tensor, lengths: Ints) -> Tensor:
        """words: [sum(lengths), inputs]"""
        if self.training or not words.is_cpu:
            windows = cut_windows(lengths, self.window, self.context)
            return self.dropout(self.norm(in_lanes(self.layers, self._read, words, windows)))
        if len(lengths) == 1 and lengths[0] <= self.window:
            return self.norm(self._predict(words, lengths))
        windows = cut_windows(lengths, self.window, self.context)
        offsets = offsets_of(windows.sizes)
        cuts = offsets.searchsorted(numpy.arange(0, offsets[-1], STEPS_PER_CALL)).tolist()
        states = []
        for first, last in itertools.pairwise(sorted({*cuts, len(windows.sizes)})):
            sizes = windows.sizes[first:last]
            rows = torch.from_numpy(ranges(windows.starts[first:last], sizes))
            states.append(self._predict(words.index_select(0, rows), sizes))
        return self.norm(torch.cat(states).index_select(0, torch.from_numpy(windows.slots(offsets[:-1]))))

    def _predict(self, words: Tensor, lengths: Ints) -> Tensor:
        """Sequences that lie end to end, longest first, and each fit a window."""
        return compiled_or_plain(
            "lstm",
            lambda: self._compiled(words, lengths),
            lambda: in_lanes(self.layers, self._read, words, cut_windows(lengths, int(lengths[0]), 0)),
            lambda: 2e-3 + 3e-5 * len(words),
        )

    def _compiled(self, words: Tensor, lengths: Ints) -> Tensor:
        from ...kernels.cpu import lstm  # Numba is slow to import

        if not self.derived:
            self.derived["layers"] = [
                lstm.lay_out(
                    _both(layer, "weight_ih")[..., :-1],
                    _both(layer, "weight_hh"),
                    _both(layer, "bias_ih") + _both(layer, "bias_hh"),
                )
                for layer in self.layers
            ]
        for layer in self.derived["layers"]:
            words = lstm.run(layer, words, lengths)
        return words

    def _read(self, states: Tensor, reset: Tensor) -> Tensor:
        for layer in self.layers:
            states, _ = layer(torch.cat([self.dropout(states), reset], -1))
        return states


def _both(layer: nn.Module, name: str) -> Tensor:
    return torch.stack([getattr(layer, f"{name}_l0"), getattr(layer, f"{name}_l0_reverse")])
