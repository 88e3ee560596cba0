"""What only the CPU kernels have: threads, a disk cache, and a plain path for chains."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numba
import numpy
import pytest
import torch
from torch.testing import assert_close

import spacy_dpstruct
from spacy_dpstruct.kernels.cpu import scoring, semimarkov, threads
from spacy_dpstruct.kernels.cpu.lanes import without_avx512
from spacy_dpstruct.kernels.cpu.memory import address, load, store
from spacy_dpstruct.structures import DependencyTree, LinearChain

from . import plain_scoring
from .cases import CASES
from .test_hard_inputs import results


@pytest.fixture
def three_threads(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 1e-3)


def test_threads_change_no_result(case, request):
    lengths = (12, 3, 0, 17, 9, 1, 12)
    scores = case.scores(lengths)
    alone = results(case, scores, "cpu", lengths)
    request.getfixturevalue("three_threads")
    assert_close(results(case, scores, "cpu", lengths), alone, rtol=1e-12, atol=1e-12)


def test_equal_weights_give_what_unequal_ones_add_up_to(case):
    scores = case.scores()
    uneven = torch.arange(len(case.lengths)).double()
    first, second = (results(case, scores, "cpu", weights=weights)[2] for weights in (uneven, -2.5 - uneven))
    together = results(case, scores, "cpu", weights=torch.full_like(uneven, -2.5))[2]
    assert_close(together, {name: first[name] + second[name] for name in scores})


def count_trees():
    return DependencyTree(torch.zeros(4, 5, 5)).log_partition().exp().round().tolist()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.usefixtures("three_threads")
def test_a_forked_child_gets_its_own_threads():
    assert count_trees() == [30] * 4
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_trees).get(timeout=60) == [30] * 4


@pytest.mark.parametrize("gap", [30.0, 100.0])
def test_confident_and_masked_span_tags_stay_on_the_plain_path(monkeypatch, gap):
    monkeypatch.delattr(semimarkov, "inside")
    begin, inner, last, unit, outside = range(5)
    is_open = torch.tensor([True, True, False, False, False])
    continues = torch.tensor([False, True, True, False, False])
    transitions = torch.zeros(5, 5).where(is_open[:, None] == continues, -torch.inf)
    tags = torch.tensor([[outside] * 9 + [begin, inner, inner, last, unit] * 9])
    gold = torch.nn.functional.one_hot(tags).float()
    chain = LinearChain(gap * gold, transitions)
    assert_close(chain.marginals(), gold)
    assert_close(chain.restrict(gold.bool()).marginals(), gold)


@pytest.mark.parametrize(
    "case",
    [c for c in CASES if not c.name.startswith(("siblings", "rules", "spanning"))],
    ids=lambda case: case.name,
)
def test_scoring_in_plain_torch_agrees_with_the_kernels(case):
    structure, generator = case.build(case.scores()), torch.Generator().manual_seed(0)
    problem, walks = (
        structure._problem(),
        [getattr(each, structure._name.upper()) for each in (plain_scoring, scoring)],
    )
    for given in structure.sample(60, generator):
        changed = torch.rand(given.shape, generator=generator) < 0.05
        given = given.where(~changed, torch.randint(-1, 7, given.shape, generator=generator))
        scores = [walk.score(problem, given) for walk in walks]
        assert_close(*scores)
        counts = [tuple(torch.zeros_like(each) for each in problem.scores) for _ in walks]
        for walk, gradients in zip(walks, counts, strict=True):
            walk.count(problem, given, scores[0].nan_to_num(neginf=0), gradients)
        assert_close(*counts)


def test_nan_does_not_let_an_illegal_structure_index_the_gradient(case):
    scores = {name: value.fill_(torch.nan).requires_grad_() for name, value in case.scores().items()}
    structure = case.build(scores)
    given = case.build(case.scores()).argmax()
    given[:, 1:2] = 2**40
    structure.log_prob(given).sum().backward()
    assert scores["first"].grad.isnan().any()


def test_a_kernel_can_do_without_avx512():
    @numba.njit
    def square(values):
        without_avx512()
        store(address(values), load(address(values)) * load(address(values)))

    square(values := numpy.full(8, 3.0))
    assert (values == 9).all()
    if "+avx512f" in square.targetctx.codegen().magic_tuple()[2]:
        kernel = square.inspect_asm(square.signatures[0]).partition(".Lfunc_end0")[0]
        assert "ymm" in kernel and "zmm" not in kernel


PROGRAM = """
import sys, torch
import spacy_dpstruct.nn
from spacy_dpstruct.structures import DependencyTree
assert not {"numba", "spacy", "thinc"} & set(sys.modules)
print(DependencyTree(torch.ones(1, 3, 3)).score(torch.tensor([[0, 1]])).item())
from spacy_dpstruct.kernels.cpu.scoring import EISNER
print(len(EISNER.walk.stats.cache_hits))
"""


def test_an_install_that_cannot_be_written_to(tmp_path):
    package = tmp_path / "spacy_dpstruct"
    shutil.copytree(
        Path(spacy_dpstruct.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in the folder's place stops root too, which permissions would not.
    blocked = package / "kernels" / "cpu" / "__pycache__"
    blocked.touch()

    def run(home):
        environment = {**os.environ, "HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert run(blocked) == ["2.0", "0"]
    assert run(tmp_path / "home") == ["2.0", "0"]
    assert run(tmp_path / "home") == ["2.0", "1"]


def test_a_large_k_takes_room_only_for_the_result():
    trees, k = DependencyTree(torch.zeros(1, 5, 5)), 100_000
    trees.kbest(300)  # loads the kernels
    tracemalloc.start()
    structures, scores = trees.kbest(k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores.isfinite().sum() == 30
    assert peak < 1.5 * (structures.nbytes + 8 * k)
