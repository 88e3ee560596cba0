import hashlib
import io
import tarfile
from dataclasses import replace

import pytest

from spacy_dpstruct.recipes.download import (
    DownloadError,
    RemoteFile,
    RemoteTree,
    Upstream,
    fetch,
    tree_digest,
    unpacked,
)

UPSTREAM = Upstream("owner/corpus", "abc123", "data/trees")
CONTENT = b"Rain\tO\nin\tO\nOslo\tB-GPE\n"
FILE = RemoteFile(UPSTREAM, "train.txt", hashlib.sha256(CONTENT).hexdigest())
FILE_PATH = "/raw/owner/corpus/abc123/data/trees/train.txt"
SKELETONS = {"email/00/a.skel": b"first\n", "weblog/00/b.skel": b"second\n"}
TREE = RemoteTree(UPSTREAM, "skeletons", ".skel", tree_digest(SKELETONS))
TREE_PATH = "/archive/owner/corpus/tar.gz/abc123"


def archive(files, mtime=0):
    members = {f"data/trees/{name}": content for name, content in files.items()}
    members |= {"README.md": b"other", "data/trees/email/00/a.prop": b"other", "data/other/c.skel": b"other"}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(f"corpus-abc123/{name}")
            member.size, member.mtime = len(content), mtime
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def server(server):
    server.files = {FILE_PATH: CONTENT, TREE_PATH: archive(SKELETONS)}
    return server


def test_a_file_is_fetched_once(server, tmp_path):
    fetch(FILE, tmp_path)
    fetch(FILE, tmp_path)
    assert contents(tmp_path) == {"train.txt": CONTENT}
    assert server.requests == [FILE_PATH]


def test_a_tree_is_fetched_once_and_holds_only_the_wanted_files(server, tmp_path):
    fetch(TREE, tmp_path)
    fetch(TREE, tmp_path)
    assert contents(tmp_path / "skeletons") == SKELETONS
    assert server.requests == [TREE_PATH]


def test_a_file_may_be_kept_under_another_name(server, tmp_path):
    fetch(replace(FILE, name="ours.txt", upstream_name="train.txt"), tmp_path)
    assert contents(tmp_path) == {"ours.txt": CONTENT}


def test_a_tree_may_be_kept_packed(server, tmp_path):
    for _ in range(2):
        fetch(replace(TREE, name="skeletons.tar.gz"), tmp_path)
    assert server.requests == [TREE_PATH] and list(contents(tmp_path)) == ["skeletons.tar.gz"]
    assert TREE.matches(tmp_path)
    assert contents(unpacked(tmp_path / "skeletons", tmp_path / "scratch")) == SKELETONS


def test_a_damaged_archive_is_named(tmp_path):
    (tmp_path / "skeletons.tar.gz").write_bytes(archive(SKELETONS)[:60])
    assert not TREE.matches(tmp_path)
    with pytest.raises(ValueError, match=r"skeletons\.tar\.gz cannot be unpacked"):
        unpacked(tmp_path / "skeletons", tmp_path / "scratch")


def test_an_archive_may_be_packed_differently(server, tmp_path):
    server.files[TREE_PATH] = archive(dict(reversed(SKELETONS.items())), mtime=10**9)
    fetch(TREE, tmp_path)
    assert contents(tmp_path / "skeletons") == SKELETONS


def test_damaged_copies_are_replaced(server, tmp_path):
    (tmp_path / "train.txt").write_bytes(CONTENT[:5])
    (tmp_path / "skeletons").mkdir()
    (tmp_path / "skeletons/stray.skel").write_bytes(b"stray")
    with pytest.raises(DownloadError, match="not the corpus's"):
        fetch(TREE, tmp_path)
    (tmp_path / "skeletons/stray.skel").replace(tmp_path / "skeletons/email/00/a.skel")
    fetch(FILE, tmp_path)
    fetch(TREE, tmp_path)
    assert (tmp_path / "train.txt").read_bytes() == CONTENT
    assert contents(tmp_path / "skeletons") == SKELETONS


@pytest.mark.parametrize(
    ("remote", "path", "content"),
    [
        (FILE, FILE_PATH, CONTENT + b"\n"),
        (TREE, TREE_PATH, archive(SKELETONS | {"email/00/a.skel": b"edited\n"})),
        (TREE, TREE_PATH, archive({"email/00/a.skel": b"first\n"})),
        (TREE, TREE_PATH, archive({"email/00/a.skel": b"first\n", "../../b.skel": b"second\n"})),
    ],
    ids=["edited file", "edited member", "missing member", "renamed member"],
)
def test_other_content_is_refused(server, tmp_path, remote, path, content):
    server.files[path] = content
    with pytest.raises(DownloadError, match=f"not {remote.sha256}"):
        fetch(remote, tmp_path / "downloads" / "corpus")
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("remote", [FILE, TREE], ids=["file", "tree"])
@pytest.mark.parametrize("fault", ["not found", "cut short"])
def test_a_failed_transfer_names_the_address_and_leaves_nothing(server, tmp_path, remote, fault):
    if fault == "not found":
        server.files.clear()
    else:
        server.cut_after = 20
    with pytest.raises(DownloadError, match=r"Could not download http://127\.0\.0\.1.*abc123"):
        fetch(remote, tmp_path)
    assert contents(tmp_path) == {}


def test_unpacking_needs_no_extraction_filter_and_stays_in_its_folder(tmp_path, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # without `filter` before Python 3.11.4
    (tmp_path / "good.tar.gz").write_bytes(archive(SKELETONS))
    assert set(SKELETONS.values()) <= set(
        contents(unpacked(tmp_path / "good", tmp_path / "scratch")).values()
    )
    (tmp_path / "bad.tar.gz").write_bytes(archive({"../../../../outside.skel": b"first\n"}))
    with pytest.raises(ValueError, match="lies outside"):
        unpacked(tmp_path / "bad", tmp_path / "scratch")
    assert not list(tmp_path.rglob("outside.skel"))
