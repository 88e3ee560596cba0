"""Annotate a million words with `nlp.pipe` and with `annotate`, in one process and in two.

    python benchmarks/pipelines/scale.py MODEL CORPUS.spacy... [--short]

The corpora's texts are repeated as needed. Each run is a new process, timed from its start to its end.
--short runs only a million words with two workers.
"""

import contextlib
import hashlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy
import psutil
import spacy
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

WORDS = 1_000_000
ATTRS = ["ORTH", "TAG", "POS", "HEAD", "DEP", "SENT_START", "ENT_IOB", "ENT_TYPE"]


def digest(docs: Iterable[Doc]) -> str:
    total = hashlib.sha256()
    for doc in docs:
        total.update(doc.to_array(ATTRS).tobytes())
    return total.hexdigest()[:8]


def pipe(model: str, texts: str, processes: str) -> None:
    with open(texts, encoding="utf-8") as file:
        lines = (line.removesuffix("\n") for line in file)
        print(digest(spacy.load(model).pipe(lines, n_process=int(processes))))


def measure(*arguments: object) -> tuple[float, str, str]:
    """The seconds; the mean MB in each quarter of the run, with shared pages counted once; and the output."""
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command, started, sizes = [sys.executable, *map(str, arguments)], time.perf_counter(), []
    process = psutil.Popen(
        command, env=os.environ | threads | {"DPSTRUCT_COMPILE": "always"}, stdout=subprocess.PIPE, text=True
    )
    while True:
        try:
            output, _ = process.communicate(timeout=2)
            break
        except subprocess.TimeoutExpired:
            with contextlib.suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                sizes.append(sum(each.memory_full_info().pss for each in family) / 1e6)
    if process.returncode:
        sys.exit(process.returncode)
    memory = " / ".join(f"{quarter.mean():,.0f}" for quarter in numpy.array_split(sizes, 4))
    return time.perf_counter() - started, memory, output.strip()


def write_texts(docs: list[Doc], words: int, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for doc in itertools.cycle(docs):
            print(*doc.text.split(), file=file)
            if (words := words - len(doc)) <= 0:
                return


def main(model: str, *arguments: str) -> None:
    corpora = [each for each in arguments if each != "--short"]
    runs = [(WORDS, 2)] if "--short" in arguments else [(WORDS, 1), (WORDS, 2), (2 * WORDS, 2)]
    docs = [doc for path in corpora for doc in DocBin().from_disk(path).get_docs(Vocab())]
    print("| Way | Words | Workers | Seconds | MB in each quarter | Digest |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        texts = Path(folder, "texts.txt")
        for way, (words, workers) in itertools.product(("`nlp.pipe`", "`annotate`"), runs):
            write_texts(docs, words, texts)
            if way == "`nlp.pipe`":
                seconds, memory, result = measure(__file__, "--pipe", model, texts, workers)
            else:
                output = Path(folder, f"{words}-{workers}")
                command = "-m", "spacy", "dpstruct", "annotate", model, texts, output, "--workers", workers
                seconds, memory, _ = measure(*command)
                shards = (DocBin().from_disk(file) for file in sorted(output.iterdir()))
                result = digest(doc for shard in shards for doc in shard.get_docs(Vocab()))
            print(f"| {way} | {words:,} | {workers} | {seconds:.1f} | {memory} | {result} |", flush=True)


if __name__ == "__main__":
    pipe(*sys.argv[2:]) if sys.argv[1] == "--pipe" else main(*sys.argv[1:])
