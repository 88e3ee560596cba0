"""The back ends that a test can run on, and the marks that skip those that are not at hand."""

import contextlib
import dataclasses
import os
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import numpy
import pytest

from spacy_dpstruct.kernels import choice
from spacy_dpstruct.kernels.copying import Copying
from spacy_dpstruct.kernels.plain import KERNELS

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
TRITON = [pytest.mark.triton, pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")]
INTERPRETER = [*TRITON, pytest.mark.skipif(not INTERPRETED, reason="needs TRITON_INTERPRET=1")]
GPU = [
    pytest.mark.gpu,
    pytest.mark.skipif(INTERPRETED, reason="needs a CUDA device, and no TRITON_INTERPRET"),
]

ON_INTERPRETER = pytest.param("interpreter", marks=INTERPRETER)
ON_GPU = pytest.param("cuda", marks=GPU)


def triton_kernels(name, device):
    return import_module("spacy_dpstruct.kernels.gpu.verbs").KERNELS[name]


def plain_kernels(name, device):
    """With the compiled `score` and `count`, which prediction does not need."""
    compiled, plain = import_module(f"spacy_dpstruct.kernels.cpu.{name}"), KERNELS.get(name)
    if plain is None:
        pytest.skip("this structure has no plain kernels")
    verbs = {
        verb: getattr(plain, verb, None) for verb in ("inside", "outside", "marginals", "best", "prefixes")
    }
    return SimpleNamespace(score=compiled.score, count=compiled.count, **verbs)


@contextlib.contextmanager
def running_on(backend):
    """Yields the scores' device. "interpreter" and "copying" give CPU tensors to other devices' kernels."""
    with (
        pytest.MonkeyPatch.context() as patch,
        numpy.errstate(all="ignore" if backend == "interpreter" else None),
    ):
        if backend == "copying":
            usual = choice.backend
            patch.setattr(choice, "backend", lambda name, device: Copying(usual(name, device)))
        elif backend == "plain":
            patch.setattr(choice, "backend", plain_kernels)
        elif backend in ("interpreter", "cuda"):
            # On a GPU too, where a fall back to the CPU kernels would pass every test.
            patch.setattr(
                choice, "backend", _triton_or(choice.backend) if backend == "cuda" else triton_kernels
            )
        if backend == "interpreter":
            _hurry(patch)
        yield "cuda" if backend == "cuda" else "cpu"


def _triton_or(usual):
    def backend(name, device):
        return (triton_kernels if device.type == "cuda" and name != "rules" else usual)(name, device)

    return backend


def _hurry(patch):
    """Skip the half of the interpreter's work that changes no result."""
    from triton.runtime import interpreter

    # It computes checks for overflow, and then ignores them.
    builder = interpreter.interpreter_builder
    patch.setattr(builder, "options", dataclasses.replace(builder.options, sanitize_overflow=False))

    # It redefines the language at every call of a function, though once a launch for each module is enough.
    run, call, prepared = interpreter.InterpretedFunction.run, interpreter.InterpretedFunction.__call__, set()

    def run_afresh(self, *arguments, **options):
        prepared.clear()
        return run(self, *arguments, **options)

    def call_quickly(self, *arguments, **options):
        if self.fn.__module__ in prepared:
            return self.rewrite()(*arguments, **options)
        prepared.add(self.fn.__module__)
        return call(self, *arguments, **options)

    patch.setattr(interpreter.InterpretedFunction, "run", run_afresh)
    patch.setattr(interpreter.InterpretedFunction, "__call__", call_quickly)
