"""The CPU kernels for tensors on another device."""

from typing import Any

import torch
from torch import Tensor

from . import Kernels, Problem


class Copying:
    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels

    def inside(self, problem: Problem, keep: bool) -> tuple[Tensor, Any]:
        copy = _on_host(problem)
        log_partitions, state = self._kernels.inside(copy, keep)
        return _back(log_partitions, problem), (copy, state) if keep else None

    def outside(self, problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
        copy, inner = state
        return tuple(_back(each, problem) for each in self._kernels.outside(copy, inner, weights.cpu()))

    def best(self, problem: Problem) -> Tensor:
        return _back(self._kernels.best(_on_host(problem)), problem)

    def score(self, problem: Problem, structure: Tensor) -> Tensor:
        return _back(self._kernels.score(_on_host(problem), structure.cpu()), problem)

    def count(
        self, problem: Problem, structure: Tensor, weights: Tensor, gradients: tuple[Tensor, ...]
    ) -> None:
        counts = tuple(torch.zeros_like(each, device="cpu") for each in gradients)
        self._kernels.count(_on_host(problem), structure.cpu(), weights.cpu(), counts)
        for gradient, each in zip(gradients, counts, strict=True):
            gradient.add_(_back(each, problem))

    def prefixes(self, problem: Problem) -> Tensor:
        return _back(self._kernels.prefixes(_on_host(problem)), problem)


def _on_host(problem: Problem) -> Problem:
    return problem._replace(
        scores=tuple(each.cpu() for each in problem.scores), lengths=problem.lengths.cpu()
    )


def _back(result: Tensor, problem: Problem) -> Tensor:
    device = problem.lengths.device
    if result.dtype == torch.float64 and device.type != "cuda":  # not every device has float64
        result = result.to(problem.scores[0].dtype)
    return result.to(device)
