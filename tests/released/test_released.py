"""What an earlier release saved opens with the same output. Migrate in the loader; never remake a folder."""

import json
import re
import shutil
from pathlib import Path

import pytest
import spacy
from spacy.tokens import DocBin
from spacy.vocab import Vocab

import spacy_dpstruct
from spacy_dpstruct.components.saving import FORMAT

from .outputs import PIPELINES, TEXTS, after_each_component, losses_on, output

HERE = Path(__file__).parent
SAVED = [f"format{version}/{name}" for version in range(1, FORMAT + 1) for name in PIPELINES[version]]


def expected(saved):
    return json.loads((HERE / f"{saved}.json").read_text())


def assert_same(outputs, wanted):
    for ours, theirs in zip(outputs, wanted, strict=True):
        assert json.loads(ours["exact"]) == json.loads(theirs["exact"])
        assert ours["probabilities"] == pytest.approx(theirs["probabilities"], abs=1e-3)


@pytest.mark.parametrize("saved", SAVED)
def test_a_pipeline_gives_the_same_output_and_saves_again(saved, tmp_path):
    spacy.load(HERE / saved).to_disk(tmp_path)
    for folder in (HERE / saved, tmp_path):
        outputs, _ = after_each_component(spacy.load(folder), TEXTS[Path(saved).name])
        for name, wanted in expected(saved).items():
            assert_same(outputs[name], wanted)


@pytest.mark.parametrize("saved", SAVED)
def test_docs_open_whole(saved):
    spacy_dpstruct.register_extensions()
    docs = DocBin().from_disk(HERE / f"{saved}.spacy").get_docs(Vocab())
    assert_same(map(output, docs), expected(saved).popitem()[1])


def test_saved_marginals_still_teach():
    nlp, losses = spacy.load(HERE / "format2/compact"), json.loads((HERE / "format2/losses.json").read_text())
    assert losses_on(nlp, DocBin().from_disk(HERE / "format2/compact.spacy")) == pytest.approx(
        losses, rel=1e-3
    )


def test_a_newer_format_is_refused(tmp_path):
    shutil.copytree(HERE / "format1/words", folder := tmp_path / "newer")
    cfg = folder / "semicrf_segmenter/cfg"
    cfg.write_text(json.dumps(json.loads(cfg.read_text("utf-8")) | {"format": FORMAT + 1}))
    with pytest.raises(ValueError, match="needs a newer spacy_dpstruct"):
        spacy.load(folder)


def test_every_layer_is_in_a_saved_pipeline():
    name = r'"(spacy_dpstruct\.[A-Z]\w+\.v\d+)"'
    layers = set(re.findall(name, (HERE.parents[1] / "pyproject.toml").read_text())) - {
        "spacy_dpstruct.Corpus.v1",
        "spacy_dpstruct.Mixture.v1",
    }
    assert layers <= {
        found for file in HERE.rglob("config.cfg") for found in re.findall(name, file.read_text())
    }
