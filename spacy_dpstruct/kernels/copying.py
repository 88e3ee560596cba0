"""The CPU kernels for tensors on another device."""

from typing import Any

import torch
from torch import Tensor

from . import Kernels, Problem


class Copying:
    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels

    def inside(self, problem: Problem, keep: bool) -> tuple[Tensor, Any]:
        copy = problem.on_host()
        log_partitions, state = self._kernels.inside(copy, keep)
        return _back(log_partitions, problem), (copy, state) if keep else None

    def outside(self, problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
        copy, inner = state
        return tuple(_back(each, problem) for each in self._kernels.outside(copy, inner, weights.cpu()))

    def best(self, problem: Problem) -> Tensor:
        return _back(self._kernels.best(problem.on_host()), problem)

    def score(self, problem: Problem, structure: Tensor) -> Tensor:
        return _back(self._kernels.score(problem.on_host(), structure.cpu()), problem)

    def count(
        self, problem: Problem, structure: Tensor, weights: Tensor, gradients: tuple[Tensor, ...]
    ) -> None:
        counts = tuple(torch.zeros_like(each, device="cpu") for each in gradients)
        self._kernels.count(problem.on_host(), structure.cpu(), weights.cpu(), counts)
        for gradient, each in zip(gradients, counts, strict=True):
            gradient.add_(_back(each, problem))

    def prefixes(self, problem: Problem) -> Tensor:
        return _back(self._kernels.prefixes(problem.on_host()), problem)


def _back(result: Tensor, problem: Problem) -> Tensor:
    device = problem.lengths.device
    if result.dtype == torch.float64 and device.type != "cuda":  # not every device has float64
        result = result.to(problem.scores[0].dtype)
    return result.to(device)
