"""A compacted pipeline fits its room, saves again unchanged, and learns on."""

import numpy
import pytest
import spacy
import torch
from spacy.tokens import Doc
from typer.testing import CliRunner

from spacy_dpstruct.cli import app
from spacy_dpstruct.models.compact import compact
from spacy_dpstruct.models.shim import shim_of

from ..pipeline.support import ROOT, annotations, bare, build, examples_of, sample, train
from ..released.outputs import TEXTS


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def megabytes(folder):
    return sum(map(len, files(folder).values())) / 1e6


def table(nlp):
    return shim_of(nlp.get_pipe("tok2vec").model.get_ref("embed")).module.table


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The folder, and the megabytes that its table takes."""
    nlp, examples = build("tag", listen=True, references=lambda vocab: sample(spacy.blank("en", vocab=vocab)))
    train(nlp, examples, 15)
    nlp.to_disk(folder := tmp_path_factory.mktemp("full"))
    return folder, table(nlp).vectors[: len(table(nlp).rows)].nbytes / 1e6


def test_with_room_to_spare_the_vectors_hardly_change(trained):
    full, nlp = spacy.load(trained[0]), spacy.load(trained[0])
    assert compact(nlp, 100) < megabytes(trained[0]) - 0.7 * trained[1]
    text = sample(nlp, "dev")[0].text
    numpy.testing.assert_allclose(nlp(text).tensor, full(text).tensor, atol=0.1)

    # Prediction and saving leave the table in bytes, and give just what its floats give.
    found, saved = nlp(text).tensor, nlp.to_bytes()
    held = [each for each in vars(table(nlp)).values() if isinstance(each, torch.Tensor)]
    assert sum(each.nbytes for each in held) < table(nlp).vectors.nbytes / 2
    shim_of(nlp.get_pipe("tok2vec").model.get_ref("embed")).module.derived.clear()
    assert (nlp(text).tensor == found).all() and nlp.to_bytes() == saved


def test_the_command_prunes_rare_features_to_fit_and_the_result_learns_on(trained, tmp_path):
    full = spacy.load(trained[0])
    room = compact(spacy.load(trained[0]), 100) - 0.18 * trained[1]
    arguments = ["compact", str(trained[0]), str(tmp_path / "small"), "--megabytes", str(room)]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    assert room - 0.002 < megabytes(tmp_path / "small") <= room
    assert "overwrites nothing" in CliRunner().invoke(app, arguments).output

    nlp = spacy.load(tmp_path / "small")
    assert {"", "wthe", "b0"} <= set(table(nlp).rows) < set(table(full).rows)
    assert table(nlp).rows[""] == 0 and not table(nlp).vectors[0].any()
    scores = [each.evaluate(examples_of(*sample(each)))["tag_acc"] for each in (full, nlp)]
    assert scores[1] > scores[0] - 0.05 > 0.5
    assert spacy.load(tmp_path / "small").get_pipe("tok2vec").model.to_bytes() == (
        (tmp_path / "small/tok2vec/model").read_bytes()
    )

    new = Doc(nlp.vocab, ["Жук", "flies"], tags=["NNP", "VBZ"])
    train(nlp, examples_of(new), 10)
    nlp.to_disk(tmp_path / "more")
    loaded = spacy.load(tmp_path / "more")
    assert "wжук" in table(loaded).rows
    assert [token.tag_ for token in loaded(new.text)] == ["NNP", "VBZ"]
    assert (loaded(new.text).tensor == nlp(bare(new)).tensor).all()


@pytest.mark.parametrize("room", [0.001, -1, float("nan")])
def test_too_little_room_is_refused_and_changes_nothing(trained, room):
    nlp = spacy.load(trained[0])
    before = nlp.to_bytes()
    with pytest.raises(ValueError, match="does not fit in"):
        compact(nlp, room)
    assert nlp.to_bytes() == before


def test_a_pipeline_without_our_layers_is_refused():
    with pytest.raises(ValueError, match="no trained layer"):
        compact(spacy.blank("en"), 100)


@pytest.mark.parametrize("name", ["layers", "words"])
def test_every_layer_of_format_1_can_be_compacted(name):
    full, nlp = (spacy.load(ROOT / "tests/released/format1" / name) for _ in range(2))
    compact(nlp, 100)
    text = TEXTS[name][0]
    assert annotations(nlp(text)) == annotations(full(text))
