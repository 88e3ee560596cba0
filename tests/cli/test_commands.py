"""`spacy dpstruct evaluate`, `calibrate` and `debug`."""

import json
import random
import re

import pytest
import spacy
from spacy.tokens import Doc, DocBin
from typer.testing import CliRunner

from spacy_dpstruct.cli import app

from ..pipeline.support import ROOT, annotations, build, flattened, gold, with_spans


def run(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == code, (result.output, result.exception)
    return result


def test_evaluate_gives_every_score_as_tables_and_json(project, model_path, tmp_path):
    data = project / "corpus/test.spacy"
    tables = run("evaluate", model_path, data, "--output", tmp_path / "out/scores.json").stdout
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    for key in ("token_f", "sents_f", "tag_acc", "ents_f", "dep_uas", "dep_las", "constituents_f"):
        assert scores[key] > 0.5 and re.search(rf"{key} +{100 * scores[key]:.2f}", tables)
    assert all(re.search(rf"^{label} ", tables, re.M) for label in ("NN", "GPE", "nsubj", "NP"))
    assert len(scores["calibration"]) == 5
    given = json.loads(run("evaluate", model_path, data, "--gold-words", "--gold-sentences", "--json").stdout)
    assert "sents_f" not in given and "token_f" not in given and given["dep_las"] > 0.5


def test_calibrate_passes_over_a_component_without_labels(tmp_path):
    with pytest.warns(UserWarning, match="no labels"):
        nlp, _ = build("tag", "pos", references=lambda vocab: [Doc(vocab, ["x", "x"], tags=["A", "B"])])
    nlp.to_disk(tmp_path / "model")
    DocBin(docs=[Doc(nlp.vocab, ["x", "x"], tags=["A", "B"])]).to_disk(tmp_path / "dev.spacy")
    run("calibrate", tmp_path / "model", tmp_path / "dev.spacy")
    assert spacy.load(tmp_path / "model").get_pipe("pos").temperature == 1.0


def test_calibrate_finds_the_temperature_of_a_known_error_rate(tmp_path):
    """The model gives A odds of e**4 everywhere, and is right 4 times in 5: the temperature is 4 / log 4."""
    nlp, _ = build("tag", references=lambda vocab: [Doc(vocab, ["x", "x"], tags=["A", "B"])])
    flattened(nlp.get_pipe("tag")).emissions.bias.data[0] = 4.0
    nlp.to_disk(tmp_path / "model")
    tags = random.Random(0).sample(["A"] * 400 + ["B"] * 100, 500)
    DocBin(docs=[Doc(nlp.vocab, ["x"] * 500, tags=tags)]).to_disk(data := tmp_path / "dev.spacy")

    def calibration():
        return json.loads(run("evaluate", tmp_path / "model", data, "--json").stdout)["calibration"]["tag"]

    assert calibration()["error"] == pytest.approx(0.982 - 0.8, abs=0.005)
    run("calibrate", tmp_path / "model", data)
    after = calibration()
    assert after["temperature"] == pytest.approx(2.885, rel=0.02) and after["error"] < 0.06
    assert [row["count"] for row in after["bins"]] == [50] * 10


def test_calibrate_changes_no_annotation(project, model_path, trained, tmp_path):
    assert (
        "fitted" in run("calibrate", model_path, project / "corpus/test.spacy", "-o", tmp_path / "new").stdout
    )
    calibrated, text = spacy.load(tmp_path / "new"), "The bank in Lisbon opened on Monday."
    assert calibrated.get_pipe("eisner_parser").temperature != trained.get_pipe("eisner_parser").temperature
    assert annotations(calibrated(text)) == annotations(trained(text))


def test_errors_are_one_line(model_path, trained, tmp_path):
    DocBin(docs=[trained.make_doc("No gold here")]).to_disk(tmp_path / "plain.spacy")
    assert "No temperature" in run("calibrate", model_path, tmp_path / "plain.spacy", code=1).stderr
    assert "missing.spacy" in run("evaluate", model_path, tmp_path / "missing.spacy", code=1).stderr


def test_debug_counts_what_cannot_be_learnt_as_it_stands(tmp_path):
    vocab = spacy.blank("en").vocab
    crossing = Doc(
        vocab, ["What", "try", "doing", "?"], heads=[2, 1, 1, 1], deps=["obj", "ROOT", "xcomp", "punct"]
    )
    glued = with_spans(Doc(vocab, ["Ex", "Rome"], [False, False], ents=["O", "B-GPE"]))
    DocBin(docs=[gold(vocab), crossing, glued]).to_disk(data := tmp_path / "data.spacy")
    limits = ["--components.semicrf_segmenter.max_width", "1", "--components.cky_parser.max_length", "5"]
    output = run(
        "debug", ROOT / "configs/all.cfg", "--paths.train", data, "--paths.dev", data, *limits
    ).stdout
    tables = {table.split("  ")[0].strip(): table for table in output.split("\n\n")}
    for table, row, count in [
        ("eisner_parser", "crossing arcs", 1),
        ("eisner_parser", "sentences with no gold", 1),
        ("semicrf_segmenter", "spans wider than max_width", 2),
        ("semicrf_segmenter", "annotations misaligned", 1),
        ("cky_parser", "sentences longer than max_length", 2),
        ("labels of semicrf_segmenter", "GPE", 3),
    ]:
        assert re.search(rf"^{row}\D+{count} +{count}$", tables[table], re.M), (row, tables[table])
