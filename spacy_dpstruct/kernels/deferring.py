"""The CPU kernels, with NumPy standing in for prediction until they are worth compiling."""

from typing import Any

from torch import Tensor

from . import Kernels, Problem
from .compiling import compiled_or_plain


class Deferring:
    """Gradients and the other verbs always come from `compiled`, as training soon repays compiling."""

    log_prob = log_prob_gradient = None  # looked for at every loss, and `__getattr__` is slow to fail

    def __init__(self, name: str, compiled: Kernels, plain: Any) -> None:
        self._name, self._compiled, self._plain = name, compiled, plain
        self._marginals = getattr(compiled, "marginals", self._by_outside)

    def __getattr__(self, verb: str) -> Any:
        setattr(self, verb, found := getattr(self._compiled, verb))  # so that it is looked up only once
        return found

    def inside(self, problem: Problem, keep: bool) -> tuple[Tensor, Any]:
        if keep:
            return self._compiled.inside(problem, True)
        return self._either("inside", self._compiled.inside, problem, False)

    def best(self, problem: Problem) -> Tensor:
        return self._either("best", self._compiled.best, problem)

    def marginals(self, problem: Problem) -> Tensor:
        return self._either("marginals", self._marginals, problem)

    def prefixes(self, problem: Problem) -> Tensor:
        return self._either("prefixes", self._compiled.prefixes, problem)

    def marginals_and_prefixes(self, problem: Problem) -> tuple[Tensor, Tensor]:
        return compiled_or_plain(
            f"{self._name}.marginals",
            lambda: self._compiled.marginals_and_prefixes(problem),  # type: ignore[attr-defined]
            lambda: (self._plain.marginals(problem), self._plain.prefixes(problem)),
            lambda: 2 * self._plain.seconds(problem),
        )

    def _by_outside(self, problem: Problem) -> Tensor:
        state = self._compiled.inside(problem, True)[1]
        return self._compiled.outside(problem, state, problem.scores[0].new_ones(problem.lengths.shape))[0]

    def _either(self, verb: str, compiled: Any, problem: Problem, *arguments: Any) -> Any:
        return compiled_or_plain(
            f"{self._name}.{verb}",
            lambda: compiled(problem, *arguments),
            lambda: getattr(self._plain, verb)(problem, *arguments),
            lambda: self._plain.seconds(problem),
        )
