"""Finding a named corpus's files: in a folder that the user names, or by downloading them."""

import warnings
from pathlib import Path

from . import ASSETS
from .corpora import CORPORA, SAMPLE, Corpus
from .download import PACKED, DownloadError, fetch


class SourceError(ValueError):
    """The arguments do not lead to a corpus."""


def locate(name: str, source: Path | None, downloads: Path) -> tuple[Corpus, Path]:
    """The corpus, and the folder in which all its files now are.

    source: holds the files, or a folder called `name` that does. Without it, they go to `downloads / name`.
    """
    if name not in CORPORA:
        raise SourceError(f"Unknown corpus '{name}'. Choose from: {', '.join(CORPORA)}.")
    corpus = CORPORA[name]
    if source is not None:
        return _in_source(name, source.expanduser())
    if corpus is SAMPLE:
        return corpus, ASSETS
    advice = f"Give --source a folder that holds {', '.join(corpus.names)}."
    if not corpus.remotes:
        raise SourceError(f"There is no download for {name}. {advice}")
    try:
        for remote in corpus.remotes:
            fetch(remote, downloads / name)
    except DownloadError as error:
        raise SourceError(f"{error}\nDo you have a copy? {advice}") from error
    return corpus, downloads / name


def missing(corpus: Corpus, folder: Path) -> list[Path]:
    """The corpus's files that are not in the folder. A folder of files may be there packed."""
    return [
        folder / name
        for name in corpus.names
        if not (folder / name).exists() and not (folder / f"{name}{PACKED}").is_file()
    ]


def _in_source(name: str, source: Path) -> tuple[Corpus, Path]:
    corpus = CORPORA[name]
    folder = next((folder for folder in (source, source / name) if not missing(corpus, folder)), None)
    if folder is None:
        raise SourceError(f"Cannot find {', '.join(map(str, missing(corpus, source)))}.")
    for remote in corpus.remotes:
        if not remote.matches(folder):
            message = f"{folder / remote.name} differs from the pinned release, so scores may too."
            warnings.warn(message, stacklevel=2)
    return corpus, folder
