"""A weight for each hashed feature."""

import numpy
import torch
from numpy.typing import NDArray
from spacy.strings import get_string_id
from torch import Tensor

from ..shim import SelfUpdating
from .adagrad import adagrad_step
from .columns import Texts

Hashes = NDArray[numpy.uint64]
_ODD = numpy.uint64(0x9E3779B97F4A7C15)


def hashes(texts: Texts) -> Hashes:
    return numpy.array(list(map(get_string_id, texts)), dtype=numpy.uint64)


def mix(seed: int, *values: Hashes) -> Hashes:
    """One hash of several, which broadcast. Saved models depend on it."""
    result = numpy.array([seed + 1], dtype=numpy.uint64)
    for value in values:
        result = (result + value) * _ODD
        result ^= result >> numpy.uint64(29)
    return result


class HashedWeights(SelfUpdating):
    """A table of 2 ** bits weights, which learn by Adagrad. Slot 0 stays zero."""

    weights: Tensor
    squares: Tensor

    def __init__(self, bits: int, rate_scale: float) -> None:
        super().__init__()
        self.bits, self.rate_scale = bits, rate_scale
        self.register_buffer("weights", torch.zeros(2**bits))
        self.register_buffer("squares", torch.zeros(2**bits))
        self._gradients: list[tuple[Tensor, Tensor]] = []

    def slots(self, features: Hashes) -> NDArray[numpy.int64]:
        return ((features * _ODD) >> numpy.uint64(64 - self.bits)).view(numpy.int64)

    def forward(self, slots: Tensor, learns: bool = False) -> Tensor:
        """slots: [features, ...]; returns the sum of each part's weights. learns: even in evaluation mode."""
        summed = self.weights.take(slots).sum(0)
        if self.training or learns:
            summed.requires_grad_().register_hook(lambda gradient: self._note(slots, gradient))
        return summed

    def _note(self, slots: Tensor, gradient: Tensor) -> None:
        # Most parts are all but impossible, and their features would only fill the table with noise.
        matters = gradient.abs() > 1e-3
        self._gradients.append((slots[:, matters].flatten(), gradient[matters].repeat(len(slots))))

    def finish_update(self, learn_rate: float) -> None:
        if not self._gradients:
            return
        slots, values = (torch.cat(column) for column in zip(*self._gradients, strict=True))
        self._gradients.clear()
        touched, places = slots.unique(return_inverse=True)
        gradient = values.new_zeros(len(touched)).index_add_(0, places, values)
        rate = learn_rate * self.rate_scale
        adagrad_step(self.weights[:, None], self.squares, touched, gradient[:, None], rate=rate, epsilon=1.0)
