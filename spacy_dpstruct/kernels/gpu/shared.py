"""Gradients of the scores that all sentences share: transitions, start and end."""

import contextlib
from collections.abc import Iterator

from torch import Tensor

from .. import Problem


def stride(problem: Problem) -> int:
    """The distance between the transitions of neighbouring positions: zero if they are shared."""
    transitions = problem.scores[1]
    return 0 if transitions.dim() == 2 else transitions.shape[2] ** 2


@contextlib.contextmanager
def one_a_sentence(gradients: tuple[Tensor, ...]) -> Iterator[tuple[list[Tensor], int]]:
    """Swap each shared gradient for a zeroed table a sentence, and add those to it afterwards.

    Yields the first sentence's tables and the distance to the next one's. Were programs to add to one table
    atomically, their order, and so the rounding, would change from run to run.
    """
    sizes = [each.numel() if each.dim() < 3 else 0 for each in gradients]
    rows = gradients[0].new_zeros(len(gradients[0]), sum(sizes))
    flat = rows.view(-1)
    yield [flat[sum(sizes[:at]) :] if sizes[at] else each for at, each in enumerate(gradients)], sum(sizes)
    for gradient, total in zip(gradients, rows.sum(0).split(sizes), strict=True):
        if len(total):
            gradient.view(-1).add_(total)
