"""An embedding table that gains a row for each feature it meets in training."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..rows import beside
from ..shim import SelfUpdating
from ..storage import QUANTA, from_json_tensor, to_json_tensor
from .adagrad import adagrad_step


class FeatureTable(SelfUpdating):
    """A vector for each feature string.

    Row 0 is zero and stands for every feature without a row; new rows start at zero too.
    So an unseen feature adds nothing, where a hashed table would give it another feature's vector.
    The rows learn by Adagrad with one accumulator a row, which touches only the features of the batch.
    """

    squares: Tensor  # [capacity]

    def __init__(self, width: int, max_rows: int, rate_scale: float) -> None:
        super().__init__()
        self.max_rows, self.rate_scale = max_rows, rate_scale
        self.rows: dict[str, int] = {"": 0}
        self._stored, self.squares = torch.zeros(1, width), torch.zeros(1)
        self._quanta: Tensor | None = None  # on the host, from loading a rounded table until it learns again
        self._counts = numpy.zeros(0)
        self._gradients: list[tuple[Tensor, Tensor | None, Tensor]] = []

    @property
    def vectors(self) -> Tensor:
        """[capacity, width]. A rounded table stays in bytes, a quarter of the memory, until this is read."""
        self._stored = self._in_floats()
        return self._stored

    @vectors.setter
    def vectors(self, vectors: Tensor) -> None:
        self._stored = vectors

    def _in_floats(self) -> Tensor:
        stored, quanta = self._stored, self._quanta
        return stored if stored.is_floating_point() or quanta is None else stored * quanta[:, None]

    def take(self, rows: NDArray[numpy.int64]) -> NDArray[numpy.float32]:
        """Return the vectors of some rows of a table that is on the host."""
        taken = self._stored.numpy().take(rows, 0)
        if self._quanta is None or taken.dtype != numpy.int8:
            return taken
        return taken * self._quanta.numpy().take(rows)[..., None]

    def look_up(self, features: Iterable[str], *, grow: bool) -> NDArray[numpy.int64]:
        rows = self.rows
        if not grow:
            return numpy.fromiter(map(rows.get, features, itertools.repeat(0)), numpy.int64)
        self._stored, self._quanta = self.vectors, None
        found = [
            rows.setdefault(f, len(rows)) if len(rows) < self.max_rows else rows.get(f, 0) for f in features
        ]
        if len(rows) > len(self.vectors):
            extra = min(2 * len(rows), self.max_rows) - len(self.vectors)
            self.vectors = nn.functional.pad(self.vectors, (0, 0, 0, extra))
            self.squares = nn.functional.pad(self.squares, (0, extra))
        return numpy.array(found, dtype=numpy.int64)

    def hide(self, rows: NDArray[numpy.int64], rare: float, any_feature: float) -> NDArray[numpy.int64]:
        """Hidden features look like unseen ones, so the model learns how far to trust itself on new words.

        A word's rare features go together, as they would be unseen together; any feature may also go alone.
        rare: the corpus count at which a feature is hidden half the time.
        """
        chances = torch.rand(len(rows), rows.shape[1] + 1).numpy()
        keep = chances[:, :1] >= rare / (rare + self._count(rows))
        return rows * (keep & (chances[:, 1:] >= any_feature))

    def _count(self, rows: NDArray[numpy.int64]) -> NDArray[numpy.float64]:
        """Count these uses, and estimate how often each row's feature occurs in the whole corpus."""
        if len(self._counts) < len(self.vectors):
            self._counts = numpy.pad(self._counts, (0, len(self.vectors) - len(self._counts)))
        numpy.add.at(self._counts, rows, 1.0)
        # In real text, over a quarter of the features occur once. Their count is the epochs so far.
        sample = self._counts[: len(self.rows) : len(self.rows) // 500 + 1]
        seen = numpy.sort(sample[sample > 0])
        return self._counts[rows] / (seen[len(seen) // 4] if len(seen) else 1.0)

    def forward(self, found: NDArray[numpy.int64], given: NDArray[Any] | None = None) -> Tensor:
        """found: rows [tokens, features]; given: their values, if not 1. Returns each token's sum."""
        if len(found) < 64 and given is None and self.squares.is_cpu and not self.training:
            # NumPy is done in less than torch's fixed cost.
            return torch.from_numpy(self.take(found.T).sum(0))
        rows = beside(self.vectors, found)
        values = None if given is None else torch.from_numpy(given).to(self.vectors, non_blocking=True)
        summed = nn.functional.embedding_bag(rows, self.vectors, mode="sum", per_sample_weights=values)
        if self.training and self.rate_scale:
            summed.requires_grad_().register_hook(
                lambda gradient: self._gradients.append((rows, values, gradient))
            )
        return summed

    def finish_update(self, learn_rate: float) -> None:
        if not self._gradients:
            return
        uses, self._gradients = self._gradients, []
        touched, slots = torch.cat([rows.flatten() for rows, _, _ in uses]).unique(return_inverse=True)
        gradient = self.vectors.new_zeros(len(touched), self.vectors.shape[1])
        for own, (rows, values, by_token) in zip(
            slots.split([use[0].numel() for use in uses]), uses, strict=True
        ):
            for number, column in enumerate(own.view(rows.shape).T):
                gradient.index_add_(
                    0, column, by_token if values is None else by_token * values[:, number, None]
                )
        rate = learn_rate * self.rate_scale
        adagrad_step(self.vectors, self.squares, touched, gradient, rate=rate, epsilon=1e-10)

    # The table's size changes, so it is no buffer, and moves and saves itself.

    def _apply(self, fn: Any, recurse: bool = True) -> "FeatureTable":
        if (squares := fn(self.squares)) is not self.squares:
            self.vectors, self.squares = fn(self.vectors), squares
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination[prefix + "features"] = to_json_tensor(list(self.rows))
        destination[prefix + "vectors"] = self._in_floats()[: len(self.rows)]
        destination[prefix + "squares"] = self.squares[: len(self.rows)]
        if self._quanta is not None:
            destination[prefix + QUANTA] = self._quanta

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any, **kwargs: Any) -> None:
        names = from_json_tensor(state_dict[prefix + "features"])
        vectors = state_dict[prefix + "vectors"]
        if vectors.shape != (len(names), self._stored.shape[1]):
            raise ValueError(f"an embedding table has the shape {tuple(vectors.shape)}")
        self.rows = dict(zip(names, itertools.count()))
        self.vectors, self.squares = vectors, state_dict[prefix + "squares"]
        self._quanta = state_dict.get(prefix + QUANTA)
