"""Every shipped config on a second device, simulated or real, and from a second thread."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
import spacy
import torch
from spacy.training.initialize import init_nlp
from thinc.api import get_current_ops

from spacy_dpstruct.models.encode.bilstm import build_bilstm
from spacy_dpstruct.models.shim import ModuleShim
from spacy_dpstruct.recipes.configs import make_config
from spacy_dpstruct.structures import DependencyTree

from ..pipeline.support import annotations
from ..project.test_ready_pipeline import NEWS
from ..recipes.test_configs import CONFIGS, NAMES, TASKS, assert_learns_and_reloads, corpus_paths, narrowed
from .simulated import simulated
from .test_components import CUPY, assert_alike, spacy_on

CASES = [
    *((name, "cuda", simulated) for name in NAMES if "bert" not in name),
    ("all", "mps", simulated),
    *(pytest.param(name, "cuda", spacy_on, marks=CUPY) for name in NAMES),
]


def devices_of(nlp):
    models = [pipe.model for _, pipe in nlp.pipeline if hasattr(pipe, "model")]
    shims = [shim for model in models for node in model.walk() for shim in node.shims]
    states = [shim.module.state_dict().values() for shim in shims if isinstance(shim, ModuleShim)]
    return {each.device.type for state in states for each in state if each.is_floating_point()}


def in_another_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def examples_for(nlp):
    (reader,) = spacy.util.resolve_dot_names(nlp.config.interpolate(), ["corpora.dev"])
    return list(reader(nlp))


def annotate(nlp):
    docs = [example.predicted for example in examples_for(nlp)]
    return [annotations(doc) for doc in nlp.pipe([*docs, nlp.make_doc(f"{docs[0].text}\n\n{docs[0].text}")])]


@pytest.mark.parametrize(("name", "kind", "device"), CASES)
def test_a_config_trains_annotates_saves_and_loads(name, kind, device, request, tmp_path):
    overrides = corpus_paths(name, tmp_path) | {"system.gpu_allocator": None}
    if "bert" in name:
        overrides["components.transformer.model.name"] = request.getfixturevalue("tiny_bert")
    config = spacy.util.load_config(CONFIGS / f"{name}.cfg", overrides=overrides)
    narrowed(config["components"])
    with device(kind):
        nlp = init_nlp(config)
        optimizer, annotating = nlp.resume_training(), config["training"].get("annotating_components", [])

        def update():
            return nlp.update(examples_for(nlp), sgd=optimizer, drop=0.1, annotates=annotating)

        assert numpy.isfinite([float(each) for each in (update() | in_another_thread(update)).values()]).all()
        assert devices_of(nlp) == {"cpu" if kind == "mps" else kind}
        with nlp.use_params(optimizer.averages):
            expected = annotate(nlp)
            nlp.to_disk(tmp_path / "model")
        loaded = spacy.load(tmp_path / "model")
        assert devices_of(loaded) == devices_of(nlp)
        assert in_another_thread(annotate, loaded) == expected


@pytest.mark.parametrize("name", [pytest.param(name, marks=CUPY) for name in TASKS])
def test_a_task_learns_on_a_transformer_on_a_gpu(name, request, tmp_path):
    transformer = request.getfixturevalue("tiny_bert")
    config = make_config(name, transformer=transformer, overrides=corpus_paths(name, tmp_path))
    with spacy_on("cuda"):
        assert_learns_and_reloads(config, 0.02, tmp_path)


@pytest.mark.parametrize("kind", [pytest.param("cuda", marks=CUPY)])
def test_the_ready_pipeline_annotates_as_on_a_cpu(kind):
    expected = spacy.load("en_dpstruct_sm")(NEWS)
    with spacy_on(kind):
        nlp = spacy.load("en_dpstruct_sm")
        assert devices_of(nlp) == {kind}
        assert_alike(nlp(NEWS), expected, 0.1)  # a CPU multiplies in 8 bits


def test_the_simulated_device_refuses_what_cuda_and_cupy_refuse():
    with simulated("cuda"):
        tensor, array = torch.ones(2, device="cuda"), get_current_ops().alloc1f(2)
        assert (tensor[1:] * 2).is_cuda and tensor.cpu().is_cpu and (array + 1).get().tolist() == [1, 1]
        with pytest.raises(RuntimeError, match="two devices"):
            tensor + torch.ones(2)
        for refused in tensor.numpy, lambda: array + numpy.ones(2), lambda: numpy.asarray(array):
            with pytest.raises(TypeError):
                refused()


def test_wrong_lengths_on_the_device_are_refused():
    with simulated("cuda"):
        arcs = torch.zeros(2, 4, 4, device="cuda")

        def trees(*lengths):
            return DependencyTree(arcs, torch.tensor(lengths, device="cuda"))

        for wrong in lambda: trees(4, 2), lambda: trees(3, -1), lambda: trees(3, 2).kl(trees(3, 1)):
            with pytest.raises((IndexError, RuntimeError), match="out of"):
                wrong()


def test_a_copied_lstm_joins_its_weights_again(monkeypatch):
    model, joined = build_bilstm(4).initialize(X=[numpy.zeros((1, 3), "float32")]), []
    monkeypatch.setattr(torch.nn.LSTM, "flatten_parameters", lambda layer: joined.append(layer))
    for twin in model.copy(), copy.deepcopy(model):
        assert set(twin.shims[0].module.layers) <= set(joined)
