"""Token vectors from a convolution over characters (Ma and Hovy 2016)."""

import itertools

import numpy
import torch
from spacy.tokens import Doc
from spacy.util import registry
from torch import Tensor, nn

from ..dropout import Dropout
from ..features.columns import word_types
from ..features.feature_table import FeatureTable
from ..rows import beside, offsets_of, ranges
from .doc_layer import Embed, embed_layer

_EDGE = "<>"  # no character's name
_LONGEST = 40  # of a longer word, only the two ends are read


@registry.architectures("spacy_dpstruct.CharacterCNN.v1")
def build_character_cnn(width: int = 64, character_width: int = 32, window: int = 3) -> Embed:
    """Embed each word by a max-pooled convolution over its first and last 20 characters.

    Args:
        width: The size of a word's vector.
        character_width: The size of a character's vector.
        window: The number of characters that a filter reads at once.

    Examples:
        ```ini
        [components.tok2vec.model.embed]
        @architectures = "spacy_dpstruct.CharacterCNN.v1"
        width = 64
        ```
    """
    if min(width, character_width, window) < 1:
        raise ValueError("The width, character_width and window of a CharacterCNN must be at least 1.")
    return embed_layer(
        "character_cnn", CharacterCNN, width=width, character_width=character_width, window=window
    )


class CharacterCNN(nn.Module):
    """Docs to [tokens, width]. Each distinct word is read once, and the words lie end to end, unpadded."""

    def __init__(self, *, static_width: int, width: int, character_width: int, window: int) -> None:
        super().__init__()
        self.width, self.window = width, window
        self.table = FeatureTable(character_width, 50_000, rate_scale=60.0)
        self.filters = nn.Linear(window * character_width, width)
        self.dropout = Dropout()

    def forward(self, docs: list[Doc]) -> Tensor:
        types, tokens = word_types(docs)
        half = _LONGEST // 2
        types = [word if len(word) <= _LONGEST else word[:half] + word[-half:] for word in types]
        gap = [_EDGE] * (self.window - 1)
        line = itertools.chain(gap, *((*word, *gap) for word in types))
        characters = self.dropout(self.table(self.table.look_up(line, grow=self.training)[:, None]))
        count = len(characters) - len(gap)
        windows = torch.cat([characters[shift : shift + count] for shift in range(self.window)], 1)
        sizes = numpy.array([len(word) + len(gap) for word in types])
        return _max_of_runs(self.filters(windows), sizes).index_select(0, beside(windows, tokens))


def _max_of_runs(rows: Tensor, sizes: numpy.ndarray) -> Tensor:
    """The maxima of consecutive runs of rows. Runs of like size are pooled together."""
    starts, bands = offsets_of(sizes)[:-1], numpy.ceil(numpy.log2(sizes) * 1.5)
    order = bands.argsort(kind="stable")
    groups = numpy.split(order, numpy.flatnonzero(numpy.diff(bands[order])) + 1)
    shapes = [(len(group), int(sizes[group].max())) for group in groups]
    longest = numpy.repeat([size for _, size in shapes], [count for count, _ in shapes])
    index = numpy.minimum(ranges(starts[order], longest), (starts + sizes - 1)[order].repeat(longest))
    padded = rows.index_select(0, beside(rows, index)).split([count * size for count, size in shapes])
    pooled = [part.unflatten(0, shape).amax(1) for part, shape in zip(padded, shapes, strict=True)]
    return torch.cat(pooled).index_select(0, beside(rows, order.argsort()))
