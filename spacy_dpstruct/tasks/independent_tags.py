"""A chain without transitions."""

import functools

import torch
from torch import Tensor

from ..structures import LinearChain


@functools.lru_cache(maxsize=16)
@torch.inference_mode(False)
def _no_transitions(tags: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.zeros(tags, tags, device=device), torch.zeros(tags, device=device)


class IndependentTags(LinearChain):
    """A softmax over emissions [B, T, C] for each word, in time linear in C where a chain's is quadratic."""

    def __init__(self, emissions: Tensor, lengths: Tensor) -> None:
        transitions, edge = _no_transitions(emissions.shape[2], emissions.device)
        super().__init__(emissions, transitions, lengths, start=edge, end=edge)

    def _is_word(self) -> Tensor:
        return torch.arange(self._scores[0].shape[1], device=self._lengths.device) < self._lengths[:, None]

    def log_partition(self) -> Tensor:
        return (
            self._scores[0].where(self._is_word()[..., None], 0).logsumexp(2).where(self._is_word(), 0).sum(1)
        )

    def marginals(self, *, differentiable: bool = True) -> Tensor:
        emissions = self._scores[0] if differentiable else self._scores[0].detach()
        return emissions.softmax(2) * self._is_word()[..., None]

    def argmax(self) -> Tensor:
        best, tags = self._scores[0].detach().max(2)
        is_word = self._is_word()
        return tags.where(is_word & (best.isfinite() | ~is_word).all(1, keepdim=True), -1)
