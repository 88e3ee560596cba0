"""The boundary between the structures and the compiled code.

A back end has the verbs of `Kernels` for each structure in the table below. Where it has a shorter way, it
adds `marginals(problem)`; for chains, `marginals_and_prefixes(problem)`; or `log_prob(problem, structure)`,
which gives values in the scores' type and a state, with
`log_prob_gradient(problem, structure, state, weights)`, whose weights may have any stride.
`plain` has only the verbs that prediction needs, and stands in for `cpu` until that is compiled.
Tensors go in and tensors come out, on the device of the scores.

| Name         | `Problem.scores`                                                       | One structure  |
|--------------|------------------------------------------------------------------------|----------------|
| `chain`      | `[B, T, C]`, transitions `[C, C]` or `[B, T-1, C, C]`, start, end `[C]` | `[B, T]`       |
| `semimarkov` | `[B, T, W, C]`, transitions `[C, C]`, start, end `[C]`                  | `[B, T, 3]`    |
| `eisner`     | `[B, T+1, T+1]`                                                         | `[B, T]`       |
| `siblings`   | `[B, T+1, T+1]`, `[B, T+1, T+1, T+1]`                                   | `[B, T]`       |
| `spanning`   | `[B, T+1, T+1]`                                                         | `[B, T]`       |
| `cky`        | `[B, T+1, T+1, C]`                                                      | `[B, 2T-1, 3]` |
| `rules`      | `[B, T+1, T+1, S]`, `[B, T+1, 3, R]`; only for the CPU                   | `[B, 2T-1, 3]` |

Every back end keeps these rules:

- Padding, and cells that name no part (a word as its own head, a span that ends before it starts), may hold
  anything. They change no result and their gradient is zero.
- An empty sentence has one structure, which scores zero. B and T may be zero.
- Without a legal structure, the log-partition is -inf, the gradient zero and the best structure all -1.
- NaN or +inf in a part makes that sentence's log-partition and gradient NaN, and its best structure all -1.
- A sentence of weight zero adds exactly zero to every gradient, NaN or not.
"""

from typing import Any, NamedTuple, Protocol

from torch import Tensor


class _Fields(NamedTuple):
    scores: tuple[Tensor, ...]  # contiguous, on one device, all float32 or all float64; no graph is recorded
    lengths: Tensor  # [B] int64 within 0..T, on the same device
    single_root: bool = True  # eisner, siblings and spanning
    null_label: int = -1  # cky: the label that no left child wider than a word may have; -1 for none
    rules: Any = None  # rules: NumPy int64 [R, 3], the parent and children of each, sorted by parent


class Problem(_Fields):
    """A batch whose shapes have been checked. Kernels never write to it."""

    _arrays: Any = None

    def arrays(self) -> tuple[list[Any], Any]:
        """NumPy views of a CPU batch's scores and lengths, made once, as each takes microseconds."""
        if self._arrays is None:
            self._arrays = [each.numpy() for each in self.scores], self.lengths.numpy()
        return self._arrays

    def on_host(self) -> "Problem":
        """The same batch on the CPU."""
        return self._replace(scores=tuple(each.cpu() for each in self.scores), lengths=self.lengths.cpu())


class Kernels(Protocol):
    def inside(self, problem: Problem, keep: bool) -> tuple[Tensor, Any]:
        """The log-partitions `[B]`, in the scores' type or float64, and, if `keep`, what `outside` needs."""

    def outside(self, problem: Problem, state: Any, weights: Tensor) -> tuple[Tensor, ...]:
        """The gradient of `(weights * log_partition).sum()`: a new contiguous tensor for each of the scores.

        `weights` is contiguous and has the scores' type. One `state` may serve several calls.
        """

    def best(self, problem: Problem) -> Tensor:
        """The highest-scoring structures, int64, padded with -1."""

    def score(self, problem: Problem, structure: Tensor) -> Tensor:
        """The scores `[B]` of contiguous int64 structures, in their type or float64; -inf if illegal."""

    def count(
        self, problem: Problem, structure: Tensor, weights: Tensor, gradients: tuple[Tensor, ...]
    ) -> None:
        """Add each sentence's weight to `gradients` at its parts. Illegal structures have weight zero."""

    def prefixes(self, problem: Problem) -> Tensor:
        """Chains only: forward log-scores `[B, T, C]`, each position shifted by any constant.

        They include `start` and the position's own emission, but not `end`. Padding may hold anything.
        """
