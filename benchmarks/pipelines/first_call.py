"""Time a script that imports, loads and annotates one text, against importing spaCy and torch alone.

    python benchmarks/pipelines/first_call.py MODEL [--filled]

The kernel cache is empty. With --filled, there is also a run after `spacy dpstruct compile`.
Each figure is the least of three new processes.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPT = """
import sys, time, spacy
nlp = spacy.load(sys.argv[1])
started = time.perf_counter()
nlp("The old ferry left Lisbon at noon on Friday. Maria Santos said that it would reach Madeira by Sunday.")
print(time.perf_counter() - started)
"""


def run(cache: str, *arguments: str) -> tuple[float, str]:
    """The seconds from start to end, and the output."""
    usual = {key: value for key, value in os.environ.items() if not key.startswith(("NUMBA_", "DPSTRUCT_"))}
    started = time.perf_counter()
    output = subprocess.check_output([sys.executable, *arguments], env=usual | {"NUMBA_CACHE_DIR": cache})
    return time.perf_counter() - started, output.decode()


def compare(name: str, cache: str, model: str) -> None:
    imports, wholes, calls = [], [], []
    for _ in range(3):
        imports.append(run(cache, "-c", "import spacy, torch")[0])
        whole, call = run(cache, "-c", SCRIPT, model)
        wholes.append(whole)
        calls.append(float(call))
    base, whole = min(imports), min(wholes)
    kernels = len(list(Path(cache).rglob("*.nbc")))
    print(f"| {name} | {base:.2f} | {min(calls):.2f} | {whole:.2f} | {whole / base:.2f} | {kernels} |")


def main(model: str, *options: str) -> None:
    print("| Cache | Imports, s | First call, s | Script, s | Script / imports | Kernels on disk |")
    print("|---" * 6 + "|", flush=True)
    with tempfile.TemporaryDirectory() as cache:
        compare("Empty", cache, model)
        if "--filled" in options:
            seconds, _ = run(cache, "-m", "spacy", "dpstruct", "compile")
            compare("Filled", cache, model)
            print(f"\nFilling it took {seconds:.0f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
