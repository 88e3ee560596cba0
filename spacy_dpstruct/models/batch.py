"""What a scorer is given, and what it returns."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy
import torch
from torch import Tensor

from .features.columns import Texts
from .rows import Bools, Ints, offsets_of

_HOST = torch.device("cpu")
Column = Callable[[str], Texts]


def _no_column(name: str) -> Texts:
    raise ValueError(f"This batch was made without its words, so it has no column {name!r}.")


class SentenceBatch:
    """A batch of B sentences of at most T words, whose word vectors lie end to end in one array."""

    predicates: tuple[Ints, Ints] | None = None  # for roles: where each sentence's predicate starts and ends
    starts_predicate: Bools  # for roles: whether any of the Doc's predicates starts at each word

    def __init__(self, lengths: Ints, device: torch.device, column: Column = _no_column) -> None:
        self.lengths = lengths
        self.column = column  # the words' values in one of the `Columns`
        self.device = device
        self._on_host = device == _HOST
        self.size = max(lengths.tolist())
        self.lengths_tensor = torch.from_numpy(lengths)  # on the host, where checking it waits for no device

    @property
    def offsets(self) -> Ints:
        return offsets_of(self.lengths)[:-1]

    @property
    def mask(self) -> Bools:
        return numpy.arange(self.size) < self.lengths[:, None]

    def node_mask(self) -> Bools:
        """[B, T + 1]: the root and the words."""
        return numpy.arange(self.size + 1) <= self.lengths[:, None]

    def positions(self) -> tuple[Ints, Ints]:
        """Each word's sentence, and its place in it."""
        if len(self.lengths) == 1:
            return numpy.zeros(self.size, dtype=numpy.int64), numpy.arange(self.size)
        sentences, places = self.mask.nonzero()
        return sentences, places

    def pick(self, tensor: Tensor, *index: Ints) -> numpy.ndarray:
        """Some cells of a tensor, on the host."""
        if self._on_host:
            return tensor.numpy()[index]
        return tensor[tuple(self.tensor(numpy.stack(index)))].cpu().numpy()

    def tensor(self, array: numpy.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor if self._on_host else tensor.to(self.device, non_blocking=True)

    def pad(self, flat: Tensor, extra: int = 0) -> Tensor:
        """[rows, ...] to [B, T + extra, ...], where each sentence has `extra` more rows than words.

        Padding repeats a sentence's last row. The structures never read it.
        """
        if len(self.lengths) == 1:
            return flat.unsqueeze(0)
        starts = self.offsets + extra * numpy.arange(len(self.lengths))
        index = starts[:, None] + numpy.minimum(
            numpy.arange(self.size + extra), self.lengths[:, None] + extra - 1
        )
        return flat.index_select(0, self.tensor(index.ravel())).unflatten(0, index.shape)


class SequenceScores(NamedTuple):
    """Scores of labels along a sentence. Tags that are independent have None for all but `potentials`."""

    potentials: Tensor  # [B, T, C] for tags, [B, T, W, C] for segments
    transitions: Tensor  # [C, C]; for tags also [B, T - 1, C, C] by position, or second-order [C + 1, C, C]
    start: Tensor  # [C]
    end: Tensor  # [C]

    def at(self, temperature: float) -> "SequenceScores":
        return SequenceScores(*[_divided(each, temperature) for each in self])


class PairScores(NamedTuple):
    """Scores of arcs or brackets, and a function that scores the labels of some of them."""

    potentials: Tensor  # [B, T + 1, T + 1]: dependent and head, or start and end
    labels: Callable[[Ints, Ints, Ints], Tensor]  # logits [n, C] of n chosen cells of `potentials`
    siblings: Tensor | None = None  # [B, T + 1, T + 1, T + 1]

    def at(self, temperature: float) -> "PairScores":
        potentials, siblings = _divided(self.potentials, temperature), _divided(self.siblings, temperature)
        return PairScores(potentials, lambda *cells: _divided(self.labels(*cells), temperature), siblings)


def _divided(scores: Any, temperature: float) -> Any:
    """Divide scores for prediction. On one sentence, NumPy takes a fraction of torch's time."""
    if scores is None:
        return None
    return torch.from_numpy(scores.numpy(force=True) / temperature) if scores.is_cpu else scores / temperature
