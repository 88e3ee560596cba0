"""The share of a pipeline's time that its tokenizer takes, on a converted treebank's raw text.

python benchmarks/pipelines/tokenizing.py MODEL test.spacy
"""

import statistics
import sys
import time
from pathlib import Path

import spacy
import torch

from spacy_dpstruct.formats.from_docs import split_docs
from spacy_dpstruct.formats.treebank import written_text
from spacy_dpstruct.training.corpus import read_docs


def main(model: str, corpus: str) -> None:
    torch.set_num_threads(1)
    references = read_docs(spacy.blank("xx"), Path(corpus))
    texts, shares = [written_text(split_docs([doc], layers=("conllu",))) for doc in references], []
    for _ in range(3):
        nlp = spacy.load(model)  # anew, so that its caches and its vocabulary have not met the text
        nlp("So.")
        started = time.perf_counter()
        docs = list(map(nlp.make_doc, texts))
        tokenized = time.perf_counter()
        list(nlp.pipe(docs))
        shares.append((tokenized - started) / (time.perf_counter() - started))
        print(
            f"{1e6 * (tokenized - started) / sum(map(len, docs)):.1f} µs a word, {shares[-1]:.1%} of the time"
        )
    print(f"The median is {statistics.median(shares):.1%}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
