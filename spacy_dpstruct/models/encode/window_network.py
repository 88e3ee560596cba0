"""An encoder that reads a word and its neighbours."""

import numpy
import torch
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d
from torch import Tensor, nn

from ..dropout import Dropout
from ..rows import Ints, beside, ranges
from .sequence_layer import sequence_layer


@registry.architectures("spacy_dpstruct.Window.v1")
def build_window(width: int = 300, window: int = 2) -> Model[list[Floats2d], list[Floats2d]]:
    """Encode each word by one hard-tanh layer over the word and its neighbours (Collobert et al. 2011).

    Args:
        width: The output size.
        window: The number of neighbours on each side.

    Examples:
        ```ini
        [components.tok2vec.model.encode]
        @architectures = "spacy_dpstruct.Window.v1"
        window = 2
        ```
    """
    if width < 1 or window < 0:
        raise ValueError("A Window needs a width of at least 1, and a window of at least 0.")
    return sequence_layer("window", Window, width=width, window=window)


class Window(nn.Module):
    """[words, inputs] to [words, width]. A learnt vector stands for the words beyond a sequence's ends."""

    def __init__(self, *, inputs: int, width: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.padding = nn.Parameter(torch.zeros(1, inputs))
        self.hidden = nn.Linear((2 * window + 1) * inputs, width)
        self.dropout = Dropout()

    def forward(self, words: Tensor, lengths: Ints) -> Tensor:
        shifts = numpy.arange(-self.window, self.window + 1)
        places = ranges(numpy.zeros_like(lengths), lengths)[:, None] + shifts
        inside = (places >= 0) & (places < lengths.repeat(lengths)[:, None])
        index = numpy.where(inside, numpy.arange(len(words))[:, None] + shifts, len(words))
        rows = torch.cat([self.dropout(words), self.padding])
        windows = rows.index_select(0, beside(words, index.ravel()))
        return self.dropout(nn.functional.hardtanh(self.hidden(windows.view(len(words), -1))))
