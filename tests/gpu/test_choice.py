"""Which kernels a device gets, and what a loss asks of that device."""

import sys
import warnings

import pytest
import torch

from spacy_dpstruct.kernels import choice
from spacy_dpstruct.kernels.copying import Copying

from ..structures.cases import chain, constituency, dependency, semi_markov, spanning
from .backends import GPU, TRITON, triton_kernels

CUDA = torch.device("cuda", 0)
NAMES = "chain", "semimarkov", "eisner", "cky"
CASES = [
    chain(3, ()),
    semi_markov(3, 2, ()),
    dependency(True, ()),
    constituency(2, 0, ()),
    spanning(True, ()),
    dependency(True, (), siblings=True),
]


def marked(marks):
    def mark(test):
        for each in marks:
            test = each(test)
        return test

    return mark


@pytest.fixture(autouse=True)
def undecided(monkeypatch):
    monkeypatch.delenv(choice.SWITCH, raising=False)
    choice._has_triton.cache_clear()
    yield
    choice._has_triton.cache_clear()


def choose_all(device):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        chosen = [choice.backend(name, device) for name in NAMES]
    return chosen, [str(each.message) for each in caught if "spacy_dpstruct" in str(each.message)]


def assert_copying(device, *reasons):
    chosen, messages = choose_all(device)
    assert all(isinstance(each, Copying) for each in chosen)
    assert len(messages) == len(reasons)
    assert all(reason in message for reason, message in zip(reasons, messages, strict=True))


def test_another_device_is_copied_from_with_one_warning():
    assert_copying(torch.device("mps"), "only CUDA")


def test_cuda_without_triton_is_copied_from_with_one_warning(monkeypatch):
    monkeypatch.delitem(sys.modules, "spacy_dpstruct.kernels.gpu.launch", raising=False)
    monkeypatch.setitem(sys.modules, "triton", None)
    assert_copying(CUDA, "ModuleNotFoundError")


def failing(error):
    def probe(device):
        raise error

    return probe


@marked(TRITON)
def test_a_triton_that_cannot_compile_is_explained(monkeypatch):
    monkeypatch.setattr("spacy_dpstruct.kernels.gpu.launch.probe", failing(RuntimeError("no C compiler")))
    assert_copying(CUDA, "no C compiler")


@marked(TRITON)
def test_cuda_gets_triton_even_after_running_out_of_memory(monkeypatch):
    monkeypatch.setattr("spacy_dpstruct.kernels.gpu.launch.probe", failing(torch.cuda.OutOfMemoryError()))
    with pytest.raises(torch.cuda.OutOfMemoryError):
        choose_all(CUDA)
    monkeypatch.setattr("spacy_dpstruct.kernels.gpu.launch.probe", lambda device: None)
    assert choose_all(CUDA) == ([triton_kernels(name, CUDA) for name in NAMES], [])


@marked(GPU)
def test_a_real_gpu_gets_triton():
    assert choose_all(CUDA) == ([triton_kernels(name, CUDA) for name in NAMES], [])


def test_the_switch_forces_the_cpu_kernels_silently(monkeypatch):
    monkeypatch.setenv("DPSTRUCT_KERNELS", "cpu")
    assert_copying(CUDA)
    monkeypatch.setenv("DPSTRUCT_KERNELS", "numba")
    with pytest.raises(ValueError, match="auto or cpu, not 'numba'"):
        choose_all(CUDA)


def learn_and_decode(case, words, device):
    shapes = case.shapes(2, words)
    scores = {name: torch.zeros(shape, device=device, requires_grad=True) for name, shape in shapes.items()}
    structure = case.build(scores, [words, 1], device)
    allowed = torch.ones([1] * len(shapes["first"]), dtype=torch.bool)
    # The best spanning tree is found on the host.
    given = torch.zeros(2, words, dtype=int, device=device) if case.name == "spanning" else structure.argmax()
    loss = structure.restrict(allowed).log_partition() + structure.log_prob(given)
    loss.sum().backward()
    return [structure.marginals(), *(each.grad for each in scores.values())]


@pytest.fixture
def launches(monkeypatch):
    """Records the devices of each launch's tensors, and runs nothing."""
    recorded = []

    def record(*arguments, **options):
        recorded.append({each.device.type for each in arguments if isinstance(each, torch.Tensor)})

    monkeypatch.setattr("triton.runtime.jit.KernelInterface.__getitem__", lambda *_: record)
    monkeypatch.setattr(choice, "backend", triton_kernels)
    return recorded


@marked(TRITON)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_fixed_number_of_launches_and_no_value_read_by_the_host(case, launches):
    # A meta tensor has no values, so reading one raises.
    assert all(each.is_meta for each in learn_and_decode(case, 3, "meta"))
    short = launches.copy()
    learn_and_decode(case, 400, "meta")
    assert short and launches == 2 * short
    assert all(devices == {"meta"} for devices in launches)


@marked(TRITON)
@pytest.mark.parametrize("case", CASES[:-1], ids=lambda case: case.name)
def test_a_sentence_beyond_32_bit_places_is_refused(case, launches):
    with pytest.raises(ValueError, match="GPU kernels reach"):
        learn_and_decode(case, 2**28, "meta")


@marked(GPU)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_loss_never_waits_for_the_gpu(case):
    learn_and_decode(case, 5, "cuda")  # compiles
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = learn_and_decode(case, 9, "cuda")
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(each.is_cuda for each in found)
