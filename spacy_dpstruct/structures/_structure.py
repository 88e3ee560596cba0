"""The operations of every structure, derived once from the kernels' verbs."""

import copy
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from .. import kernels
from ..kernels import Kernels, Problem
from ._checks import Lengths, checked_lengths, describe, integers
from ._gradients import Evaluate, evaluate


class Structure:
    """A batch of distributions. A structure's probability is proportional to the exp of its score."""

    _name: ClassVar[str]  # of the kernels' module

    def __init__(
        self, scores: tuple[Tensor, ...], lengths: Lengths, words: int, shape: tuple[int, ...], **options: Any
    ) -> None:
        dtype = torch.float64 if torch.float64 in [each.dtype for each in scores] else torch.float32
        self._scores = tuple(
            [(each if each.dtype == dtype else each.to(dtype)).contiguous() for each in scores]
        )
        self._lengths = checked_lengths(lengths, shape[0], words, scores[0].device)
        self._shape = shape  # of a batch of structures
        self._options = options

    def log_partition(self) -> Tensor:
        """The log of the summed exp-scores of all structures, `[B]`. Differentiable."""
        return self._evaluate(None, normalise=False)

    def marginals(self) -> Tensor:
        """Each part's probability, in the shape of the first argument. Not differentiable."""
        return self._expectations(self._problem())[1][0]

    def argmax(self) -> Tensor:
        """The best structure of each sentence, padded with -1; all -1 where there is none."""
        return self._kernels().best(self._problem())

    def score(self, structure: Tensor) -> Tensor:
        """The summed scores of one structure a sentence, `[B]`; -inf if it is illegal. Differentiable."""
        return self._evaluate(self._checked(structure), normalise=False)

    def log_prob(self, structure: Tensor) -> Tensor:
        """`score(structure) - log_partition()`, `[B]`; -inf if it is illegal. Differentiable."""
        return self._evaluate(self._checked(structure), normalise=True)

    def restrict(self, allowed: Tensor) -> Self:
        """The distribution over the structures that use only allowed parts.

        allowed: boolean, in the shape of the first argument or one that broadcasts to it.
        """
        first = self._scores[0]
        if not isinstance(allowed, Tensor) or allowed.dtype != torch.bool:
            raise TypeError(f"allowed must be a boolean tensor, not {describe(allowed)}")
        sizes = zip(allowed.shape, first.shape, strict=False)
        if allowed.dim() != first.dim() or any(given not in (1, wanted) for given, wanted in sizes):
            raise ValueError(f"allowed must have shape {list(first.shape)}, not {list(allowed.shape)}")
        allowed = allowed.to(first.device, non_blocking=allowed.is_cpu)
        restricted = copy.copy(self)
        restricted._scores = (first.where(allowed, -torch.inf).contiguous(), *self._scores[1:])
        return restricted

    def _kernels(self) -> Kernels:
        return kernels.backend(self._name, self._lengths.device)

    def _problem(self) -> Problem:
        scores = [each.detach() if each.requires_grad else each for each in self._scores]
        return Problem(tuple(scores), self._lengths, **self._options)

    def _checked(self, structure: Tensor) -> Tensor:
        structure = integers("A structure", structure)
        shape = structure.shape
        # Rows of start, end and label may come with any amount of padding.
        if shape != self._shape and not (
            len(self._shape) == len(shape) == 3 and shape[::2] == self._shape[::2]
        ):
            raise ValueError(f"A batch of structures must have shape {list(self._shape)}, not {list(shape)}")
        return structure.to(self._lengths.device, non_blocking=structure.is_cpu).contiguous()

    def _evaluate(self, structure: Tensor | None, normalise: bool) -> Tensor:
        call = self._kernels(), self._problem(), structure, normalise
        if torch.is_grad_enabled() and any([each.requires_grad for each in self._scores]):
            return Evaluate.apply(call, *self._scores)
        return evaluate(*call, keep=False)[0]

    def _expectations(self, problem: Problem) -> tuple[Tensor, tuple[Tensor, ...]]:
        verbs = self._kernels()
        log_partition, state = verbs.inside(problem, True)
        return log_partition, verbs.outside(problem, state, problem.scores[0].new_ones(len(log_partition)))
