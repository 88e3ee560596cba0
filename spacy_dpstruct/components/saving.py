"""The version of what a component saves, and the checks on what it loads."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .pipe import StructuredPipe

FORMAT = 2


@contextlib.contextmanager
def loading(pipe: "StructuredPipe", source: str) -> Iterator[None]:
    """Around spaCy's own loading of the component's `cfg` and weights."""
    try:
        try:
            yield
        finally:  # also when the weights failed to load, because this is then the cause
            if pipe.cfg["format"] not in range(1, FORMAT + 1):
                raise ValueError(f"its format is {pipe.cfg['format']}, so it needs a newer spacy_dpstruct")
        pipe.cfg["format"] = FORMAT
        if pipe.cfg["target"] != pipe.target.name:
            raise ValueError(f"it was trained for the target {pipe.cfg['target']!r}")
        if "temperature" in pipe.cfg:
            pipe.temperature = pipe.cfg["temperature"]  # which checks it
        pipe.was_loaded = True
        pipe.refresh_task()
        if pipe.shim.built and pipe.shim.cfg["outputs"] != pipe.task.outputs:
            raise ValueError("its labels do not match its weights")
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"Cannot load the component {pipe.name!r} from {source}: {error}") from error
