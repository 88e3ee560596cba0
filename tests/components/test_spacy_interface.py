"""What a component tells spaCy about itself, and spaCy's methods of a trainable pipe."""

import json
import subprocess
import sys

import numpy
import pytest
import spacy
from spacy.pipeline import TrainablePipe

from spacy_dpstruct.components import building
from spacy_dpstruct.models.shim import Prepared
from spacy_dpstruct.tasks.task import Task
from spacy_dpstruct.tasks.thresholds import Thresholding

from ..pipeline.support import ENCODER, VARIANTS, build, gold, loss_of, scramble, with_spans


def test_a_blank_pipeline_imports_next_to_nothing_of_ours():
    code = "import spacy, sys; spacy.blank('en'); print(*(m for m in sys.modules if 'dpstruct' in m))"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "spacy_dpstruct.components.factories" in modules and len(modules) <= 15


def test_classes_stay_shallow():
    pipes = [
        each for each in vars(building).values() if isinstance(each, type) and issubclass(each, TrainablePipe)
    ]
    assert len(pipes) > 5 and max(each.__mro__.index(TrainablePipe) for each in pipes) <= 3
    lowest = [task for child in Task.__subclasses__() for task in child.__subclasses__()]
    assert len(lowest) > 3 and not any(task.__subclasses__() for task in lowest)


def weighted(nlp):
    return {key: weight for key, weight in nlp.config["training"]["score_weights"].items() if weight}


@pytest.mark.parametrize("variant", VARIANTS)
def test_training_weights_the_score_of_the_target(variant):
    assert set(weighted(build(variant)[0])) - {"dep_uas"} == {VARIANTS[variant][2]}


def test_score_weights_follow_the_spans_key_and_keep_what_others_may_give():
    def references(vocab):
        return [with_spans(gold(vocab), genes=[(0, 1, "GENE")])]

    nlp, examples = build("crf_spans", spans_key="genes", references=references)
    assert weighted(nlp) == {"spans_genes_f": 1.0}
    nlp.add_pipe("attribute_ruler")
    nlp.config["training"]["score_weights"]["pos_acc"] = 1.0
    nlp.initialize(lambda: examples)
    assert weighted(nlp) == {"spans_genes_f": 0.5, "pos_acc": 0.5}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_factory_declares_what_each_of_its_targets_assigns_and_scores(variant):
    factory, settings, score = VARIANTS[variant]
    nlp = spacy.blank("en")
    target = nlp.add_pipe(factory, config=settings).target
    summary = nlp.analyze_pipes()["summary"][factory]
    assert set(target.assigns) <= set(summary["assigns"]) and score in summary["scores"]


@pytest.mark.parametrize("setting", [{"max_length": "long"}, {"overwite": True}, {"pseudo_projective": True}])
def test_spacy_checks_a_factorys_settings(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        spacy.blank("en").add_pipe("mst_parser", config=setting)


def test_a_misspelt_method_of_a_protocol_is_refused():
    class Spans(Thresholding):
        def candidate(self, scored, min_probability): ...

    class Lexicon(Prepared):
        def perpare(self, segments): ...

    for kind, name in (Spans, "candidates"), (Lexicon, "prepare"):
        with pytest.raises(TypeError, match=name):
            kind()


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


@pytest.mark.parametrize("version", ["two", None, 0, 1.5, [2]])
def test_a_damaged_format_is_called_damaged(version, tmp_path):
    build("tag")[0].to_disk(tmp_path)
    cfg = tmp_path / "tag/cfg"
    cfg.write_text(json.dumps(json.loads(cfg.read_text()) | {"format": version}))
    with pytest.raises(ValueError, match=r"tag.cfg: the file is damaged: its format is"):
        spacy.load(tmp_path)


@pytest.mark.parametrize("component", ["tok2vec", "tag"])
def test_damaged_weights_name_their_file(component, tmp_path):
    build("tag", listen=True)[0].to_disk(tmp_path)
    data = (file := tmp_path / component / "model").read_bytes()
    flipped = data[:-200] + bytes(255 - byte for byte in data[-200:-100]) + data[-100:]
    for damaged in b"", data[: len(data) // 2], b"\xc1" + data, b"\x07", flipped:
        file.write_bytes(damaged)
        with pytest.raises(ValueError, match=rf"Cannot load .*{component}.model.*: \S"):
            spacy.load(tmp_path)


def test_a_confidence_cannot_be_set(trained):
    doc = trained("Anna Berg left Lisbon.")
    with pytest.raises(AttributeError, match="cannot be set"):
        doc[0:2]._.confidence = 0.9
    with pytest.raises(AttributeError, match="cannot be set"):
        doc[0]._.tag_confidence = 0.9
