"""The rule for every command's output.

An output replaces no input, deletes no file that the command would not have written, and takes the place of
an earlier output only when it is complete. Call `check_output` before the work, and write under `replacing`.
"""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse an output that is an input, or is a folder that holds one.

    A folder among the inputs stands for all that it holds now, so a new file may be written into it.
    """
    if output is None or not (output.is_file() or output.is_dir()):
        return
    for source in inputs:
        if source is None or not source.exists():
            continue
        if output.samefile(source):
            problem = "is the input"
        elif _lies_in(output, source):
            problem = "is a part of the input"
        elif _lies_in(source, output):
            problem = "holds the input"
        else:
            continue
        raise ValueError(f"The output {output} {problem} {source}. Name another output.")


def _lies_in(path: Path, folder: Path) -> bool:
    """Whether the path, or what it links to, is somewhere below the folder."""
    parents = {*path.resolve().parents, *(path.parent.resolve() / path.name).parents}
    return path.name != ".." and any(parent.samefile(folder) for parent in parents)


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path for a draft, a file or a folder, and move the draft to `target` once it is complete.

    In a folder that exists, the draft's files replace those of the same name, and all others stay.
    """
    if target.exists() and not (target.is_file() or target.is_dir()):  # such as /dev/stdout
        with _naming(target):
            yield target
        return
    real = target.resolve()  # a link keeps pointing at the output
    real.parent.mkdir(parents=True, exist_ok=True)
    # A folder may be a mount point, and no rename crosses one.
    near = real if real.is_dir() else real.parent
    with _naming(target), tempfile.TemporaryDirectory(dir=near, prefix=".draft.") as scratch:
        yield (draft := Path(scratch, real.name))
        for new, old in list(_moves(draft, real)):  # listed first, so that a conflict moves nothing
            if old.exists():
                shutil.copymode(old, new)
            new.replace(old)


def _moves(draft: Path, target: Path) -> Iterator[tuple[Path, Path]]:
    if target.exists() and target.is_dir() != draft.is_dir():
        raise ValueError(f"{target} is a {'folder' if target.is_dir() else 'file'}, and is in the way.")
    if target.is_dir():
        for entry in draft.iterdir():
            yield from _moves(entry, target / entry.name)
    else:
        yield draft, target


@contextlib.contextmanager
def writing(output: Path | None) -> Iterator[BinaryIO]:
    """Open a file under `replacing`, or standard output for None.

    Both take bytes, so that the locale chooses neither the encoding nor the line ending.
    """
    if output is None:
        with _naming("standard output"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    else:
        with replacing(output) as draft, draft.open("wb") as file:
            yield file


@contextlib.contextmanager
def _naming(output: Path | str) -> Iterator[None]:
    """Add the output's name to an error that names no file, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = str(output)
        raise
