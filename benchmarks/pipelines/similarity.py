"""Print the range of `doc.similarity` over random pairs of a corpus's sentences, for each pipeline.

python benchmarks/pipelines/similarity.py CORPUS MODEL [MODEL ...]
"""

import random
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy
import spacy
from spacy.language import Language

from spacy_dpstruct.training.corpus import read_docs

PAIRS = 500


def report(corpus: Path, pipelines: Iterable[Language]) -> None:
    sentences = [sentence.text for doc in read_docs(spacy.blank("en"), corpus) for sentence in doc.sents]
    texts = random.Random(0).sample(sentences, 2 * PAIRS)
    warnings.filterwarnings("ignore", r"\[W007\]")  # which says that the pipeline has no static vectors
    for nlp in pipelines:
        with nlp.select_pipes(enable="tok2vec"):
            docs = list(nlp.pipe(texts))
        values = [one.similarity(other) for one, other in zip(docs[:PAIRS], docs[PAIRS:], strict=True)]
        low, median, high = numpy.percentile(values, [5, 50, 95])
        print(f"{nlp.lang}_{nlp.meta['name']}: median {median:.2f}, nine in ten from {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    report(Path(sys.argv[1]), map(spacy.load, sys.argv[2:]))
