"""Compile every kernel for a card that need not be there, and print a line of JSON for each compilation.

    python -m tests.gpu.compilation 80 90

The verbs are called as in use, so signatures and options are those of real launches.
"""

import json
import math
import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from spacy_dpstruct.kernels import Problem
from spacy_dpstruct.kernels.gpu.launch import probe
from spacy_dpstruct.kernels.gpu.verbs import KERNELS


def shapes(batch, words, labels):
    ends = (labels,), (labels,)
    yield "chain", ((batch, words, labels), (labels, labels), *ends)
    yield "chain", ((batch, words, labels), (batch, words - 1, labels, labels), *ends)
    yield "semimarkov", ((batch, words, words + 1, labels), (labels, labels), *ends)
    yield "eisner", ((batch, words + 1, words + 1),)
    yield "siblings", ((batch, words + 1, words + 1), (batch, words + 1, words + 1, words + 1))
    yield "spanning", ((batch, words + 1, words + 1),)
    yield "cky", ((batch, words + 1, words + 1, labels),)


def call_every_verb(words, labels, dtype, offset, **options):
    batch = 2
    for name, sizes in shapes(batch, words, labels):
        verbs = KERNELS[name]
        scores = tuple(
            torch.zeros(offset + math.prod(size), dtype=dtype)[offset:].view(size) for size in sizes
        )
        problem, weights = (
            Problem(scores, torch.full((batch,), words), **options),
            torch.ones(batch, dtype=dtype),
        )
        gradients = verbs.outside(problem, verbs.inside(problem, True)[1], weights)
        structure = (
            torch.zeros(batch, words, dtype=torch.int64) if name == "spanning" else verbs.best(problem)
        )
        verbs.score(problem, structure)
        verbs.count(problem, structure, weights, gradients)


def resources(compiled):
    """Registers a thread, and the bytes of its stack, which is where registers spill to."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled.asm["cubin"])
        file.flush()
        usage = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name], text=True
        )
    registers, stack = re.search(r"REG:(\d+) STACK:(\d+)", usage).groups()
    return {
        "registers": int(registers),
        "stack": int(stack),
        "read_only_loads": "ld.global.nc" in compiled.asm["ptx"],
    }


def refuse_narrow_pointers():
    """Fail as Triton 3.2 to 3.4 do on a mask that is wider than its pointers."""
    from triton.language.semantic import TritonSemantic

    load = TritonSemantic.load

    def strict_load(self, pointers, mask, *arguments, **options):
        loaded = load(self, pointers, mask, *arguments, **options)
        assert loaded.shape == pointers.shape, "broadcast the pointers to the shape of the mask"
        return loaded

    TritonSemantic.load = strict_load


def compile_for(architecture):
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", architecture, 32),
            get_current_device=lambda: architecture,  # Triton keeps a cache for each device
            get_current_stream=lambda device: 0,
        )
    )
    found, seen = [], set()

    def compile_instead(kernel, grid):
        return lambda *arguments, **options: found.append(
            (kernel, kernel.warmup(*arguments, grid=grid, **options))
        )

    triton.JITFunction.__getitem__ = compile_instead
    probe(torch.device("cpu"))
    for dtype in torch.float32, torch.float64:
        # Left to itself, Triton compiles again for each of 1, a multiple of 16 and any other number.
        sizes = [(5, 3, -1), (5, 9, -1), (5, 33, -1), (1, 1, 0), (15, 16, 1), (16, 80, 16)]
        for number, (words, labels, null) in enumerate(sizes):
            call_every_verb(words, labels, dtype, offset=number, null_label=null, single_root=null < 0)
            for kernel, compiled in found:
                if compiled.hash not in seen:
                    seen.add(compiled.hash)
                    name = f"{kernel.fn.__module__.rpartition('.')[2]}.{kernel.fn.__name__}"
                    line = {"kernel": name, "sm": architecture, "dtype": str(dtype), "round": number}
                    print(json.dumps(line | resources(compiled)), flush=True)


if __name__ == "__main__":
    refuse_narrow_pointers()
    for argument in sys.argv[1:]:
        compile_for(int(argument))
