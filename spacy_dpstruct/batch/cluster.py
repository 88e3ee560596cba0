"""Shards spread over Ray workers."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language

from .._compat import staying_local
from .shards import annotate_shard, count_attempt


@contextlib.contextmanager
def _connected(address: str | None, cpus: int | None) -> Iterator[Any]:
    with contextlib.nullcontext() if address else staying_local():
        import ray

        own: dict[str, Any] = {} if address else {"num_cpus": cpus, "include_dashboard": False}
        ray.init(address or "local", logging_level=logging.ERROR, **own)
    try:
        yield ray
    finally:
        ray.shutdown()


class _Worker:
    def __init__(self, model: str, output: Path, code: Path | None) -> None:
        self.model, self.output, self.code = model, output, code
        self.nlp: Language | None = None

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        """Mistakes of the user's come back as text, as Ray would bury them in its own tracebacks."""
        try:
            count_attempt(self.output, row["item"])  # first, as loading may be what kills the worker
            if self.nlp is None:
                if self.code is not None:
                    spacy.util.import_file("python_code", self.code)
                self.nlp = spacy.load(self.model)
            return {"words": annotate_shard(self.nlp, self.output, row["item"]), "error": ""}
        except (ValueError, OSError) as error:
            return {"words": 0, "error": f"A worker could not annotate the shard {row['item']}: {error}"}


def annotate_shards(
    model: str, output: Path, names: list[str], *, address: str | None, workers: int | None, code: Path | None
) -> Iterator[int]:
    """Annotate staged shards, giving each one's number of words as it ends."""
    model = model if spacy.util.is_package(model) else str(Path(model).absolute())
    with _connected(address, workers) as ray:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        size = min(workers or max(int(ray.cluster_resources().get("CPU", 0)), 1), len(names))
        results = ray.data.from_items(names, override_num_blocks=len(names)).map(
            _Worker,
            fn_constructor_args=(model, output.absolute(), code and code.absolute()),
            compute=ray.data.ActorPoolStrategy(size=size, max_tasks_in_flight_per_actor=1),
            num_cpus=1,
        )
        for row in results.iter_rows():
            if row["error"]:
                raise ValueError(row["error"])
            yield row["words"]
