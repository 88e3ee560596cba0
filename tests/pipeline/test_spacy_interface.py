"""What a component tells spaCy about itself, and spaCy's methods of a trainable pipe."""

import json
import pickle
import subprocess
import sys

import numpy
import pytest
import spacy
from spacy.pipeline import TrainablePipe

from spacy_dpstruct.components import building

from .support import ENCODER, ROOT, VARIANTS, build, loss_of, scramble


def test_a_blank_pipeline_imports_next_to_nothing_of_ours():
    code = "import spacy, sys; spacy.blank('en'); print(*(m for m in sys.modules if 'dpstruct' in m))"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "spacy_dpstruct.components.factories" in modules and len(modules) <= 15


def test_classes_and_folders_stay_shallow():
    classes = [
        each for each in vars(building).values() if isinstance(each, type) and issubclass(each, TrainablePipe)
    ]
    assert len(classes) > 5 and max(each.__mro__.index(TrainablePipe) for each in classes) <= 3
    assert max(len(list(folder.glob("*.py"))) for folder in (ROOT / "spacy_dpstruct").glob("**")) <= 25


@pytest.mark.parametrize("variant", VARIANTS)
def test_score_weights_follow_the_target(variant):
    factory, settings, score = VARIANTS[variant]
    nlp = spacy.blank("en")
    nlp.add_pipe(factory, config=settings)
    weighted = {key for key, weight in nlp.config["training"]["score_weights"].items() if weight}
    assert weighted - {"dep_uas"} == {score}


def test_assigns_follows_the_target_also_after_renaming_and_pickling():
    nlp, _ = build("sents", "pos", "crf_ents")
    nlp.add_pipe("crf_tagger", "own", config={"target": "spans", "spans_key": "genes"})
    nlp.rename_pipe("pos", "upos")
    summary = pickle.loads(pickle.dumps(nlp)).analyze_pipes()["summary"]
    assert {name: row["assigns"][0] for name, row in summary.items()} == {
        "sents": "token.is_sent_start",
        "upos": "token.pos",
        "crf_ents": "doc.ents",
        "own": "doc.spans",
    }
    assert "spans_genes_f" in summary["own"]["scores"]


@pytest.mark.parametrize("variant", ["tag", "semi_ents", "heads", "trees"])
def test_get_loss_gives_the_gradient_of_the_vectors_and_trains_nothing(variant):
    nlp, examples = build(variant)
    pipe, docs = scramble(nlp.get_pipe(variant)), [example.predicted for example in examples]
    vectors = pipe.model.predict(docs)
    loss, gradient = pipe.get_loss(examples, vectors)
    step = 0.01 * gradient / numpy.linalg.norm(gradient)
    above, below = (pipe.get_loss(examples, vectors + each)[0] for each in (step, -step))
    assert above - below == pytest.approx(2 * (gradient * step).sum(), rel=0.02)
    assert pipe.get_loss(examples, pipe.predict(docs))[0] == pytest.approx(loss)
    assert all(parameter.grad is None for parameter in pipe.shim.module.parameters())
    assert loss_of(nlp, variant, *examples) == pytest.approx(loss, rel=1e-4)


def test_unsupported_methods_say_so():
    nlp, examples = build("tag")
    with pytest.raises(NotImplementedError, match="Call add_label"):
        nlp.get_pipe("tag").set_output(20)
    with pytest.warns(UserWarning, match="does not support rehearse"):
        nlp.rehearse(examples, sgd=nlp.resume_training())


def test_an_untrained_component_names_the_ready_pipeline():
    nlp = spacy.blank("en")
    nlp.add_pipe("cky_parser", config={"model": {"tok2vec": ENCODER}})
    with pytest.raises(ValueError, match=r"needs training.*en_dpstruct_sm"):
        nlp("Owls hunt.")


@pytest.mark.parametrize("temperature", [0, -1.5, float("nan"), "hot"])
def test_a_saved_temperature_is_checked(temperature, tmp_path):
    build("tag")[0].to_disk(tmp_path)
    cfg = tmp_path / "tag/cfg"
    cfg.write_text(json.dumps(json.loads(cfg.read_text()) | {"temperature": temperature}))
    with pytest.raises(ValueError, match="Cannot load the component 'tag'"):
        spacy.load(tmp_path)


def test_a_confidence_cannot_be_set(trained):
    doc = trained("Anna Berg left Lisbon.")
    with pytest.raises(AttributeError, match="cannot be set"):
        doc[0:2]._.confidence = 0.9
    with pytest.raises(AttributeError, match="cannot be set"):
        doc[0]._.tag_confidence = 0.9
