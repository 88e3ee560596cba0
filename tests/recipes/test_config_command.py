"""`spacy dpstruct config`."""

import re
from importlib.util import find_spec

import pytest
import spacy
from spacy.cli.init_config import init_config
from spacy.cli.train import train
from spacy.training import Example
from spacy.training.initialize import init_nlp
from spacy.util import load_config, load_model_from_config, registry
from typer.testing import CliRunner

from spacy_dpstruct.cli import app
from spacy_dpstruct.recipes.configs import find_config, make_config, shipped_configs


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, (result.output, result.exception)
    return result.output


def test_without_a_name_it_lists_the_configs():
    lines = run("config").splitlines()
    assert [line.split()[0] for line in lines] == list(shipped_configs())
    assert {"ud", "papers/hmm"} <= set(shipped_configs()) and all(line.endswith(".") for line in lines)


def test_a_corpus_of_one_batch_is_scored_before_its_epochs_run_out():
    configs = [load_config(find_config(name)) for name in shipped_configs()]
    if find_spec("spacy_transformers"):
        configs.append(make_config("ner_crf", transformer="any"))
    for training in (config["training"] for config in configs):
        assert not 0 < training.get("max_epochs", 0) <= training["eval_frequency"]


def test_the_config_is_complete_and_keeps_its_variables(tmp_path):
    run("config", "ud", tmp_path / "new/ud.cfg", "--lang", "zh", "--training.max_steps", 70)
    config = load_config(tmp_path / "new/ud.cfg")
    assert config["training"]["optimizer"]["learn_rate"]["steps"] == "${training.max_steps}"
    assert config["training"]["max_steps"] == 70
    assert [token.text for token in load_model_from_config(config).make_doc("北京")] == ["北", "京"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("parser a.cfg", "Unknown config 'parser'"),
        ("ud", "OUTPUT"),
        ("ud notes.txt", "ends in .cfg"),
        ("ud a.cfg --lang qq", "--lang qq"),
        ("ud a.cfg --step 3", "saved pipeline"),
        ("ud a.cfg --components.pos.target colour", "'colour'"),
        ("papers/hmm a.cfg --transformer bert", "no encoder"),
    ],
)
def test_a_mistake_is_explained_and_the_old_file_stays(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.cfg").write_text("old")
    assert message in run("config", *arguments.split(), status=1)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_run_goes_on_with_its_weights_and_the_rest_of_its_schedule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("corpus", "sample", ".")
    paths = ["--paths.train", "dev.spacy", "--paths.dev", "dev.spacy"]
    run("config", "ner_crf", "0.cfg", *paths, "--training.max_steps", 10, "--training.max_epochs", 4)
    with pytest.warns(UserWarning, match="model-best will be the model of step 0"):
        train("0.cfg", "0")  # an epoch is one batch, so this stops in step 3
    assert "at step 3 " in run("config", "0/model-last", "1.cfg")
    saved, continued = spacy.load("0/model-last"), init_nlp(load_config("1.cfg"))
    assert continued.get_pipe("crf_tagger").model.to_bytes() == saved.get_pipe("crf_tagger").model.to_bytes()
    assert continued.config["training"]["score_weights"] == saved.config["training"]["score_weights"]
    train("1.cfg", "1")
    assert "at step 6 " in run("config", "1/model-last", "2.cfg")
    training = load_config("2.cfg", interpolate=True)["training"]
    assert training["max_steps"] == 4
    assert registry.resolve({"x": training["optimizer"]})["x"].learn_rate == pytest.approx(0.004 * 0.4)
    assert "at step 0 " in run("config", "1/model-last", "3.cfg", "--step", 7)  # it has finished
    assert load_config("3.cfg")["training"]["max_steps"] == 10
    assert "give --step 0" in run("config", "1/model-last", "4.cfg")
    assert "give --step 0" not in run("config", "1/model-last", "4.cfg", "--step", 0)
    training = load_config("4.cfg")["training"]
    assert (training["max_steps"], training["optimizer"]["learn_rate"]["start"]) == (10, 0)


@pytest.mark.filterwarnings("error::UserWarning")
def test_spacys_gpu_preset_sends_its_users_here():
    pytest.importorskip("spacy_transformers")
    advice = "spacy dpstruct config NAME OUTPUT.cfg --transformer"
    nlp = load_model_from_config(init_config(pipeline=["crf_tagger"], gpu=True))
    nlp.get_pipe("crf_tagger").add_label("NN")
    with pytest.warns(UserWarning, match=advice):
        nlp.initialize()


def test_a_changed_target_is_scored():
    config = make_config("ner_crf", overrides={"components.crf_tagger.target": "spans"})
    nlp = load_model_from_config(config, auto_fill=True)
    nlp.get_pipe("crf_tagger").add_label("GENE")
    nlp.initialize()
    weights = nlp.config["training"]["score_weights"]
    assert (weights["spans_sc_f"], weights["ents_f"]) == (1.0, None)


def test_a_pipeline_from_a_mixture_trains_on_one_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("corpus", "sample", ".")
    config = make_config("ner_crf")
    config["paths"]["taught"] = None
    readers = {
        key: {"@readers": "spacy_dpstruct.Corpus.v1", "path": f"${{paths.{key}}}"}
        for key in ("train", "taught")
    }
    mixture = {
        "@readers": "spacy_dpstruct.Mixture.v1",
        "corpora": readers,
        "shares": dict.fromkeys(readers, 1),
    }
    config["corpora"]["train"] = mixture
    nlp = load_model_from_config(config)
    nlp.get_pipe("crf_tagger").add_label("PERSON")
    nlp.get_pipe("crf_tagger").initialize(lambda: [Example(nlp.make_doc("x"), nlp.make_doc("x"))])
    nlp.to_disk("mixed")
    assert "--paths.train train.spacy --paths.dev dev.spacy" in run("config", "mixed", "more.cfg")
    steps = {"training.max_steps": 1, "training.eval_frequency": 1}
    train("more.cfg", "more", overrides={"paths.train": "dev.spacy", **steps})
    assert spacy.load("more/model-last").meta["performance"]["ents_f"] is not None
    run("config", "mixed", "both.cfg", "--paths.taught", "test.spacy")
    assert load_config("both.cfg")["corpora"]["train"] == mixture
    run("config", "en_dpstruct_sm", "ready.cfg")
    assert set(re.findall(r"paths\.(\w+)", str(load_config("ready.cfg")["corpora"]))) == {"train", "dev"}
