"""Spread a batch over as many threads as torch is set to use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from .jit import Array
from .memory import CACHE_LINE

# The work, in processor cycles, that repays waking a thread.
WORTH_A_THREAD = 500_000


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="dpstruct")


if hasattr(os, "register_at_fork"):
    # A child inherits the pool but none of its threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _shares(lengths: Array, unit: float, power: int) -> list[tuple[int, int]]:
    """Runs of sentences that cost about the same."""
    # A bound in plain Python comes first, as the exact sum in NumPy takes longer than a short sentence does.
    if len(lengths) < 2 or len(lengths) * unit * max(lengths.tolist()) ** power < 2 * WORTH_A_THREAD:
        return [(0, len(lengths))]
    costs = lengths.astype(np.float64) ** power
    threads = min(torch.get_num_threads(), len(lengths), int(costs.sum() * unit / WORTH_A_THREAD))
    if threads <= 1:
        return [(0, len(lengths))]
    done = costs.cumsum()
    cuts = np.searchsorted(done - costs / 2, done[-1] * np.arange(1, threads) / threads)
    return list(pairwise(sorted({0, *cuts.tolist(), len(lengths)})))


def spread(
    kernel: Callable[..., Any],
    lengths: Array,
    cost: tuple[float, int],
    room: tuple[int, Any],
    *arguments: Any,
) -> list[Array]:
    """Call `kernel(first, last, lengths, scratch, *arguments)` on runs of sentences that cover the batch.

    cost: a sentence takes about `cost[0] * length ** cost[1]` cycles.
    room: the size and type of each run's zeroed scratch, to which enough is added to align it.
    Returns the scratch arrays, in which a kernel may leave totals.
    """
    if torch.get_num_threads() == 1 or len(shares := _shares(lengths, *cost)) == 1:
        own = np.zeros(room[0] + CACHE_LINE, room[1])
        kernel(0, len(lengths), lengths, own, *arguments)
        return [own]
    scratch = [np.zeros(room[0] + CACHE_LINE, room[1]) for _ in shares]
    calls = [(*share, lengths, own, *arguments) for share, own in zip(shares, scratch, strict=True)]
    others = [_pool().submit(copy_context().run, kernel, *call) for call in calls[1:]]
    try:
        kernel(*calls[0])
    finally:
        wait(others)
    for other in others:
        other.result()
    return scratch
