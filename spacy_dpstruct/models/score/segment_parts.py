"""Ways to represent a segment from its words (Liu et al. 2016).

Each is called with vectors [n, hidden], a width W and the batch, and returns [n, W, hidden] for the segments
by start and width. Cells that leave their sentence may hold anything.
"""

import functools
from collections.abc import Callable

import torch
from spacy.util import registry
from torch import Tensor, nn

from ..batch import SentenceBatch

Representation = Callable[..., nn.Module]  # takes `hidden` and `max_width`


@registry.misc("spacy_dpstruct.SRNN.v1")
def make_srnn(width: int = 32) -> Representation:
    """Represent a segment by the last states of a BiLSTM that reads only the segment's words.

    Args:
        width: The size of each direction's state.

    Examples:
        ```ini
        [components.ner.model.scorer.representations.inside]
        @misc = "spacy_dpstruct.SRNN.v1"
        width = 32
        ```
    """
    return functools.partial(SRNN, units=width)


@registry.misc("spacy_dpstruct.SCNN.v1")
def make_scnn() -> Representation:
    """Represent a segment by a max-pooled convolution over its pairs of neighbouring words.

    Examples:
        ```ini
        [components.ner.model.scorer.representations.inside]
        @misc = "spacy_dpstruct.SCNN.v1"
        ```
    """
    return SCNN


@registry.misc("spacy_dpstruct.SCONCATE.v1")
def make_sconcate() -> Representation:
    """Represent a segment by its words' vectors side by side, padded with zeros.

    Examples:
        ```ini
        [components.ner.model.scorer.representations.inside]
        @misc = "spacy_dpstruct.SCONCATE.v1"
        ```
    """
    return SConcate


def following(rows: Tensor, width: int) -> Tensor:
    """[n, d] to [n, width, d]: each row and those after it."""
    padded = nn.functional.pad(rows, (0, 0, 0, width - 1))
    return torch.stack([padded[shift : shift + len(rows)] for shift in range(width)], 1)


def _skewed(cells: Tensor) -> Tensor:
    """Cell [i, k] of the result is cell [i + k, k]."""
    count, width, size = cells.shape
    flat = nn.functional.pad(cells, (0, 0, 0, 0, 0, width)).flatten(0, 1)
    index = torch.arange(count, device=cells.device)[:, None] * width
    index = index + torch.arange(width, device=cells.device) * (width + 1)
    return flat.index_select(0, index.flatten()).view(count, width, size)


class SRNN(nn.Module):
    """The last states of a BiLSTM inside the segment. Segments with one start, or one end, share a run."""

    def __init__(self, *, hidden: int, max_width: int, units: int) -> None:
        super().__init__()
        self.onwards, self.backwards = (nn.LSTM(hidden, units, batch_first=True) for _ in range(2))
        self.join = nn.Linear(2 * units, hidden, bias=False)

    def forward(self, words: Tensor, width: int, batch: SentenceBatch) -> Tensor:
        count = len(words)
        words = nn.functional.pad(words, (0, 0, 0, -count % 64))  # the CPU's LSTM keeps memory for each shape
        onwards = self.onwards(following(words, width))[0]
        by_end = self.backwards(following(words.flip(0), width))[0].flip(0)
        return self.join(torch.cat([onwards, _skewed(by_end)], -1)[:count])


class SCNN(nn.Module):
    """A convolution over pairs of words in the zero-padded segment, max-pooled."""

    def __init__(self, *, hidden: int, max_width: int) -> None:
        super().__init__()
        self.filters = nn.Linear(hidden, 2 * hidden, bias=False)

    def forward(self, words: Tensor, width: int, batch: SentenceBatch) -> Tensor:
        as_left, as_right = self.filters(words).chunk(2, -1)
        left, right = following(as_left, width).unbind(1), following(as_right, width).unbind(1)
        inner = [right[0]]
        for step in range(1, width):
            inner.append(torch.maximum(inner[-1], left[step - 1] + right[step]))
        return torch.maximum(torch.stack(inner, 1), torch.stack(left, 1))


class SConcate(nn.Module):
    """A linear layer over the words side by side, zero-padded: a running sum of a product for each place."""

    def __init__(self, *, hidden: int, max_width: int) -> None:
        super().__init__()
        self.by_place = nn.Linear(hidden, max_width * hidden, bias=False)

    def forward(self, words: Tensor, width: int, batch: SentenceBatch) -> Tensor:
        products = words @ self.by_place.weight[: width * words.shape[1]].T
        return _skewed(products.unflatten(1, (width, -1))).cumsum(1)
