"""A stack of one-way LSTMs, all forwards or in alternating directions."""

import torch
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d
from torch import Tensor, nn

from ..dropout import Dropout
from ..rows import Ints
from .sequence_layer import sequence_layer
from .windows import cut_windows, in_lanes


@registry.architectures("spacy_dpstruct.LSTM.v1")
def build_lstm(
    width: int, depth: int = 1, alternate: bool = False, window: int = 192, context: int = 24
) -> Model[list[Floats2d], list[Floats2d]]:
    """Encode each word with a stack of one-way LSTMs that have residual links.

    Args:
        width: The output size.
        depth: The number of layers.
        alternate: Let every second layer read backwards. By default all read forwards.
        window: The most words that are encoded together. A longer Doc is read in windows.
        context: The further words that a window sees on each side.

    Examples:
        ```ini
        [components.tok2vec.model.encode]
        @architectures = "spacy_dpstruct.LSTM.v1"
        width = 128
        depth = 4
        alternate = true
        ```
    """
    if min(width, depth, window) < 1 or context < 0:
        raise ValueError("An LSTM needs a width, a depth and a window of at least 1.")
    options = {"width": width, "depth": depth, "window": window, "context": context}
    return sequence_layer("lstm", LSTM, alternate=alternate, **options)


class LSTM(nn.Module):
    """[words, inputs] to [words, width]. Layers after the first are residual, so that a deep stack trains."""

    def __init__(
        self, *, inputs: int, width: int, depth: int, alternate: bool, window: int, context: int
    ) -> None:
        super().__init__()
        self.alternate, self.window, self.context = alternate, window, context
        self.layers = nn.ModuleList(nn.LSTM(size + 1, width) for size in [inputs] + [width] * (depth - 1))
        self.norm = nn.LayerNorm(width)
        self.dropout = Dropout()

    def forward(self, words: Tensor, lengths: Ints) -> Tensor:
        windows = cut_windows(lengths, self.window, self.context)
        return self.dropout(self.norm(in_lanes(self.layers, self._read, words, windows)))

    def _read(self, states: Tensor, reset: Tensor) -> Tensor:
        for number, layer in enumerate(self.layers):
            inputs = torch.cat([self.dropout(states), reset], -1)
            new = layer(inputs.flip(0))[0].flip(0) if self.alternate and number % 2 else layer(inputs)[0]
            states = states + new if number else new
        return states
