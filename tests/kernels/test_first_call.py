"""What a new process does about kernels that are not compiled yet."""

import json
import os
import subprocess
import sys

import pytest
import torch
from spacy.tokens import DocBin
from torch.testing import assert_close

from spacy_dpstruct import kernels
from spacy_dpstruct.kernels import choice, compiling
from spacy_dpstruct.kernels.cpu import eisner, threads
from spacy_dpstruct.kernels.plain import KERNELS

from ..pipeline.support import ROOT, annotations, confidences
from ..structures.cases import CASES

TEXT = "The old ferry left Lisbon at noon. Maria Santos said that it was late."


def run(program, *arguments, cache=None):
    """With the settings of a new installation, and the tests' own cache unless another is named."""
    environment = {key: value for key, value in os.environ.items() if key != "DPSTRUCT_COMPILE"}
    if cache:
        environment |= {"NUMBA_CACHE_DIR": str(cache), "NUMBA_CACHE_LOCATOR_CLASSES": ""}
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


ANNOTATES = """
import sys, spacy
from spacy.tokens import DocBin
doc = spacy.load(sys.argv[1])(sys.argv[2])
assert "torch._dynamo" not in sys.modules
DocBin(docs=[doc], store_user_data=True).to_disk(sys.argv[3])
"""


def test_the_first_call_compiles_nothing_and_gives_the_same_doc(model_path, trained, tmp_path):
    assert "compiling" not in run(ANNOTATES, model_path, TEXT, tmp_path / "doc", cache=tmp_path).stderr
    assert not list(tmp_path.rglob("*.nbc"))
    (doc,), expected = DocBin().from_disk(tmp_path / "doc").get_docs(trained.vocab), trained(TEXT)
    assert annotations(doc) == annotations(expected)
    assert confidences(doc) == pytest.approx(confidences(expected), abs=1e-4)


COMPILES = """
import gc, json, sys, numba, spacy
from spacy_dpstruct.cli import app

kind = type(numba.njit(lambda: 0))

def loaded():
    kernels = [each for each in gc.get_objects() if type(each) is kind]
    return sum(len(each.signatures) for each in kernels if each.stats.cache_path)

app(["compile"], standalone_mode=False)
before = loaded()
nlp = spacy.load(sys.argv[1])
docs = list(nlp.pipe([sys.argv[2], "Owls."]))
nlp.update([spacy.training.Example(nlp.make_doc(doc.text), doc) for doc in docs])
print(json.dumps([before, loaded()]))
"""


def test_compile_leaves_no_kernel_for_prediction_or_training_to_compile(model_path):
    message, counts = run(COMPILES, model_path, TEXT).stdout.splitlines()
    before, after = json.loads(counts)
    assert message.startswith("The kernels are in") and before == after > 20


SCORES = """
import signal, sys, torch
from spacy_dpstruct.structures import DependencyTree

def score():
    return DependencyTree(torch.ones(1, 3, 3)).score(torch.tensor([[0, 1]])).item()

class PressesCtrlC:
    def find_spec(self, name, *_):
        if name == "numba.core.typing.templates":
            sys.meta_path.remove(self)
            signal.raise_signal(signal.SIGINT)

if sys.argv[1:]:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.meta_path.insert(0, PressesCtrlC())
    try:
        score()
    except KeyboardInterrupt:
        print("interrupted")
print(score())
"""


def test_ctrl_c_and_a_truncated_cache_cost_only_time(tmp_path):
    first = run(SCORES, "interrupt", cache=tmp_path)
    assert first.stdout.split() == ["interrupted", "2.0"] and first.stderr.count("is compiling") == 1
    (index,) = tmp_path.rglob("*.nbi")
    os.truncate(index, 0)
    assert run(SCORES, cache=tmp_path).stdout.split() == ["2.0"]
    assert index.stat().st_size


@pytest.fixture
def job(monkeypatch):
    """Runs a job whose plain way takes a third of the patience, and says which way was taken."""
    monkeypatch.setattr(compiling, "_spent", {})
    monkeypatch.delenv(compiling.SWITCH)
    compiling._announce.cache_clear()
    cache = {"cached"}

    def call(name):
        def compiled():
            if name not in cache:
                compiling.before_compiling()
                cache.add(name)
            return "compiled"

        return compiling.compiled_or_plain(name, compiled, lambda: "plain", lambda: compiling.PATIENCE / 3)

    return call


def test_a_job_is_compiled_once_its_own_work_pays_and_that_is_said_once(job, capsys):
    assert [job("cached"), job("a"), job("b"), job("a")] == ["compiled", "plain", "plain", "plain"]
    assert not capsys.readouterr().err
    assert [job("a"), job("a"), job("b"), job("b")] == ["compiled", "compiled", "plain", "compiled"]
    assert capsys.readouterr().err.count("is compiling") == 1


def test_the_switch_overrules_the_count(job, monkeypatch):
    monkeypatch.setenv(compiling.SWITCH, "never")
    assert [job("a") for _ in range(5)] == ["plain"] * 5 and job("cached") == "compiled"
    monkeypatch.setenv(compiling.SWITCH, "always")
    assert [job("a"), job("b")] == ["compiled"] * 2
    monkeypatch.setenv(compiling.SWITCH, "yes")
    with pytest.raises(ValueError, match="auto, always or never, not 'yes'"):
        job("c")


def test_no_thread_of_a_batch_compiles(job, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 1e-3)
    monkeypatch.setattr(compiling, "_announce", lambda: compiled.append(True))
    monkeypatch.setattr(eisner, "_best", lambda *_: compiling.before_compiling())
    compiled, problem = [], kernels.Problem((torch.zeros(3, 2, 2),), torch.ones(3, dtype=torch.int64))
    assert choice.backend("eisner", torch.device("cpu")).best(problem).tolist() == [[0]] * 3
    assert not compiled


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_ties_are_broken_as_by_the_compiled_kernels(case):
    for seed in range(10):
        scores = {name: value.round() for name, value in case.scores((7, 9, 2), scale=0.6, seed=seed).items()}
        structure = case.build(scores, (7, 9, 2))
        if structure._name not in KERNELS:
            pytest.skip("this structure has no plain kernels")
        assert_close(KERNELS[structure._name].best(structure._problem()), structure.argmax())
