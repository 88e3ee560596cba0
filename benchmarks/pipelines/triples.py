"""Score textacy's subject-verb-object triples against those that it finds in annotated Docs. Needs textacy.

python benchmarks/pipelines/triples.py CORPUS MODEL [MODEL ...]

CORPUS is a .spacy file or a folder of them, with the labels of spaCy's English pipelines. Each pipeline reads
the raw text. A triple is right only if its subject, its verb and its object each have exactly the same words.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.tokens import Doc
from textacy.extract import subject_verb_object_triples

from spacy_dpstruct.training.corpus import read_docs

Triple = tuple[tuple[int, ...], ...]  # the words of the subject, verb and object, by their character offsets


def triples(doc: Doc) -> set[Triple]:
    return {
        tuple(tuple(token.idx for token in part if not token.is_space) for part in triple)
        for triple in subject_verb_object_triples(doc)
    }


def agreement(nlp: Language, references: list[Doc]) -> PRFScore:
    score = PRFScore()
    docs = nlp.pipe((reference.text for reference in references), disable=["lemmatizer", "ner"])
    for doc, reference in zip(docs, references, strict=True):
        score.score_set(triples(doc), triples(reference))
    return score


def report(corpus: Path, pipelines: Iterable[Language]) -> None:
    references = list(read_docs(spacy.blank("en"), corpus))
    for nlp in pipelines:
        score = agreement(nlp, references)
        print(
            f"{nlp.lang}_{nlp.meta['name']}: P {100 * score.precision:.2f} R {100 * score.recall:.2f} "
            f"F {100 * score.fscore:.2f}, of {score.tp + score.fn:,} triples"
        )


if __name__ == "__main__":
    report(Path(sys.argv[1]), map(spacy.load, sys.argv[2:]))
