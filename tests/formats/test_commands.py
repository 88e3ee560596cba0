import errno
import io
import json
import shutil
from pathlib import Path

import pytest
import spacy
from spacy.cli import app
from spacy.cli.apply import apply
from spacy.training import Example
from spacy.util import registry
from typer.testing import CliRunner

from spacy_dpstruct.formats import read_corpus
from spacy_dpstruct.formats.table import FORMATS, WRITERS

from .samples import COLUMNS, CONLLU


@pytest.fixture
def run(tmp_path, monkeypatch):
    registry.cli.get_all()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gold.conllu").write_text(CONLLU, encoding="utf-8")
    return lambda command: CliRunner().invoke(app, ["dpstruct", *command.split()], catch_exceptions=False)


def test_the_help_names_every_format(run):
    # The help spells them out, so that spaCy's other commands need not import every reader.
    for command, names in (
        ("convert", FORMATS.keys() - {"prodigy", "doccano", "label-studio"}),
        ("export", WRITERS),
    ):
        said = "".join(run(f"{command} --help").stdout.replace("│", "").split())
        assert all(name in said for name in names)


def test_convert_then_export(run):
    said = run("convert gold.conllu new/gold.spacy --format conllu").stdout
    assert "9 words" in said
    assert "entities: 2 (PER 1, LOC 1)" in said
    assert "tree: (S (NP (NNP Zoë))" in said
    assert run("export new/gold.spacy --format conllu").stdout_bytes == CONLLU.encode()
    assert run("export new/gold.spacy --format columns --columns word,pos").stdout.startswith("Zoë\tPROPN\n")


def test_export_joins_a_folders_shards_in_the_order_of_their_names(run, tmp_path):
    for name, word in [("1", "second"), ("0", "first")]:
        (tmp_path / "one.txt").write_text(f"{word} O\n")
        run(f"convert one.txt shards/{name}.spacy --format columns")
    (tmp_path / "shards/notes.txt").write_text("no corpus")
    lines = run("export shards --format conllu").stdout.splitlines()
    assert [line for line in lines if line.startswith(("# sent_id", "# text"))] == [
        *("# sent_id = 1", "# text = first"),
        *("# sent_id = 2", "# text = second"),
    ]
    (tmp_path / "shards/2.spacy").write_text("cut")
    result = run("export shards --format conllu")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "2.spacy is damaged" in result.stderr


def test_broken_file_leaves_the_output_alone(run, tmp_path):
    (tmp_path / "bad.txt").write_text(COLUMNS * 20 + "oops\n", encoding="utf-8")
    (tmp_path / "old.spacy").write_text("old")
    for output in ("old.spacy", "new.spacy"):
        result = run(f"convert bad.txt {output} --format columns")
        assert (result.exit_code, result.stdout) == (1, "")
        assert result.stderr.startswith("Error: bad.txt, line 221: expected 3 columns")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.txt", "gold.conllu", "old.spacy"]
    assert (tmp_path / "old.spacy").read_text() == "old"


@pytest.mark.parametrize(
    "command",
    ["convert gold.conllu old.spacy --format conllu", "export gold.spacy --format jsonl -o old.jsonl"],
)
def test_full_disk_leaves_the_output_alone(run, tmp_path, monkeypatch, command):
    def fill_disk(path, mode="r", *arguments, real=Path.open, **options):
        if mode != "wb":
            return real(path, mode, *arguments, **options)
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    run("convert gold.conllu gold.spacy --format conllu")
    output = tmp_path / next(word for word in command.split() if word.startswith("old"))
    output.write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", fill_disk)
        assert f"No space left on device: '{output.name}'" in run(command).stderr
    assert (output.read_text(), len(list(tmp_path.iterdir()))) == ("old", 3)
    assert run(command).exit_code == 0
    assert output.read_bytes() != b"old"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("convert none.conllu a.spacy --format conllu", "none.conllu: No such file"),
        ("convert a.spacy gold.conllu --format conllu", "ends in .spacy"),
        ("convert gold.conllu a.spacy --format xml", "must be one of"),
        ("convert gold.conllu a.spacy --format conllu --lang klingon", "--lang klingon"),
        ("convert gold.conllu a.spacy --format conllu --encoding utf-9", "'utf-9'"),
        ("convert gold.conllu a.spacy --format conllu --columns word", "only for --format columns"),
        ("convert gold.conllu a.spacy --format conllu --sentences-per-doc 0", "at least 1"),
        ("export gold.conllu --format conllu", "gold.conllu is damaged, or is not a .spacy file"),
        ("convert gold.conllu a.spacy --format conllu --strip (", "regular expression"),
        ("export a.spacy --format conllu -o a.spacy", "no .spacy file"),
        ("export . --format conllu", "is no .spacy file and holds none"),
        ("export none.spacy --format conllu", "none.spacy"),
    ],
)
def test_mistakes_get_one_line(run, command, cause):
    result = run(command)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert cause in result.stderr


def test_export_writes_a_pipelines_confidences(run, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "released" / "format1" / "layers.spacy", tmp_path)
    records = map(json.loads, run("export layers.spacy --format prodigy").stdout.splitlines())
    scores = [span["score"] for record in records for span in record["spans"]]
    assert scores
    assert all(0 < score <= 1 for score in scores)


def test_warnings_are_plain_lines(run, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "Hi"}\n')
    result = run("convert a.jsonl a.spacy --format jsonl")
    assert result.exit_code == 0
    assert result.stderr.startswith("Warning: a.jsonl: 1 line(s)")


@pytest.fixture
def annotated(run, tmp_path):
    """The sample after `spacy apply` with an untrained parser and a wrong POS for every word."""
    nlp = spacy.blank("en")
    nlp.add_pipe("attribute_ruler").add([[{}]], {"POS": "NOUN"})
    examples = [Example(doc.copy(), doc) for doc in read_corpus("gold.conllu", "conllu", nlp)]
    nlp.add_pipe("eisner_parser").initialize(lambda: examples, nlp=nlp)
    nlp.to_disk("model")
    run("convert gold.conllu in.spacy --format conllu --without-gold")
    apply(tmp_path / "in.spacy", tmp_path / "out.spacy", "model", "text", 1, 1)
    return run("export out.spacy --format conllu").stdout


def test_annotated_file_keeps_ids_comments_lemmas_and_multiword_tokens(annotated):
    def kept(text):
        lines = [line for line in text.splitlines() if not line.startswith(("# constituency", "1.1"))]
        return [line.split("\t")[:3] for line in lines]

    assert kept(annotated) == kept(CONLLU)
    assert annotated.count("\t0\troot\t") == 2


def test_udtools_scores_the_annotated_file(annotated):
    udeval = pytest.importorskip("udtools.udeval")
    gold, system = (udeval.load_conllu(io.StringIO(text), "sample", {}) for text in (CONLLU, annotated))
    scores = udeval.evaluate(gold, system)
    assert [scores[name].f1 for name in ("Tokens", "Sentences", "Words", "Lemmas", "UPOS")] == [1, 1, 1, 1, 0]
