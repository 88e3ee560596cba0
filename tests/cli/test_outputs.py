"""No command replaces an input or deletes another file, and one that fails leaves the earlier output."""

import shutil
import sqlite3
from pathlib import Path

import pytest
import spacy
from spacy.language import Language
from typer.testing import CliRunner

from spacy_dpstruct.cli import app
from spacy_dpstruct.files import replacing

from ..pipeline.support import ROOT
from .test_commands import run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def calibrate(project, model, *options):
    return CliRunner().invoke(
        app, ["calibrate", str(model), str(project / "corpus/dev.spacy"), *map(str, options)]
    )


def test_calibrating_in_place_rewrites_only_the_cfg_files(project, model_path, trained, tmp_path):
    shutil.copytree(model_path, model := tmp_path / "model")
    files = {path: path.stat().st_mtime_ns for path in model.rglob("*") if path.is_file()}
    assert calibrate(project, model).exit_code == 0
    assert {path.name for path, time in files.items() if path.stat().st_mtime_ns != time} == {"cfg"}
    assert spacy.load(model).get_pipe("crf_tagger").temperature != trained.get_pipe("crf_tagger").temperature


def test_a_full_disk_leaves_an_earlier_output_whole(project, model_path, tmp_path, monkeypatch):
    shutil.copytree(model_path, output := tmp_path / "output")
    before = contents(output)

    def fill_the_disk(nlp, path):
        Path(path).mkdir()
        Path(path, "meta.json").write_text("{")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Language, "to_disk", fill_the_disk)
    assert calibrate(project, model_path, "--output", output).exit_code == 1
    assert contents(output) == before


@pytest.mark.parametrize("inside", ["", "weights"], ids=["file", "folder"])
def test_a_draft_replaces_its_target_only_when_complete(tmp_path, inside):
    def write(path, text):
        (path / inside).parent.mkdir(exist_ok=True)
        (path / inside).write_text(text)

    write(target := tmp_path / "output", "old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as draft:
        write(draft, "half")
        raise KeyboardInterrupt
    assert (target / inside).read_text() == "old"
    with replacing(target) as draft:
        write(draft, "new")
    assert (target / inside).read_text() == "new" and list(tmp_path.iterdir()) == [target]


@pytest.fixture
def workplace(project, model_path, tmp_path, monkeypatch):
    """The current folder, with a pipeline, a corpus, texts and a config."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_path, "model")
    shutil.copytree(project / "corpus", "corpus")
    shutil.copy(ROOT / "configs/ner_crf.cfg", "mine.cfg")
    Path("pool").mkdir()
    Path("pool/texts.txt").write_text("Owls hunt in Oslo.\nRain fell.\n")
    Path("link.txt").symlink_to("pool/texts.txt")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "rank model pool/texts.txt --limit 1 -o pool/texts.txt",
        "rank model pool -o corpus/../pool/texts.txt",
        "rank model pool -o link.txt",
        "rank model link.txt -o pool/texts.txt",
        "rank model pool -o model/crf_tagger/model",
        "evaluate model corpus -o corpus/dev.spacy",
        "evaluate model corpus/dev.spacy -o model/meta.json",
        "calibrate model corpus/dev.spacy -o model/vocab",
        "convert corpus/dev.spacy corpus/dev.spacy --format words",
        "config mine.cfg mine.cfg",
        "config model model/config.cfg",
        "import model/vocab model",
    ],
)
def test_no_command_replaces_an_input(command, workplace):
    before = contents(workplace)
    assert "the input" in run(*command.split(), code=1).stderr
    assert contents(workplace) == before


def test_an_earlier_output_beside_the_inputs_is_replaced(workplace):
    for command in ("evaluate model corpus/dev.spacy", "export corpus --format words"):
        for output in ("model/result.txt", "corpus/result.txt"):
            Path(output).write_text("Old.")
            run(*command.split(), "-o", output)
            assert Path(output).read_text() != "Old."


def test_saving_a_pipeline_deletes_nothing(workplace):
    (notes := Path("out/crf_tagger/notes.txt")).parent.mkdir(parents=True)
    notes.write_text("Mine.")
    for _ in range(2):
        run("calibrate", "model", "corpus/dev.spacy", "-o", "out")
    assert notes.read_text() == "Mine." and spacy.load("out")("Owls hunt.").has_annotation("DEP")


def test_a_pipeline_is_not_saved_over_other_work(workplace):
    shutil.copy("mine.cfg", "pool/config.cfg")
    other = spacy.blank("en")
    other.add_pipe("sentencizer")
    other.to_disk("other")
    before = contents(workplace)
    for output, message in (("pool", "config.cfg is not replaced"), ("other", "another pipeline")):
        assert message in run("calibrate", "model", "corpus/dev.spacy", "-o", output, code=1).stderr
    assert contents(workplace) == before


def test_a_full_disk_under_rank_is_named(workplace, monkeypatch):
    if Path("/dev/full").exists():
        assert (
            "space left on device: '/dev/full'"
            in run("rank", "model", "pool", "-o", "/dev/full", code=1).stderr
        )
    database = sqlite3.connect("")
    database.execute("PRAGMA max_page_count = 1")
    monkeypatch.setattr(sqlite3, "connect", lambda _: database)
    monkeypatch.setenv("SQLITE_TMPDIR", "scratch")
    assert "file in scratch: database or disk is full" in run("rank", "model", "pool", code=1).stderr
