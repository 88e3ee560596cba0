"""Time the structures beside other libraries, and print Markdown tables: `python -m benchmarks.decoders`."""

import argparse
import os
import platform
import re
import warnings
from importlib.metadata import version
from pathlib import Path

import torch

from . import cells, cuda, limits

SECTIONS = {
    "cells": cells.report,
    "siblings": lambda: cells.compare("Second-order Eisner", ["second-order Eisner"]),
    "spanning": lambda: cells.compare("Spanning trees", ["spanning tree"]),
    "threads": limits.two_threads,
    "scaling": limits.ten_times_the_batch,
    "length": limits.long_sentences,
    "accuracy": limits.float32_accuracy,
    "start": limits.new_process,
}


def processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return f"{names[0]}, {len(names)} logical cores" if names else platform.processor()


def main() -> None:
    os.environ["DPSTRUCT_COMPILE"] = "always"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="the tables to print"
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="cuda prints its own table")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="torch|supar")  # the peers use old torch interfaces
    torch.set_num_threads(1)
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("torch", "numba", "pytorch-crf", "supar", "torch-struct")
    )
    print(f"{processor()}; Python {platform.python_version()}, {packages}.")
    if options.device == "cuda":
        return cuda.report()
    for section in options.only:
        SECTIONS[section]()


if __name__ == "__main__":
    main()
