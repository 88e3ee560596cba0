"""Train python-crfsuite on the features of a trained sparse CRF, and score and time the two side by side.

python benchmarks/pipelines/crfsuite.py MODEL CORPUS_FOLDER
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy
import pycrfsuite
import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.training.iob_utils import doc_to_biluo_tags

from spacy_dpstruct.evaluation.pipelines import read_examples
from spacy_dpstruct.evaluation.scoring import score
from spacy_dpstruct.models.features.columns import Columns

OPTIONS = {"c2": 0.1, "max_iterations": 100, "feature.possible_transitions": True}


def main(model: Path, corpus: Path) -> None:
    nlp = spacy.load(model)
    templates = nlp.get_pipe("crf_tagger").model.get_ref("scorer").shims[0].module.templates
    train, test = (
        read_examples(nlp, corpus / f"{split}.spacy", gold_words=True, gold_sentences=True, given=["tag"])
        for split in ("train", "test")
    )

    def features(docs: list[Doc]) -> list[list]:
        lengths = numpy.array(list(map(len, docs)))
        by_word = numpy.stack(templates(Columns(docs).__getitem__, lengths), 1)
        return [rows.tolist() for rows in numpy.split(by_word, lengths.cumsum()[:-1])]

    started, trainer, tagger = (
        time.process_time(),
        pycrfsuite.Trainer(params=OPTIONS, verbose=False),
        pycrfsuite.Tagger(),
    )
    for rows, example in zip(features([example.predicted for example in train]), train, strict=True):
        trainer.append(rows, doc_to_biluo_tags(example.reference))
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(path := f"{folder}/model")
        weights = Path(path).read_bytes()
        tagger.open_inmemory(weights)
        print(
            f"CRFsuite: {(time.process_time() - started) / 60:.1f} CPU minutes, {len(weights) / 1e6:.1f} MB"
        )

    def theirs(docs: list[Doc]) -> list[Doc]:
        for doc, rows in zip(docs, features(docs), strict=True):
            doc.ents = legal_spans(doc, tagger.tag(rows))
        return docs

    for name, annotate in {"CRFsuite": theirs, "spacy_dpstruct": lambda docs: list(nlp.pipe(docs))}.items():
        times = []
        for _ in range(3):
            docs, started = [example.predicted.copy() for example in test], time.perf_counter()
            docs = annotate(docs)
            times.append(time.perf_counter() - started)
        result = score([Example(doc, e.reference) for doc, e in zip(docs, test, strict=True)], target="ents")
        speed = sum(map(len, docs)) / statistics.median(times)
        print(f"{name}: F1 {100 * result['ents_f']:.2f}, {speed:,.0f} words a second")


def legal_spans(doc: Doc, tags: list[str]) -> list[Span]:
    """CRFsuite cannot forbid a transition, so its tags are read as conlleval reads them."""
    spans: list[list] = []
    for index, (before, tag) in enumerate(zip(["O", *tags], tags, strict=False)):
        if tag[0] in "IL" and before[0] in "BI" and before[2:] == tag[2:]:
            spans[-1][1] += 1
        elif tag != "O":
            spans.append([index, index + 1, tag[2:]])
    return [Span(doc, *span) for span in spans]


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
