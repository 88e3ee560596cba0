"""Fetch files from a pinned commit on GitHub, and keep them only if their SHA-256 is the pinned one."""

import hashlib
import io
import tarfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.request import urlopen

from ..files import replacing

FILE_HOST = "https://raw.githubusercontent.com"
ARCHIVE_HOST = "https://codeload.github.com"
TIMEOUT_SECONDS = 60
PACKED = ".tar.gz"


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
    """One file, kept as `name`."""

    upstream: Upstream
    name: str
    sha256: str | None
    """None where the commit, or a release's tag, is the only pin."""
    upstream_name: str = ""
    """If that is not `name`."""

    def matches(self, folder: Path) -> bool:
        path = folder / self.name
        return path.is_file() and self.sha256 in (None, _sha256(path.read_bytes()))

    def download(self, folder: Path) -> None:
        source, name = self.upstream, self.upstream_name or self.name
        url = "/".join(filter(None, [FILE_HOST, source.repository, source.commit, source.folder, name]))
        with _open(url) as response:
            content = response.read()
        _verify(url, _sha256(content), self.sha256)
        with replacing(folder / self.name) as path:
            path.write_bytes(content)


@dataclass(frozen=True)
class RemoteTree:
    """All files with one suffix below the upstream folder, kept as `name`: a folder, or a .tar.gz.

    They are too many to fetch one by one, so they come from the commit's archive. GitHub does not promise the
    same bytes for an archive twice, so `sha256` pins the `tree_digest` of the files instead.
    """

    upstream: Upstream
    name: str
    suffix: str
    sha256: str | None

    def matches(self, folder: Path) -> bool:
        path = folder / self.name
        packed = path if path.exists() else folder / f"{self.name}{PACKED}"
        try:
            if packed.is_file():
                with tarfile.open(packed) as archive:
                    files = dict(self._members(archive, ""))
            else:
                files = {
                    p.relative_to(path).as_posix(): p.read_bytes() for p in path.rglob(f"*{self.suffix}")
                }
        except (OSError, EOFError, tarfile.TarError):
            return False
        # A user's copy may keep the files inside the upstream folder, or inside the last parts of its path.
        last = PurePosixPath(self.upstream.folder).name
        digest = tree_digest({f"/{n}".rpartition(f"/{last}/")[2].lstrip("/"): files[n] for n in files})
        return bool(files) and self.sha256 in (None, digest)

    def download(self, folder: Path) -> None:
        url = f"{ARCHIVE_HOST}/{self.upstream.repository}/tar.gz/{self.upstream.commit}"
        with _open(url) as response, tarfile.open(fileobj=response, mode="r|gz") as archive:
            files = dict(self._members(archive, f"/{self.upstream.folder}/"))
        # The digest covers the names, so no path from the archive is used before it has been checked.
        _verify(url, tree_digest(files), self.sha256)
        with replacing(folder / self.name) as draft:
            (_write_archive if self.name.endswith(PACKED) else _write_folder)(files, draft)

    def _members(self, archive: tarfile.TarFile, prefix: str) -> Iterator[tuple[str, bytes]]:
        """prefix: what must follow the one folder in which GitHub wraps everything; "" takes every path."""
        for member in archive:
            path = "/" + member.name.partition("/")[2] if prefix else member.name
            wanted = member.isfile() and path.startswith(prefix) and path.endswith(self.suffix)
            if wanted and (file := archive.extractfile(member)):
                yield path.removeprefix(prefix), file.read()


Remote = RemoteFile | RemoteTree


def fetch(remote: Remote, folder: Path) -> None:
    """Download `remote` into `folder`, unless an intact copy is there."""
    if not remote.matches(folder):
        print(f"Downloading {remote.name} from {remote.upstream.repository}", flush=True)
        remote.download(folder)
        if not remote.matches(folder):  # a download deletes nothing
            raise DownloadError(
                f"{folder / remote.name} holds files that are not the corpus's. Move them away."
            )


def unpacked(folder: Path, scratch: Path) -> Path:
    """The folder itself, or else a copy in `scratch` of what the .tar.gz of that name holds."""
    if folder.exists():
        return folder
    packed = folder.with_name(folder.name + PACKED)
    try:
        with tarfile.open(packed) as archive:
            _write_folder(dict(_plain_files(archive)), scratch / folder.name)
    except (EOFError, KeyError, tarfile.TarError) as error:
        raise ValueError(f"{packed} cannot be unpacked: {error}") from error
    return scratch / folder.name


def _plain_files(archive: tarfile.TarFile) -> Iterator[tuple[str, bytes]]:
    """Yield each file's name and content. `extractall` is safe only with a filter, new in Python 3.11.4."""
    for member in archive:
        path = PureWindowsPath(member.name)  # which knows both kinds of slash, and drives
        if path.anchor or ".." in path.parts:
            raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
        if file := archive.extractfile(member):  # a link gives the content of the member that it names
            yield member.name, file.read()


def tree_digest(files: Mapping[str, bytes]) -> str:
    """The SHA-256 of what `sha256sum` prints for these files, in the order of their names."""
    return _sha256("".join(f"{_sha256(files[name])}  {name}\n" for name in sorted(files)).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _verify(url: str, found: str, expected: str | None) -> None:
    if expected not in (None, found):
        raise DownloadError(f"The content of {url} has SHA-256 {found}, not {expected}. It was not kept.")


@contextmanager
def _open(url: str) -> Iterator[HTTPResponse]:
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            yield response
    except (OSError, HTTPException, tarfile.TarError) as error:
        raise DownloadError(f"Could not download {url}: {error}.") from error


def _write_folder(files: Mapping[str, bytes], root: Path) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def _write_archive(files: Mapping[str, bytes], path: Path) -> None:
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
