"""Make partly labelled corpora from a fully labelled one.

    python benchmarks/pipelines/hide_labels.py TRAIN.spacy OUTPUT_DIR

half.spacy       half of the entities, and half of the other tokens, are unknown
positives.spacy  half of the entities are kept and every other token is O, as a ruler would leave them
unknown.spacy    the same entities, and every other token unknown
"""

import random
import sys
from pathlib import Path

import spacy
from spacy.tokens import DocBin


def main(source: Path, output: Path) -> None:
    rng = random.Random(0)
    half, positives, unknown = DocBin(), DocBin(), DocBin()
    inside = words = 0
    for doc in DocBin().from_disk(source).get_docs(spacy.blank("xx").vocab):
        inside, words = inside + sum(map(len, doc.ents)), words + len(doc)
        entities = [entity for entity in doc.ents if rng.random() < 0.5]
        outside = [doc[t.i : t.i + 1] for t in doc if t.ent_iob_ == "O" and rng.random() < 0.5]
        doc.set_ents(entities, outside=outside, default="missing")
        half.add(doc)
        doc.set_ents(entities, default="outside")
        positives.add(doc)
        doc.set_ents(entities, default="missing")
        unknown.add(doc)
    output.mkdir(parents=True, exist_ok=True)
    half.to_disk(output / "half.spacy")
    positives.to_disk(output / "positives.spacy")
    unknown.to_disk(output / "unknown.spacy")
    print(f"{inside / words:.3f} of the source's words are in entities")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
