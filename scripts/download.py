"""Fetch files from a pinned commit on GitHub, and keep them only if their SHA-256 is the pinned one."""

import hashlib
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.request import urlopen

FILE_HOST = "https://raw.githubusercontent.com"
ARCHIVE_HOST = "https://codeload.github.com"
TIMEOUT_SECONDS = 60


class DownloadError(Exception):
    """The server could not be read, or sent something other than the pinned content."""


@dataclass(frozen=True)
class Upstream:
    """A folder of a GitHub repository at one commit."""

    repository: str
    commit: str
    folder: str = ""


@dataclass(frozen=True)
class RemoteFile:
    """One file, kept under its upstream name."""

    upstream: Upstream
    name: str
    sha256: str

    def matches(self, folder: Path) -> bool:
        path = folder / self.name
        return path.is_file() and _sha256(path.read_bytes()) == self.sha256

    def download(self, folder: Path) -> None:
        source = self.upstream
        url = "/".join(filter(None, [FILE_HOST, source.repository, source.commit, source.folder, self.name]))
        with _open(url) as response:
            content = response.read()
        _verify(url, _sha256(content), self.sha256)
        with _replacing(folder / self.name) as path:
            path.write_bytes(content)


@dataclass(frozen=True)
class RemoteTree:
    """All files with one suffix below the upstream folder, kept in a folder called `name`.

    They are too many to fetch one by one, so they come from the commit's archive. GitHub does not promise the
    same bytes for an archive twice, so `sha256` pins the `tree_digest` of the files instead.
    """

    upstream: Upstream
    name: str
    suffix: str
    sha256: str

    def matches(self, folder: Path) -> bool:
        root = folder / self.name
        files = {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob(f"*{self.suffix}")}
        return tree_digest(files) == self.sha256

    def download(self, folder: Path) -> None:
        url = f"{ARCHIVE_HOST}/{self.upstream.repository}/tar.gz/{self.upstream.commit}"
        with _open(url) as response, tarfile.open(fileobj=response, mode="r|gz") as archive:
            files = dict(self._select(archive))
        # The digest covers the names, so no path from the archive is used before it has been checked.
        _verify(url, tree_digest(files), self.sha256)
        with _replacing(folder / self.name) as root:
            for name, content in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(content)

    def _select(self, archive: tarfile.TarFile) -> Iterator[tuple[str, bytes]]:
        prefix = f"{self.upstream.folder}/"
        for member in archive:
            _, _, path = member.name.partition("/")  # the archive wraps everything in REPOSITORY-COMMIT/
            wanted = member.isfile() and path.startswith(prefix) and path.endswith(self.suffix)
            if wanted and (file := archive.extractfile(member)):
                yield path.removeprefix(prefix), file.read()


Remote = RemoteFile | RemoteTree


def fetch(remote: Remote, folder: Path) -> None:
    """Download `remote` into `folder`, unless an intact copy is there."""
    if not remote.matches(folder):
        print(f"Downloading {remote.name} from {remote.upstream.repository}", flush=True)
        remote.download(folder)


def tree_digest(files: Mapping[str, bytes]) -> str:
    """The SHA-256 of what `sha256sum` prints for these files, in the order of their names."""
    return _sha256("".join(f"{_sha256(files[name])}  {name}\n" for name in sorted(files)).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _verify(url: str, found: str, expected: str) -> None:
    if found != expected:
        raise DownloadError(f"The content of {url} has SHA-256 {found}, not {expected}. It was not kept.")


@contextmanager
def _open(url: str) -> Iterator[HTTPResponse]:
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            yield response
    except (OSError, HTTPException, tarfile.TarError) as error:
        raise DownloadError(f"Could not download {url}: {error}.") from error


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` once it is complete."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        path = Path(scratch, target.name)
        yield path
        if target.is_dir():
            shutil.rmtree(target)
        path.replace(target)
