"""Threads, large batches, long inputs and a new process."""

import os
import subprocess
import sys
import tempfile

import torch

from .measure import median_seconds, print_table, with_peak_megabytes
from .workloads import BATCHES, STRUCTURES, Workload

# Prints the seconds from the end of the imports to the first decoding, and to the first gradient.
FIRST_RESULT = """
import time, torch
from spacy_dpstruct.structures import *
scores = torch.randn({shape}, requires_grad=True)
start = time.perf_counter()
structure = {build}
best = structure.argmax()
first = time.perf_counter()
structure.log_prob(best).sum().backward()
print(first - start, time.perf_counter() - start)
"""
PROGRAMS = {
    "chain": ("1, 25, 17", "LinearChain(scores, scores[0, :17])"),
    "semi-Markov": ("1, 25, 8, 5", "SemiMarkov(scores)"),
    "Eisner": ("1, 26, 26", "DependencyTree(scores)"),
    "CKY": ("1, 26, 26, 1", "ConstituencyTree(scores)"),
}


def two_threads() -> None:
    calls, rows = Workload("Eisner", BATCHES["16 x 100"]).ours(), []
    for job, call in ("loss", calls.loss), ("decode", calls.decode):
        times = []
        for threads in 2, 1:
            torch.set_num_threads(threads)
            times.append(median_seconds(call, budget=1))
        rows.append([job, times[1] * 1e3, times[0] * 1e3, times[1] / times[0]])
    print_table("Two threads: Eisner, 16 x 100", ["Job", "One thread, ms", "Two, ms", "Times faster"], rows)


def ten_times_the_batch() -> None:
    rows = []
    for structure in STRUCTURES:
        calls = [Workload(structure, [25] * batch).ours().loss for batch in (64, 640)]
        small, large = (median_seconds(call) * 1e3 for call in calls)
        memory = [with_peak_megabytes(call)[1] for call in calls]
        rows.append([structure, small, large, large / small, *memory])
    header = ["Structure", "64 x 25, ms", "640 x 25, ms", "Ratio", "64 x 25, peak MB", "640 x 25, peak MB"]
    print_table("Ten times the batch: loss", header, rows)


def long_sentences() -> None:
    sizes, rows = (250, 500, 1000), []
    for structure in "Eisner", "CKY", "spanning tree":
        calls = (Workload(structure, [words]).ours().loss for words in sizes)
        rows.append([structure, *(median_seconds(call) * 1e3 for call in calls)])
    print_table("One long sentence: loss", ["Structure", *(f"{words:,} words, ms" for words in sizes)], rows)


def float32_accuracy() -> None:
    rows = []
    for structure, words in (
        ("chain, 17 tags", 100_000),
        ("semi-Markov", 100_000),
        ("Eisner", 500),
        ("CKY", 500),
        ("spanning tree", 500),
    ):
        work = Workload(structure, [words])
        single, double = work.build(work.scores), work.build([each.double() for each in work.scores])
        relative = (single.log_partition() / double.log_partition() - 1).abs().item()
        absolute = (single.marginals() - double.marginals()).abs().max().item()
        rows.append([structure, f"{words:,}", f"{relative:.1e}", f"{absolute:.1e}"])
    print_table(
        "float32 against float64", ["Structure", "Words", "Log-partition, relative", "Marginals"], rows
    )


def new_process() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache, "DPSTRUCT_COMPILE": "auto"}
        for name, (shape, build) in PROGRAMS.items():
            command = [sys.executable, "-c", FIRST_RESULT.format(shape=shape, build=build)]
            cold, warm = (subprocess.check_output(command, env=environment).split() for _ in range(2))
            rows.append([name, float(warm[0]), float(warm[1]), float(cold[1])])
    header = ["Structure", "First decoding", "And a loss with gradient", "Both, with an empty cache"]
    print_table("A new process: seconds after its imports", header, rows)
