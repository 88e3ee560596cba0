"""A folder of shards knows whether it is whole, and `read_annotated` reads one that is."""

import os
import shutil
from pathlib import Path

import pytest
import spacy
from spacy.tokens import Doc, DocBin

import spacy_dpstruct
from spacy_dpstruct.batch import pool
from spacy_dpstruct.batch.worker import Worker
from spacy_dpstruct.training.corpus import make_reader
from spacy_dpstruct.trees import set_tree

from ..cli.test_commands import run
from ..pipeline.support import gold

TEXTS = [f"Zug {number} verließ Bonn." for number in range(6)]
ANNOTATE = "annotate", "model", "in.txt", "work/out", "--shard-size", 30, "--workers", 1


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nlp = spacy.blank("xx")
    nlp.add_pipe("sentencizer")
    nlp.to_disk("model")
    Path("in.txt").write_text("\n".join(TEXTS), encoding="utf-8")


def shards():
    return sorted(Path("work/out").glob("*.spacy"))


def texts():
    return [doc.text for doc in spacy_dpstruct.read_annotated("work/out")]


def after_one_shard(monkeypatch, event):
    def annotate_shards(job, names, workers):
        for name in names:
            yield Worker(job)({"item": name})
            event()

    monkeypatch.setattr(pool, "annotate_shards", annotate_shards)


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("fault", ["interrupted", "last_missing", "all_missing", "truncated", "manifest"])
def test_every_reader_refuses_a_folder_until_it_is_finished(fault, monkeypatch):
    with monkeypatch.context() as patch:
        after_one_shard(patch, interrupt if fault == "interrupted" else lambda: None)
        run(*ANNOTATE, code=130 * (fault == "interrupted"))
    for shard in {"last_missing": shards()[-1:], "all_missing": shards()}.get(fault, ()):
        shard.unlink()
    if fault in ("truncated", "manifest"):
        os.truncate(shards()[-1] if fault == "truncated" else "work/out/.shards.json", 40)
    advice = "run the same `spacy dpstruct annotate` command again"
    for folder in ("work/out", "work"):
        result = run("export", folder, "--format", "jsonl", code=1)
        assert advice in result.stderr and not result.stdout
        with pytest.raises(ValueError, match=advice):
            next(make_reader(Path(folder))(spacy.blank("xx")))
        with pytest.raises(ValueError, match=advice):
            spacy_dpstruct.read_annotated(folder)
    assert advice in run("annotate", "model", "work/out", "again", code=1).stderr
    run(*ANNOTATE)
    assert texts() == TEXTS


def test_shards_without_a_manifest_are_read_unless_one_is_missing():
    run(*ANNOTATE)
    Path("work/out/.shards.json").unlink(missing_ok=True)
    assert texts() == TEXTS
    shards()[1].unlink()
    assert "shard 000001 is missing" in run("export", "work/out", "--format", "jsonl", code=1).stderr
    assert "2 were there already" in run(*ANNOTATE).stdout


def test_a_second_command_on_a_busy_folder_is_refused_and_the_first_goes_on(monkeypatch):
    refusals = []

    def second():
        monkeypatch.setattr(pool, "annotate_shards", lambda *_: pytest.fail("The second command ran."))
        refusals.append(run(*ANNOTATE, code=1).stderr)

    after_one_shard(monkeypatch, second)
    run(*ANNOTATE)
    assert "Another `annotate` is writing" in refusals[0] and texts() == TEXTS


def test_other_code_is_another_pipeline():
    Path("code.py").write_text("LIMIT = 1")
    run(*ANNOTATE, "--code", "code.py")
    assert "3 were there already" in run(*ANNOTATE, "--code", "code.py").stdout
    Path("code.py").write_text("LIMIT = 2")
    assert "another pipeline" in run(*ANNOTATE, "--code", "code.py", code=1).stderr
    assert texts() == TEXTS


def test_texts_and_saved_docs_in_one_folder():
    Path("work").mkdir()
    shutil.copy("in.txt", "work")
    command = "annotate", "model", "work", "work/out", "--workers", 1
    run(*command)
    assert "1 were there already" in run(*command).stdout
    Path("work/out/notes.txt").write_text("Made on Monday.")
    run("annotate", "model", "work/out", "again", "--workers", 1)
    assert [doc.text for doc in spacy_dpstruct.read_annotated("again")] == TEXTS
    shutil.copy(shards()[0], "work/mine.spacy")
    assert "holds both texts" in run(*command, code=1).stderr
    Path("work/out/notes.txt").unlink()
    Path("work/in.txt").rename("work/scores.json")
    assert "scores.json" in run("annotate", "model", "work", "docs", "--workers", 1).stderr


def test_docs_have_the_pipelines_language_and_their_chunks_and_trees():
    nlp = spacy.blank("de")
    nlp.to_disk("german")
    words, pos = ["Der", "Zug", "verließ", "die", "Stadt"], ["DET", "NOUN", "VERB", "DET", "NOUN"]
    schemes = ["det", "nsubj", "ROOT", "det", "obj"], ["nk", "sb", "ROOT", "nk", "oa"]
    docs = [Doc(nlp.vocab, words, pos=pos, heads=[1, 2, 2, 4, 2], deps=deps) for deps in schemes]
    docs.append(parsed := gold(nlp.vocab))
    set_tree(parsed, "phrases", list(parsed.spans.pop("constituents")))
    DocBin(docs=docs).to_disk("in.spacy")
    run("annotate", "german", "in.spacy", "out", "--workers", 1)
    *german, last = spacy_dpstruct.read_annotated("out")
    for doc in german:
        assert doc.lang_ == "de" and doc[0].is_stop
        assert [chunk.text for chunk in doc.noun_chunks] == ["Der Zug", "die Stadt"]
    assert last[:2]._.labels == ("NP",)
    assert next(spacy_dpstruct.read_annotated("in.spacy", lang="nl")).lang_ == "nl"
