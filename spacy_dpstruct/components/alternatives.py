"""The best analyses of several independent sentences together."""

import heapq
from typing import Any, TypeVar

T = TypeVar("T")


def best_combinations(options: list[list[tuple[float, T]]], k: int) -> list[tuple[float, list[T]]]:
    """The k best ways to pick one option from each list, by summed score. Each list is sorted, best first."""
    best: list[tuple[float, Any]] = [(0.0, None)]
    for choices in options:
        # The pair of ranks (i, j) is beaten by (i + 1) * (j + 1) - 1 others.
        pairs = (
            (total + score, (choice, earlier))
            for rank, (total, earlier) in enumerate(best, 1)
            for score, choice in choices[: k // rank]
        )
        best = heapq.nlargest(k, pairs, key=lambda pair: pair[0])
    return [(total, _unlink(picks)) for total, picks in best]


def _unlink(picks: Any) -> list[Any]:
    flat = []
    while picks is not None:
        choice, picks = picks
        flat.append(choice)
    return flat
