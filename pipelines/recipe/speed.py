"""Time the ready pipelines beside spaCy's, on one thread, and plot their accuracy against their speed."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import spacy
import torch
from compare import FOLDERS
from spacy.language import Language

from spacy_dpstruct.training.corpus import read_docs

SENTENCE = "The committee said on Monday that it would review the new rules in London before the end of May."
ROUNDS = 5
# The peak is read from /proc, because a child's `ru_maxrss` starts at its parent's.
START = """
import sys, spacy
spacy.load(sys.argv[1])(sys.argv[2])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""
PLOTTED = {
    "Agreement with en_core_web_trf, LAS without punctuation": "Arcs that agree with en_core_web_trf, %",
    "UNER EWT, entity F1": "Entity F1 on Universal NER, %",
}


def speeds(pipelines: dict[str, Language], texts: list[str], words: int) -> dict[str, tuple[float, float]]:
    """Return the median words a second in bulk, and milliseconds for one sentence, taken in turns."""
    bulk, single = ({name: [] for name in pipelines} for _ in range(2))
    for _ in range(ROUNDS):
        for name, nlp in pipelines.items():
            started = time.perf_counter()
            list(nlp.pipe(texts))
            bulk[name].append(words / (time.perf_counter() - started))
            for _ in range(40):
                started = time.perf_counter()
                nlp(SENTENCE)
                single[name].append(1000 * (time.perf_counter() - started))
    return {name: (statistics.median(bulk[name]), statistics.median(single[name])) for name in pipelines}


def starts(names: list[str]) -> dict[str, tuple[float, float]]:
    """Return the median seconds and peak MiB of a new process that loads a pipeline and reads a sentence."""
    runs = {name: [] for name in names}
    for name in names * ROUNDS:
        started = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-c", START, FOLDERS.get(name, name), SENTENCE])
        runs[name].append((time.perf_counter() - started, int(peak) / 1024))
    return {name: tuple(map(statistics.median, zip(*own, strict=True))) for name, own in runs.items()}


def plot(scores: dict[str, dict[str, float]], rates: dict[str, float], output: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(1, len(PLOTTED), figsize=(8, 3), layout="constrained")
    figure.get_layout_engine().set(wspace=0.08)
    for axis, (key, title) in zip(axes, PLOTTED.items(), strict=True):
        for name in (name for name in scores if key in scores[name]):
            point, is_ours = (rates[name], 100 * scores[name][key]), name in FOLDERS
            axis.scatter(*point, color="tab:blue" if is_ours else "0.4")
            offset, side = ((-7, -3), "right") if is_ours else ((7, -3), "left")
            axis.annotate(name, point, offset, textcoords="offset points", horizontalalignment=side)
        axis.margins(0.1)
        axis.set(title=title, xlabel="Words a second", xlim=(0, None))
        axis.xaxis.set_major_formatter("{x:,.0f}")
        axis.locator_params(nbins=5)
    figure.savefig(output, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder with taught, and with compare.py's scores.json")
    parser.add_argument("--plot", type=Path, help="the SVG file to draw")
    args = parser.parse_args()
    torch.set_num_threads(1)
    names = ["en_core_web_sm", "en_core_web_lg", *FOLDERS]
    pipelines = {name: spacy.load(FOLDERS.get(name, name)) for name in names}
    pipelines["en_dpstruct_sm with roles"] = spacy.load(
        FOLDERS["en_dpstruct_sm"], config={"nlp.disabled": []}
    )
    docs = list(read_docs(spacy.blank("en"), args.work / "taught/test"))
    found = speeds(pipelines, [doc.text for doc in docs], sum(map(len, docs)))
    for name, (rate, delay) in found.items():
        print(f"{name}: {rate:,.0f} words a second, and {delay:.2f} ms for one sentence")
    for name, (seconds, peak) in starts(["en_core_web_sm", "en_dpstruct_core_sm"]).items():
        print(f"{name}: {seconds:.1f} s and {peak:.0f} MiB to start")
    if args.plot:
        scores = json.loads((args.work / "scores.json").read_text(encoding="utf-8"))
        plot(scores, {name: rate for name, (rate, _) in found.items()}, args.plot)


if __name__ == "__main__":
    main()
