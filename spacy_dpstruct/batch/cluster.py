"""Shards spread over a Ray cluster."""

import contextlib
import logging
from collections.abc import Generator, Iterator
from typing import Any

from .._compat import staying_local
from .worker import Job, Worker


@contextlib.contextmanager
def _connected(address: str, cpus: int | None) -> Iterator[Any]:
    private = address == "local"  # Ray's name for a new cluster on this machine
    with staying_local() if private else contextlib.nullcontext():
        import ray

        own: dict[str, Any] = {"num_cpus": cpus, "include_dashboard": False} if private else {}
        ray.init(address, logging_level=logging.ERROR, **own)
    try:
        yield ray
    finally:
        ray.shutdown()


def annotate_shards(
    job: Job, names: list[str], workers: int | None, address: str
) -> Generator[dict[str, Any], None, None]:
    """Annotate staged shards, giving each one's result as it ends."""
    with _connected(address, workers) as ray:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        size = min(workers or max(int(ray.cluster_resources().get("CPU", 0)), 1), len(names))
        results = ray.data.from_items(names, override_num_blocks=len(names)).map(
            Worker,
            fn_constructor_args=(job,),
            compute=ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=1),
            num_cpus=1,
        )
        yield from results.iter_rows()
