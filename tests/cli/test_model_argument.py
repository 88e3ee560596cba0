"""Wherever a command takes a MODEL, that is an installed package's name or a folder."""

import shutil
import sys
from pathlib import Path

import pytest
from spacy.tokens import Doc, DocBin

from ..pipeline.support import build, flattened
from .test_commands import run

INIT = """from spacy.util import load_model_from_init_py

def load(**overrides):
    return load_model_from_init_py(__file__, **overrides)
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """A tagger as the package en_tiny, and in a folder that has the name of another installed package."""
    monkeypatch.chdir(tmp_path)
    nlp, _ = build("tag", references=lambda vocab: [Doc(vocab, ["x", "x"], tags=["A", "B"])])
    flattened(nlp.get_pipe("tag")).emissions.bias.data[0] = 4.0
    nlp.meta["name"] = "tiny"
    nlp.to_disk("tqdm")
    shutil.copytree("tqdm", "site/en_tiny/en_tiny-0.0.0")
    shutil.copy("tqdm/meta.json", "site/en_tiny")
    Path("site/en_tiny/__init__.py").write_text(INIT)
    Path("site/en_tiny-0.0.0.dist-info").mkdir()
    Path("site/en_tiny-0.0.0.dist-info/METADATA").write_text("Name: en_tiny\nVersion: 0.0.0\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    DocBin(docs=[Doc(nlp.vocab, ["x"] * 5, tags=list("AAAAB"))]).to_disk("dev.spacy")
    Path("texts.txt").write_text("x x\n")
    yield
    sys.modules.pop("en_tiny", None)


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize("model", ["en_tiny", "tqdm"])
def test_every_command_takes_a_package_or_a_folder(model):
    for command, said in [
        ("evaluate {} dev.spacy", "80.00"),
        ("calibrate {} dev.spacy -o calibrated", "fitted"),
        ("compact {} small --megabytes 5", "Saved"),
        ("annotate {} texts.txt annotated --workers 1", "2 words"),
        ("rank {} texts.txt --component tag", '"x x"'),
        ("weights {}", "transitions"),
        ("config {} further.cfg", "will go on from"),
    ]:
        assert said in run(*command.format(model).split()).stdout
    own = "tqdm" if model == "tqdm" else "site/en_tiny/en_tiny-0.0.0"
    assert "is the input" in run("evaluate", model, "dev.spacy", "-o", f"{own}/config.cfg", code=1).stderr
