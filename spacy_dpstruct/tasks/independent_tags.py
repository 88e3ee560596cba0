"""A chain without transitions."""

import functools
import math

import torch
from torch import Tensor

from ..structures import LinearChain


@functools.lru_cache(maxsize=16)
@torch.inference_mode(False)
def _no_transitions(tags: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.zeros(tags, tags, device=device), torch.zeros(tags, device=device)


class IndependentTags(LinearChain):
    """A softmax over emissions [B, T, C] for each word, in time linear in C where a chain's is quadratic."""

    _is_padded = True  # unless the constructor finds otherwise

    def __init__(self, emissions: Tensor, lengths: Tensor) -> None:
        # A task's scores and lengths fit each other. Checking them takes longer than a sentence's softmax.
        batch, words, tags = emissions.shape
        transitions, edge = _no_transitions(tags, emissions.device)
        self._scores = emissions.float().contiguous(), transitions, edge, edge
        self._lengths = lengths if emissions.is_cpu else lengths.to(emissions.device, non_blocking=True)
        self._shape, self._options, self._detached = (batch, words), {}, None
        self._is_padded = min(lengths.tolist(), default=0) < words

    def _is_word(self) -> Tensor:
        return torch.arange(self._scores[0].shape[1], device=self._lengths.device) < self._lengths[:, None]

    def log_partition(self) -> Tensor:
        return (
            self._scores[0].where(self._is_word()[..., None], 0).logsumexp(2).where(self._is_word(), 0).sum(1)
        )

    def marginals(self, *, differentiable: bool = True) -> Tensor:
        emissions = self._scores[0] if differentiable else self._scores[0].detach()
        return emissions.softmax(2) * self._is_word()[..., None] if self._is_padded else emissions.softmax(2)

    def argmax(self) -> Tensor:
        if self._scores[0].is_cpu and not self._is_padded:  # as on one sentence, where NumPy is quicker
            emissions = self._scores[0].numpy(force=True)
            if math.isfinite(emissions.max(2).sum()):
                return torch.from_numpy(emissions.argmax(2))
        best, tags = self._scores[0].detach().max(2)
        is_word = self._is_word()
        return tags.where(is_word & (best.isfinite() | ~is_word).all(1, keepdim=True), -1)
