"""Each private API is still there and does what we rely on, and its absence is survived or explained."""

import importlib.util
import inspect
import os
import re
import signal
import sys
from pathlib import Path
from unittest.mock import Mock

import numba
import numpy
import pytest
import spacy
import torch
from numba.core import event
from thinc.api import PyTorchShim

from spacy_dpstruct import _compat


@pytest.fixture(autouse=True)
def interruptible():
    """A shell starts a background job with Ctrl-C ignored."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


def test_no_other_module_imports_a_private_one():
    private = re.compile(r"^\s*(?:from|import) \w[\w.]*\._[a-z]", re.MULTILINE)
    files = Path(_compat.__file__).parent.rglob("*.py")
    assert {file.name for file in files if private.search(file.read_text("utf-8"))} <= {"_compat.py"}


def test_a_tokens_attributes_are_set_by_their_numbers():
    doc = spacy.blank("en")("owls")
    _compat.token_attribute_setter()(doc[0], {spacy.attrs.LEMMA: doc.vocab.strings.add("owl")})
    assert doc[0].lemma_ == "owl"


def test_crossing_arcs_are_lifted_or_the_missing_function_is_named(monkeypatch):
    assert _compat.projectivize([2, 1, 1, None]) == [1, 1, 1, None]
    monkeypatch.delattr("spacy.pipeline._parser_internals.nonproj.projectivize")
    with pytest.raises(ValueError, match=r"spacy lacks .*projectivize, .* to lift crossing arcs"):
        _compat.projectivize([0])


def test_thincs_shim_keeps_the_module_where_our_subclasses_look():
    assert PyTorchShim(module := torch.nn.Identity())._model is module


def test_numpy_is_asked_about_arms_dot_product(monkeypatch):
    features = numpy._core._multiarray_umath.__cpu_features__
    assert "ASIMDDP" in features
    for answer in True, False:
        monkeypatch.setitem(features, "ASIMDDP", answer)
        assert _compat.has_arm_dot_product() is answer


def test_torch_is_asked_about_bfloat16(monkeypatch):
    assert isinstance(torch.cpu._is_avx512_bf16_supported(), bool)
    for answer in True, False:
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", Mock(return_value=answer))
        assert _compat.has_fast_bfloat16(torch.device("cpu")) is answer
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    assert not _compat.has_fast_bfloat16(torch.device("cpu"))


def test_a_module_built_for_its_shapes_has_the_usual_ones():
    def build():
        return [*torch.nn.Embedding(5, 2).parameters(), torch.randn(2, 3) / 2]

    with _compat.shapes_only():
        empty = build()
    assert [(each.shape, each.dtype, each.is_meta) for each in empty] == [
        (each.shape, each.dtype, True) for each in build()
    ]


def test_a_private_ray_starts_no_api_server_or_does_not_start(monkeypatch):
    with _compat.staying_local():
        from ray._private import node, ray_constants

        assert isinstance(node.Node.start_api_server, Mock)
    assert "self.start_api_server(" in inspect.getsource(node.Node.start_head_processes)
    assert inspect.getsource(node).count("services.start_api_server(") == 1
    assert not ray_constants.ENABLE_RAY_CLUSTER
    monkeypatch.delattr(node.Node, "start_api_server")
    with pytest.raises(ValueError, match="keep a private Ray off the network"):
        _compat.staying_local()


def test_one_ctrl_c_waits_and_a_second_does_not():
    for presses in 1, 2:
        survived = []
        with pytest.raises(KeyboardInterrupt), _compat.uninterrupted():
            for press in range(presses):
                signal.raise_signal(signal.SIGINT)
                survived.append(press)
        assert survived == [0]
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_numba_can_go_without_reference_counts():
    function = numba.njit(**_compat.without_reference_counts())(lambda array: array[0])
    assert function(numpy.ones(1)) == 1
    assert not function.overloads[function.signatures[0]].target_context.enable_nrt


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Calls a kernel as a new process would, and gives the number of times that it was compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "")
    (tmp_path / "doubling.py").write_text("def double(x):\n    return 2 * x\n")
    spec = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
    monkeypatch.setitem(sys.modules, "doubling", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)

    def call(sources="first"):
        function, misses = numba.njit(module.double), []
        _compat.cache_on_disk(function, sources, lambda: misses.append(1))
        assert function(3) == 6
        return len(misses)

    return call


def test_a_kernel_is_kept_until_its_sources_change(compilations):
    assert [compilations(), compilations(), compilations("second")] == [1, 0, 1]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_truncated_cache_file_is_replaced(compilations, tmp_path, suffix, share):
    compilations()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    os.truncate(file, int(share * file.stat().st_size))
    assert [compilations(), compilations()] == [1, 0]


def test_ctrl_c_lets_a_kernel_finish(compilations):
    presses = [signal.SIGINT]

    class PressesOnce(event.Listener):
        def on_start(self, _):
            if presses:
                signal.raise_signal(presses.pop())

        on_end = on_start

    with pytest.raises(KeyboardInterrupt), event.install_listener("numba:run_pass", PressesOnce()):
        compilations()
    assert compilations() == 0


def test_a_read_only_cache_is_used(compilations, monkeypatch):
    def refuse(*arguments, **options):  # permissions would not stop root
        raise PermissionError

    compilations()
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    assert compilations() == 0


def test_kernels_run_where_no_folder_is_writable(compilations, monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", Mock(side_effect=PermissionError))
    monkeypatch.setattr("os.makedirs", Mock(side_effect=PermissionError))
    assert [compilations(), compilations()] == [1, 1]


def test_a_stale_groups_characters_are_in_its_bytes():
    doc = spacy.blank("en")("New York is big")
    doc.spans["own"] = [spacy.tokens.Span(doc, 3, 4, "SIZE", kb_id="kb", span_id="id")]
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[0:2])
    keys = [doc.vocab.strings[name] for name in ("id", "kb", "SIZE")]
    assert _compat.span_characters(doc.spans["own"]) == [(*keys, 12, 15)]
