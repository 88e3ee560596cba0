"""`spacy project run`, as a user calls it, in a copy of the project."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.train import keep_earlier, schedule

ROOT = Path(__file__).parents[2]

LOAD_BY_NAME = """
import json, spacy
from spacy_dpstruct.cli.analysis import analyse, as_text
nlp = spacy.load("en_dpstruct")
doc = nlp("The council approved a new bridge on Monday.")
print(json.dumps({
    "path": str(nlp.path),
    "factories": [nlp.get_pipe_meta(name).factory for name in nlp.pipe_names],
    "requirements": nlp.meta["requirements"],
    "max_steps": nlp.config["training"]["max_steps"],
    "annotated": [doc.has_annotation(name, require_complete=True) for name in ("TAG", "ENT_IOB", "DEP")],
    "shown": "".join(map(as_text, analyse(nlp, doc.text))),
}))
"""


@pytest.fixture
def project(tmp_path):
    project = tmp_path / "a project"
    shutil.copytree(ROOT / "scripts", project / "scripts")
    shutil.copy(ROOT / "project.yml", project)
    return project


def python(*arguments, cwd, status=0, **variables):
    # PIP_NO_INDEX makes any attempt to install build tools fail, as it would without a network.
    env = os.environ | {"OMP_NUM_THREADS": "1", "PIP_NO_INDEX": "1"} | variables
    result = subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def test_the_workflow_builds_a_wheel_that_loads_by_name(project, tmp_path):
    python("-m", "spacy", "project", "run", "all", ".", "--vars.max_steps", "7", cwd=project)
    scores = json.loads((project / "metrics/scores.json").read_text())
    assert 0 < scores["tag_acc"] <= 1

    (wheel,) = (project / "packages").iterdir()
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--target", site, wheel, cwd=tmp_path)
    shutil.rmtree(project / "training")
    loaded = json.loads(
        python("-c", LOAD_BY_NAME, cwd=project, PYTHONPATH=os.pathsep.join([str(site), str(ROOT)])).stdout
    )
    assert Path(loaded["path"]).is_relative_to(site)
    assert {"crf_tagger", "semicrf_segmenter", "eisner_parser", "cky_parser"} <= set(loaded["factories"])
    assert any(name.replace("-", "_").startswith("spacy_dpstruct") for name in loaded["requirements"])
    assert loaded["max_steps"] == 7
    assert all(loaded["annotated"])
    assert "Relation" in loaded["shown"]
    assert " council)" in loaded["shown"]


def test_a_broken_file_stops_the_workflow_and_no_earlier_corpus_is_trained_on(project):
    (project / "corpus").mkdir()
    (project / "corpus/defaults.json").write_text('{"config": "all", "lang": "en"}')
    (project / "it's broken.conllu").write_text("1\ttoo\tfew\n")
    variables = [
        "--vars.format",
        "conllu",
        "--vars.train",
        "it's broken.conllu",
        "--vars.dev",
        "it's broken.conllu",
    ]
    result = python("-m", "weasel", "run", "all", ".", *variables, cwd=project, status=1)
    assert "it's broken.conllu" in result.stderr
    assert "Traceback" not in result.stderr
    assert "scripts.train" not in result.stdout
    assert not (project / "corpus/defaults.json").exists()


def test_earlier_pipelines_are_kept(tmp_path):
    keep_earlier(tmp_path)
    (tmp_path / "model-best").mkdir()
    for run in "12":
        (tmp_path / "model-best/meta.json").write_text(run)
        keep_earlier(tmp_path)
    assert [file.read_text() for file in sorted(tmp_path.glob("earlier/*/model-best/meta.json"))] == [
        "1",
        "2",
    ]


@pytest.mark.parametrize("max_steps", [1, 7, 300, 1001, 20000])
def test_the_last_step_is_reached_and_evaluated(max_steps):
    overrides = schedule(max_steps, words=1000, config_steps=6000)
    assert (overrides["training.max_steps"], overrides["training.max_epochs"]) == (max_steps, 0)
    assert max_steps / overrides["training.eval_frequency"] in range(1, 7)


def test_only_a_small_corpus_shortens_the_configs_schedule():
    assert schedule(0, words=1400, config_steps=6000)["training.max_steps"] == 300
    assert schedule(0, words=200_000, config_steps=6000) == {}
    assert schedule(0, words=1400, config_steps=20) == {}
