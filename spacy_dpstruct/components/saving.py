"""The version of what a component saves, and the checks on what it loads."""

import contextlib
from collections.abc import Iterator
from typing import Any

FORMAT = 2


def check_cfg(cfg: dict[str, Any], target: str) -> None:
    """Refuse a saved `cfg` that is damaged, comes from a later release, or is for another target."""
    if type(version := cfg["format"]) is not int or version < 1:
        raise ValueError(f"the file is damaged: its format is {version!r}, which is no version number")
    if version > FORMAT:
        raise ValueError(f"its format is {version}, so it needs a newer spacy_dpstruct")
    if cfg["target"] != target:
        raise ValueError(f"it was trained for the target {cfg['target']!r}")


@contextlib.contextmanager
def loading(component: str, source: object) -> Iterator[None]:
    """Name the component and its file in any error that damaged data causes inside this block."""
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        cause = str(error) or "the file is damaged"
        raise ValueError(f"Cannot load the component {component!r} from {source}: {cause}") from error
