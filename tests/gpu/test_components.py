"""Components trained on one device and used on another. Without a GPU, both are the CPU."""

import contextlib
from importlib.util import find_spec

import pytest
import spacy
from thinc.api import torch2xp, use_ops, xp2torch

from ..pipeline.support import annotations, bare, build, confidences, train
from .backends import GPU, ON_INTERPRETER, running_on

COMPONENTS = ["tag", "crf_ents", "semi_ents", "heads", "trees"]
CUPY = [*GPU, pytest.mark.skipif(not find_spec("cupy"), reason="needs CuPy")]


@contextlib.contextmanager
def spacy_on(backend):
    with running_on(backend) as device, use_ops("cupy" if device == "cuda" else "numpy"):
        yield device


def devices_of(nlp):
    shims = [shim for _, pipe in nlp.pipeline for node in pipe.model.walk() for shim in node.shims]
    return {parameter.device.type for shim in shims for parameter in shim.module.parameters()}


def assert_alike(doc, other, tolerance):
    assert annotations(doc) == annotations(other)
    assert confidences(doc) == pytest.approx(confidences(other), abs=tolerance)


@pytest.mark.parametrize(
    ("trained_on", "used_on"),
    [("copying", "cpu"), pytest.param("cuda", "cpu", marks=CUPY), pytest.param("cpu", "cuda", marks=CUPY)],
)
@pytest.mark.parametrize("component", COMPONENTS)
def test_train_save_and_load_elsewhere(component, trained_on, used_on, tmp_path):
    with spacy_on(trained_on) as device:
        nlp, examples = build(component, listen=True)
        first, last = (train(nlp, examples, steps)[component] for steps in (1, 40))
        assert last < first / 4
        assert devices_of(nlp) == {device}
        expected = nlp(bare(examples[0].reference))
        nlp.to_disk(tmp_path)
    with spacy_on(used_on) as device:
        loaded = spacy.load(tmp_path)
        assert devices_of(loaded) == {device}
        doc = spacy.tokens.Doc(loaded.vocab).from_bytes(bare(examples[0].reference).to_bytes())
        # cuDNN multiplies in TensorFloat-32.
        assert_alike(loaded(doc), expected, 0.01)
        (first_of_two, _), _ = loaded.get_pipe(component).kbest(loaded(bare(doc), disable=[component]), 2)
        assert annotations(first_of_two) == annotations(expected)
        assert train(loaded, [spacy.training.Example(bare(doc), doc)], 1)[component] < first / 4


@pytest.mark.parametrize("backend", [ON_INTERPRETER])
@pytest.mark.parametrize("component", COMPONENTS[1:])
def test_a_component_learns_and_annotates_alike_with_the_triton_kernels(component, backend):
    nlp, examples = build(component)
    train(nlp, examples, 5)
    outcomes = []
    for each in "cpu", backend:
        with spacy_on(each):
            outcomes.append((nlp.update(examples, sgd=False)[component], nlp(bare(examples[0].reference))))
    (loss, doc), (found_loss, found) = outcomes
    assert found_loss == pytest.approx(loss, abs=1e-4)
    assert_alike(found, doc, 1e-4)


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=CUPY)])
def test_arrays_pass_between_thinc_and_torch_without_a_copy(backend):
    with spacy_on(backend) as device:
        nlp, examples = build("tag")
        array = nlp.get_pipe("tag").model.predict([examples[0].predicted])
        tensor = xp2torch(array)
        assert tensor.device.type == device
        torch2xp(tensor).fill(7)
        assert (array == 7).all()
