"""`spacy dpstruct annotate`. Only the first two tests start Ray, which is slow."""

import json
import re
import shutil
from unittest import mock

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_dpstruct.batch import cluster, shards

from .support import ROOT, annotations, confidences
from .test_commands import run

TEXTS = [f"Train {number} left Lisbon at noon. Was café{number} late?" for number in range(12)]

DIES_ONCE = """
import os, pathlib, signal
from spacy.tokens import DocBin

add = DocBin.add

def add_or_die(self, doc):
    mark = pathlib.Path(__file__).with_name("died")
    if doc.text.startswith("Train 7") and not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    add(self, doc)

DocBin.add = add_or_die
"""


def read(folder):
    vocab = spacy.blank("en").vocab
    return [doc for file in sorted(folder.iterdir()) for doc in DocBin().from_disk(file).get_docs(vocab)]


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    return tmp_path / "in.txt"


@pytest.fixture
def without_ray(monkeypatch, trained):
    def here(model, output, names, **options):
        return (shards.annotate_shard(trained, output, name) for name in names)

    monkeypatch.setattr(cluster, "annotate_shards", here)


def test_a_killed_worker_loses_nothing(model_path, trained, texts, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or its workers would starve beside other tests
    (code := tmp_path / "dies.py").write_text(DIES_ONCE)
    options = "--workers", 2, "--shard-size", 120, "--code", code
    assert "Wrote 4 shards" in run("annotate", model_path, texts, tmp_path / "out", *options).stdout
    assert (tmp_path / "died").exists()
    for doc, expected in zip(read(tmp_path / "out"), trained.pipe(TEXTS), strict=True):
        assert (doc.text, annotations(doc)) == (expected.text, annotations(expected))
        assert confidences(doc) == pytest.approx(confidences(expected), abs=1e-4)


@pytest.mark.parametrize("fatal", ["spacy.load", "spacy.Language.memory_zone"])
def test_a_shard_that_keeps_killing_its_workers_is_given_up(fatal, model_path, tmp_path):
    (tmp_path / shards.PENDING).mkdir()
    (name,), _ = shards.stage([("Owls hunt.", {})], b"", tmp_path, 100)
    worker = cluster._Worker(str(model_path), tmp_path, None)
    for _ in range(5):
        with mock.patch(fatal, side_effect=MemoryError), pytest.raises(MemoryError):
            worker({"item": name})
    assert "5 workers died on it" in worker({"item": name})["error"]
    shards.stage([("Owls hunt.", {})], b"", tmp_path, 100)
    assert worker({"item": name})["words"] == 3


def test_a_cluster_is_joined_and_its_errors_are_plain(model_path, texts, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_worker_niceness", "0")
    shutil.copytree(model_path, broken := tmp_path / "broken")
    (broken / "crf_tagger/model").write_bytes(b"")
    with cluster.staying_local():
        from ray.cluster_utils import Cluster

        head = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        assert head.address.startswith("127.0.0.1:")
        result = run("annotate", broken, texts, tmp_path / "out", "--address", head.address, code=1)
    finally:
        head.shutdown()
    assert "Cannot load the component 'crf_tagger'" in result.stderr and "Traceback" not in result.stderr
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.usefixtures("without_ray")
def test_a_rerun_writes_only_what_is_missing_and_refuses_other_work(model_path, texts, tmp_path):
    command = "annotate", model_path, texts, (output := tmp_path / "out"), "--shard-size"
    run(*command, 120)
    first, second, *_ = sorted(output.iterdir())
    written = first.stat().st_mtime_ns
    second.unlink()
    assert "Wrote 1 shards" in run(*command, 120).stdout
    assert first.stat().st_mtime_ns == written and [doc.text for doc in read(output)] == TEXTS
    assert "another pipeline, input or --shard-size" in run(*command, 200, code=1).stderr
    shutil.copytree(model_path, other := tmp_path / "other")
    assert "4 were there already" in run("annotate", other, *command[2:], 120).stdout
    (other / "crf_tagger/model").write_bytes(b"retrained")
    assert "another pipeline" in run("annotate", other, *command[2:], 120, code=1).stderr


@pytest.mark.usefixtures("without_ray")
def test_docs_name_their_origin_and_leave_no_words_in_the_vocabulary(model_path, trained, tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.txt").write_bytes("\ufeffOne zorgle.\r\n \r\nTwo\u2028lines.\r\n".encode())
    (folder / "b.JSONL").write_text(json.dumps({"id": 7, "body": "Three.\nFour."}) + "\n\n")
    (folder / "notes.md").write_text("Not read.")
    run("annotate", model_path, folder, tmp_path / "out", "--text-key", "body")
    assert [(doc.text, *doc.user_data["dpstruct_origin"].values()) for doc in read(tmp_path / "out")] == [
        ("One zorgle.", "a.txt", 1, {}),
        ("Two\u2028lines.", "a.txt", 3, {}),
        ("Three.\nFour.", "b.JSONL", 1, {"id": 7}),
    ]
    assert "zorgle" not in trained.vocab.strings


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.txt", b"Fine.\n" * 5000 + "café".encode("cp1252") + b"\n", "line 5001: byte 0xe9"),
        ("a.txt", "Text".encode("utf-16"), "--encoding"),
        ("a.txt", b"\n\n", "holds no text"),
        ("a.txt", b"Fine.\n" + b"x" * 1_000_001, "line 2: 1,000,001 characters"),
        ("a.jsonl", b'{"text": "Fine."}\n{"body": "x"}', 'line 2: expected an object with a "text"'),
        ("a.jsonl", b'{"text": "x", "id": 100000000000000000000}', "line 1: a field cannot be kept"),
    ],
    ids=["cp1252", "utf16", "empty", "long", "no_text", "huge_number"],
)
def test_bad_input_is_refused_before_any_work(name, content, message, model_path, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert message in run("annotate", model_path, tmp_path / name, tmp_path / "out", code=1).stderr


@pytest.mark.usefixtures("without_ray")
def test_the_manual_reads_the_shards(model_path, texts, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run("annotate", model_path, texts, "annotated")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/scale.md").read_text("utf-8"), re.S)[1], {})
    assert "'line': 12" in capsys.readouterr().out


def test_a_missing_pipeline_is_named(texts, tmp_path):
    assert "nowhere is neither" in run("annotate", "nowhere", texts, tmp_path / "out", code=1).stderr
