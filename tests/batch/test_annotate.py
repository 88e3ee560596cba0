"""`spacy dpstruct annotate`. Only two tests start Ray, which is slow."""

import json
import re
import shutil
from unittest import mock

import pytest
import spacy
from spacy.tokens import Doc, DocBin

from spacy_dpstruct import read_annotated
from spacy_dpstruct._compat import staying_local
from spacy_dpstruct.batch import inputs, pool, shards
from spacy_dpstruct.batch.worker import Job, Worker
from spacy_dpstruct.docbins import MANIFEST

from ..cli.test_commands import run
from ..pipeline.support import ROOT, annotations, confidences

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


def test_a_disabled_component_runs_when_it_is_enabled(tmp_path):
    (tmp_path / "a.txt").write_text("Anna sold two ferries.\n")
    command = "annotate", "en_dpstruct_sm", tmp_path / "a.txt", tmp_path / "out", "--workers", "1"
    assert "no component 'role'" in run(*command[:3], tmp_path / "typo", "--enable", "role", code=1).output
    run(*command, "--enable", "predicates", "--enable", "roles")
    (doc,) = read_annotated(tmp_path / "out")
    assert [argument.label for argument in doc._.frames[0].arguments] == ["ARG0", "ARG1"]
    run(*command, code=1)  # its shards would be others
    scores = run(
        "evaluate", "en_dpstruct_sm", tmp_path / "out", "--enable", "predicates", "--enable", "roles"
    )
    assert re.search(r"roles_f +100.00", scores.stdout)


def read(folder):
    return list(read_annotated(folder))


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    return tmp_path / "in.txt"


@pytest.fixture
def in_this_process(monkeypatch, trained):
    def here(job, names, workers):
        return (Worker(job)({"item": name}) for name in names)

    monkeypatch.setattr(Job, "load", lambda job: trained)
    monkeypatch.setattr(pool, "annotate_shards", here)


@pytest.mark.parametrize("where", [(), ("--address", "local")], ids=["processes", "ray"])
def test_a_killed_worker_loses_nothing(where, model_path, trained, texts, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or its workers would starve beside other tests
    (code := tmp_path / "dies.py").write_text(DIES_ONCE)
    options = "--workers", 2, "--shard-size", 120, "--code", code, *where
    assert "Wrote 4 shards" in run("annotate", model_path, texts, tmp_path / "out", *options).stdout
    assert (tmp_path / "died").exists()
    for doc, expected in zip(read(tmp_path / "out"), trained.pipe(TEXTS), strict=True):
        assert (doc.text, annotations(doc)) == (expected.text, annotations(expected))
        assert confidences(doc) == pytest.approx(confidences(expected), abs=1e-4)


@pytest.mark.parametrize("fatal", ["spacy.load", "spacy.Language.memory_zone"])
def test_a_shard_that_keeps_killing_its_workers_is_given_up(fatal, model_path, tmp_path):
    (tmp_path / shards.PENDING).mkdir()
    (name,), _ = shards.stage(inputs.cut_texts([("Owls hunt.", {})], 100), b"", tmp_path)
    worker = Worker(Job(str(model_path), tmp_path))
    for _ in range(5):
        with mock.patch(fatal, side_effect=MemoryError), pytest.raises(MemoryError):
            worker({"item": name})
    assert "5 workers died on it" in worker({"item": name})["error"]
    shards.stage(inputs.cut_texts([("Owls hunt.", {})], 100), b"", tmp_path)
    assert worker({"item": name})["words"] == 3


def test_a_cluster_is_joined_and_its_errors_are_plain(model_path, texts, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_worker_niceness", "0")
    shutil.copytree(model_path, broken := tmp_path / "broken")
    (broken / "crf_tagger/model").write_bytes(b"")
    with staying_local():
        from ray.cluster_utils import Cluster

        head = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        assert head.address.startswith("127.0.0.1:")
        result = run("annotate", broken, texts, tmp_path / "out", "--address", head.address, code=1)
    finally:
        head.shutdown()
    assert "Cannot load the component 'crf_tagger'" in result.stderr and "Traceback" not in result.stderr
    assert not list((tmp_path / "out").glob("*.spacy"))


@pytest.mark.usefixtures("in_this_process")
def test_a_rerun_writes_only_what_is_missing_and_refuses_other_work(model_path, texts, tmp_path):
    command = "annotate", model_path, texts, (output := tmp_path / "out"), "--shard-size"
    run(*command, 120)
    first, second, *_ = sorted(output.glob("*.spacy"))
    written = first.stat().st_mtime_ns
    second.unlink()
    assert "Wrote 1 shards" in run(*command, 120).stdout
    assert first.stat().st_mtime_ns == written and [doc.text for doc in read(output)] == TEXTS
    assert "another pipeline, input or --shard-size" in run(*command, 200, code=1).stderr
    shutil.copytree(model_path, other := tmp_path / "other")
    assert "4 were there already" in run("annotate", other, *command[2:], 120).stdout
    (other / "crf_tagger/model").write_bytes(b"retrained")
    assert "another pipeline" in run("annotate", other, *command[2:], 120, code=1).stderr


@pytest.mark.usefixtures("in_this_process")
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
        ("a.spacy", DocBin().to_bytes()[:-5], "a.spacy is damaged"),
        ("a.spacy", DocBin().to_bytes(), "holds no text"),
    ],
    ids=["cp1252", "utf16", "empty", "long", "no_text", "huge_number", "truncated_docs", "no_docs"],
)
def test_bad_input_is_refused_before_any_work(name, content, message, model_path, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert message in run("annotate", model_path, tmp_path / name, tmp_path / "out", code=1).stderr


@pytest.mark.usefixtures("in_this_process")
def test_the_manual_reads_the_shards(model_path, texts, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run("annotate", model_path, texts, "annotated")
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/scale.md").read_text("utf-8"), re.S)[1], {})
    assert "'line': 12" in capsys.readouterr().out


@pytest.fixture
def ruler(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("span_ruler").add_patterns([{"label": "CITY", "pattern": "Lisbon"}])
    nlp.to_disk(tmp_path / "ruler")
    return tmp_path / "ruler"


@pytest.mark.parametrize("size, files", [(120, 4), (20, 12)])
def test_a_second_pipeline_adds_to_the_first_ones_shards(size, files, model_path, ruler, texts, tmp_path):
    run("annotate", model_path, texts, first := tmp_path / "first", "--shard-size", 120, "--workers", 1)
    command = "annotate", ruler, first, tmp_path / "second", "--shard-size", size, "--workers", 1
    assert f"Wrote {files} shards" in run(*command).stdout
    for doc, before in zip(read(tmp_path / "second"), read(first), strict=True):
        assert [span.text for span in doc.spans.pop("ruler")] == ["Lisbon"]
        assert (doc.text, annotations(doc)) == (before.text, annotations(before))
        assert confidences(doc) == confidences(before)
        assert doc.user_data["dpstruct_origin"] == before.user_data["dpstruct_origin"]
    assert f"{files} were there already" in run(*command).stdout


@pytest.mark.usefixtures("in_this_process")
def test_docs_keep_their_words_and_what_the_pipeline_does_not_write(model_path, tmp_path):
    vocab, saved = spacy.blank("en").vocab, DocBin(store_user_data=True)
    for number in range(6):
        lemmas, morphs = ["New York", f"wake{number}"], ["Odd=Yes", f"Odd=Yes|Rank=R{number % 2}"]
        doc = Doc(vocab, ["New York", "woke"], lemmas=lemmas, morphs=morphs, user_data={"id": number})
        doc.cats["news"] = 1.0
        saved.add(doc)
    (folder := tmp_path / "in").mkdir()
    saved.to_disk(folder / "a.spacy")
    command = "annotate", model_path, folder, folder / "out", "--shard-size", 20
    run(*command)
    for number, (doc, before) in enumerate(zip(read(folder / "out"), saved.get_docs(vocab), strict=True)):
        assert [(w.text, w.lemma_, str(w.morph)) for w in doc] == [
            (w.text, w.lemma_, str(w.morph)) for w in before
        ]
        assert doc.has_annotation("DEP") and doc.cats == {"news": 1.0} and doc.user_data["id"] == number
        assert doc.user_data["dpstruct_origin"] == {"file": "a.spacy", "doc": number + 1}
    assert "3 were there already" in run(*command).stdout
    assert "from another pipeline" in run("annotate", model_path, folder, folder, code=1).stderr
    assert (folder / "a.spacy").read_bytes() == saved.to_bytes()


@pytest.mark.parametrize(
    "code, message",
    [
        ("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))", "File too large"),
        ("import os, signal; os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)", "5 workers died"),
        ("{}['oops']", "KeyError: 'oops'"),
    ],
    ids=["full_disk", "killed_while_writing", "bug"],
)
def test_a_failed_run_leaves_the_output_as_it_was(code, message, ruler, texts, tmp_path):
    pytest.importorskip("resource")
    (tmp_path / "code.py").write_text(
        f"import pathlib\nexec(pathlib.Path({str(tmp_path / 'fault')!r}).read_text())"
    )
    (tmp_path / "fault").write_text("")
    options = "--shard-size", 120, "--workers", 1, "--code", tmp_path / "code.py"
    run(*(command := ("annotate", ruler, texts, output := tmp_path / "out", *options)))
    max(output.glob("*.spacy")).unlink()
    (output / "notes.txt").write_text("Mine.")
    before = {file: file.read_bytes() for file in output.iterdir() if file.name != MANIFEST}
    (tmp_path / "fault").write_text(code)
    assert message in run(*command, code=1).stderr
    assert {file: file.read_bytes() for file in output.iterdir() if file.name != MANIFEST} == before


def test_workers_that_cannot_start_are_not_replaced_for_ever(ruler, texts, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_serve", max)  # which raises, under fork and under spawn
    assert "die as they start" in run("annotate", ruler, texts, tmp_path / "out", code=1).stderr


def test_a_missing_pipeline_is_named(texts, tmp_path):
    assert "nowhere is neither" in run("annotate", "nowhere", texts, tmp_path / "out", code=1).stderr
