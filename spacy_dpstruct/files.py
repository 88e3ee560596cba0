"""Writing an output so that a full disk or a kill leaves the old one whole."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path for a draft, a file or a folder, that takes the place of `target` once it is complete."""
    if target.exists() and not (target.is_file() or target.is_dir()):  # such as /dev/stdout
        yield target
        return
    target = target.resolve()  # a link keeps pointing at the output
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
        draft, old = Path(scratch, target.name), Path(scratch, f"{target.name}.old")
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        if not (target.is_dir() and draft.is_dir()):
            draft.replace(target)
            return
        # No rename replaces a folder. A kill between these two leaves both versions whole in `scratch`.
        try:
            target.rename(old)
            draft.rename(target)
        finally:
            if not target.exists():
                old.rename(target)
