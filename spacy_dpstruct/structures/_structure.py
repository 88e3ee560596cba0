"""The operations of every structure, derived once from the kernels' verbs."""

import copy
from types import ModuleType
from typing import Any, Self

import torch
from torch import Tensor

from .. import kernels
from ..kernels import Kernels, Problem
from ._checks import Lengths, checked_lengths, describe, integers, positive
from ._gradients import Evaluate, evaluate


class Structure:
    """A batch of distributions. A structure's probability is proportional to the exp of its score."""

    _name: str  # of the kernels' module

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
        self._detached: Problem | None = None

    def log_partition(self) -> Tensor:
        """The log of the summed exp-scores of all structures, `[B]`. Differentiable."""
        return self._evaluate(None, normalise=False)

    def marginals(self) -> Tensor:
        """Each part's probability, in the shape of the first argument. Not differentiable."""
        if shortcut := getattr(self._kernels(), "marginals", None):
            return shortcut(self._problem())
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

    def kbest(self, k: int) -> tuple[Tensor, Tensor]:
        """The k best distinct structures `[k, B, ...]` and their scores `[k, B]`, best first.

        Where fewer exist, the rest are all -1 and score -inf. The scores are not differentiable.
        """
        structures, scores = self._search().kbest(self._name, self._on_host(), self._shape, positive("k", k))
        return structures.to(self._lengths.device), scores.to(self._scores[0].dtype).to(self._lengths.device)

    def sample(self, n: int, generator: torch.Generator | None = None) -> Tensor:
        """n independent draws for each sentence, `[n, B, ...]`; all -1 where no structure is legal."""
        structures = self._search().sample(
            self._name, self._on_host(), self._shape, positive("n", n), generator
        )
        return structures.to(self._lengths.device)

    def entropy(self) -> Tensor:
        """The entropy in nats, `[B]`; zero where no structure is legal. Not differentiable."""
        problem = self._problem()
        # The log-partition less the expected score: a small difference of large numbers, so in float64.
        problem = problem._replace(scores=tuple(each.double() for each in problem.scores))
        if all(each.dim() > 2 for each in problem.scores):
            log_partition, expected = self._expected_score(problem)
        else:
            # The gradient of a score that sentences share is a sum over them, so each goes alone.
            results = [self._expected_score(_sentence(problem, at)) for at in range(max(self._shape[0], 1))]
            log_partition, expected = (torch.cat(each) for each in zip(*results, strict=True))
        entropy = (log_partition - expected).clamp(min=0).masked_fill(log_partition.isneginf(), 0)
        return entropy.to(self._scores[0].dtype)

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
        return self._rescored(first.where(allowed, -torch.inf), *self._scores[1:])

    def _rescored(self, *scores: Tensor) -> Self:
        """The same sentences and options, with other scores of the same shapes."""
        twin = copy.copy(self)
        twin._scores, twin._detached = tuple(each.contiguous() for each in scores), None
        return twin

    def _kernels(self) -> Kernels:
        return kernels.backend(self._name, self._lengths.device)

    def _search(self) -> ModuleType:
        """The module whose `kbest` and `sample` serve this structure."""
        from ..kernels.cpu import alternatives

        return alternatives

    def _problem(self) -> Problem:
        if self._detached is None:
            scores = [each.detach() if each.requires_grad else each for each in self._scores]
            self._detached = Problem(tuple(scores), self._lengths, **self._options)
        return self._detached

    def _on_host(self) -> Problem:
        return Problem(
            tuple(each.detach().cpu() for each in self._scores), self._lengths.cpu(), **self._options
        )

    def _checked(self, structure: Tensor) -> Tensor:
        structure = integers("A structure", structure)
        shape = structure.shape
        # Rows of start, end and label may come with any amount of padding.
        if shape != self._shape and not (
            len(self._shape) == len(shape) == 3 and shape[::2] == self._shape[::2]
        ):
            raise ValueError(f"A batch of structures must have shape {list(self._shape)}, not {list(shape)}")
        if structure.device != self._lengths.device:
            structure = structure.to(self._lengths.device, non_blocking=structure.is_cpu)
        return structure.contiguous()

    def _evaluate(self, structure: Tensor | None, normalise: bool) -> Tensor:
        if torch.is_grad_enabled() and any([each.requires_grad for each in self._scores]):
            # Gradients are off inside the node, which is as good as detaching.
            problem = Problem(self._scores, self._lengths, **self._options)
            return Evaluate.apply((self._kernels(), problem, structure, normalise), *self._scores)
        return evaluate(self._kernels(), self._problem(), structure, normalise, keep=False)[0]

    def _expectations(self, problem: Problem) -> tuple[Tensor, tuple[Tensor, ...]]:
        verbs = self._kernels()
        log_partition, state = verbs.inside(problem, True)
        return log_partition, verbs.outside(problem, state, problem.scores[0].new_ones(len(log_partition)))

    def _expected_score(self, problem: Problem) -> tuple[Tensor, Tensor]:
        log_partition, counts = self._expectations(problem)
        terms = [
            (count * score).where(count != 0, 0) for count, score in zip(counts, problem.scores, strict=True)
        ]
        return log_partition, sum(term.flatten(1).sum(1) if term.dim() > 2 else term.sum() for term in terms)  # type: ignore[return-value]


def _sentence(problem: Problem, at: int) -> Problem:
    # Scores with fewer than three dimensions are shared.
    scores = tuple(each[at : at + 1] if each.dim() > 2 else each for each in problem.scores)
    return problem._replace(scores=scores, lengths=problem.lengths[at : at + 1])
