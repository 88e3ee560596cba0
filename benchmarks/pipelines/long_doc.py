"""Annotate 100,000 words as one Doc and as paragraphs.

python benchmarks/pipelines/long_doc.py MODEL CORPUS.spacy
"""

import itertools
import resource
import sys
import time

import spacy
from spacy.tokens import DocBin


def main(model: str, corpus: str) -> None:
    nlp = spacy.load(model)
    paragraphs, words = [], 0
    for doc in itertools.cycle(DocBin().from_disk(corpus).get_docs(nlp.vocab)):
        paragraphs.append(doc.text)
        if (words := words + len(doc)) >= 100_000:
            break
    for text in paragraphs:
        nlp.make_doc(text)  # fills the tokenizer's cache for both
    nlp(paragraphs[0])
    for name, texts in {"paragraphs": paragraphs, "one Doc": ["\n\n".join(paragraphs)]}.items():
        started = time.perf_counter()
        for _ in nlp.pipe(texts):
            pass
        speed = words / (time.perf_counter() - started)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{name}: {speed:,.0f} words a second, peak {peak:,.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
