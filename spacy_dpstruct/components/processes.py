"""What `nlp.pipe(n_process=2)` needs from a program that has one of our components."""

import functools
import os
from typing import Any

import catalogue
import srsly
import torch


@functools.cache
def prepare_for_workers() -> None:
    # A forked worker would wait for ever for the OpenMP threads that only its parent has.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
    for registry in (srsly.msgpack_encoders, srsly.msgpack_decoders):
        _remember_hooks(registry)


def _remember_hooks(registry: Any) -> None:
    """srsly looks for its hooks among all entry points and registered functions, for every message.

    A Doc with confidences is packed and unpacked three times, so the search would cost a worker its gain.
    """
    search = registry.get_all
    seen, hooks = catalogue.REGISTRY.copy(), search()

    def get_all() -> dict[str, Any]:
        nonlocal seen, hooks
        if seen != catalogue.REGISTRY:
            hooks, seen = search(), catalogue.REGISTRY.copy()
        return hooks.copy()

    registry.get_all = get_all
