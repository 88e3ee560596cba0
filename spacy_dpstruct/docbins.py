"""Finding and opening .spacy files, and the manifest by which a folder of shards knows that it is whole."""

import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from spacy.tokens import DocBin

from .files import replacing

MANIFEST = ".shards.json"
PENDING = ".pending"  # the folder in which a running `annotate` keeps its work
SHARD = re.compile(r"(\d{6,})-[0-9a-f]{16}\.spacy")
_FINISH = "To finish it, run the same `spacy dpstruct annotate` command again"


class Manifest(NamedTuple):
    """What `annotate` records beside its shards."""

    lang: str
    sizes: dict[str, int | None]
    """Each shard's file name, with its size in bytes, or None while the shard is not known to be finished."""

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        if not (path := folder / MANIFEST).exists():
            return None
        try:
            fields = json.loads(path.read_bytes())
            return cls(fields["lang"], dict(fields["sizes"]))
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is damaged, so {folder} may not be whole. {_FINISH}.") from None

    def write(self, folder: Path) -> None:
        with replacing(folder / MANIFEST) as draft:
            draft.write_text(json.dumps(self._asdict(), indent=1), encoding="utf-8")


def docbin_files(path: Path, *, skip: Path | None = None) -> list[Path]:
    """Return the file itself, or the visible .spacy files below a folder, in order.

    A folder of shards that is not whole is refused. skip: a subfolder to leave out.
    """
    files = [path] if path.is_file() else []
    if path.is_dir():
        files = list(_walk(path, {skip.resolve()} - {path.resolve()} if skip else set()))
    if not files:
        raise ValueError(f"{path} is no .spacy file and holds none. `spacy dpstruct convert` makes them.")
    return files


def read_docbin(file: Path) -> DocBin:
    """Open one .spacy file, with its Docs' user data."""
    data = file.read_bytes()
    try:
        return DocBin(store_user_data=True).from_bytes(data)
    except (ValueError, KeyError, TypeError, zlib.error):
        advice = _FINISH if SHARD.fullmatch(file.name) else "`spacy dpstruct convert` makes one"
        raise ValueError(f"{file} is damaged, or is not a .spacy file. {advice}.") from None


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # links may lead to a folder twice
        return
    seen.add(folder.resolve())
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    _check_whole(folder, [entry.name for entry in entries])
    for entry in entries:
        if entry.is_dir():
            yield from _walk(entry, seen)
        elif entry.suffix.lower() == ".spacy":
            yield entry


def _check_whole(folder: Path, names: list[str]) -> None:
    if manifest := Manifest.read(folder):
        problem = _fault(folder, manifest.sizes)
    else:
        # Shards that were copied without the manifest, or written before there was one, have only numbers.
        numbers = {int(match[1]) for match in map(SHARD.fullmatch, names) if match}
        gaps = set(range(len(numbers))) - numbers
        problem = f"shard {min(gaps):06d} is missing" if gaps else ""
        if numbers and (folder / PENDING).exists():
            problem = "`annotate` was stopped"
    if problem:
        raise ValueError(
            f"{folder} is not whole: {problem}. {_FINISH}. To read only some shards, copy them to another "
            "folder under other names."
        )


def _fault(folder: Path, sizes: dict[str, int | None]) -> str:
    if missing := [name for name in sizes if not (folder / name).is_file()]:
        return f"{len(missing):,} of its {len(sizes):,} shards are missing, such as {missing[0]}"
    for name, size in sizes.items():
        if size is None:
            return "`annotate` is still running, or was stopped"
        if (found := (folder / name).stat().st_size) != size:
            return f"{name} has {found:,} bytes, and was written with {size:,}"
    return ""
