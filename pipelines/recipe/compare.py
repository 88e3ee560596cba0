"""Score and time the ready pipelines beside spaCy's, in one process on one thread."""

import argparse
import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import spacy
import torch
from spacy.language import Language
from spacy.scorer import PRFScore, Scorer
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_dpstruct.evaluation.pipelines import evaluate, read_examples
from spacy_dpstruct.evaluation.raw_text import score_raw_text
from spacy_dpstruct.training.corpus import read_docs

PIPELINES = Path(__file__).parents[1]
SENTENCE = "The committee said on Monday that it would review the new rules in London before the end of May."
THREE_TYPES = {"PERSON": "PER", "ORG": "ORG", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC"}
FOUR_TYPES = THREE_TYPES | dict.fromkeys(
    ["NORP", "EVENT", "LANGUAGE", "LAW", "PRODUCT", "WORK_OF_ART"], "MISC"
)
Row = tuple[str, float]


def annotated(nlp: Language, path: Path, *, gold: bool) -> list[Example]:
    """gold: give the corpus's words and sentences, and not its raw text."""
    examples = read_examples(nlp, path, gold_words=gold, gold_sentences=gold)
    docs = nlp.pipe(example.predicted for example in examples)
    return [Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)]


def agreement(nlp: Language, taught: Path) -> Iterator[Row]:
    """Compare with en_core_web_trf from raw text, by spaCy's own scorers."""
    examples = annotated(nlp, taught, gold=False)
    arcs = Scorer.score_deps(
        examples, "dep", getter=lambda token, _: token.dep_.lower(), ignore_labels=["punct"]
    )
    yield "LAS without punctuation", arcs["dep_las"]
    yield "entity F1", Scorer.score_spans(examples, "ents")["ents_f"]
    for name, attribute in (("tags", "tag"), ("POS", "pos"), ("lemmas", "lemma")):
        yield name, Scorer.score_token_attr(examples, attribute)[f"{attribute}_acc"]
    for name, attribute in (("noun chunk F1", "noun_chunks"), ("sentence F1", "sents")):
        tally = PRFScore()
        for example in examples:
            tally.score_set(
                *(
                    {(s.start_char, s.end_char) for s in getattr(doc, attribute)}
                    for doc in (example.x, example.y)
                )
            )
        yield name, tally.fscore


def calibration(nlp: Language, path: Path, names: list[str], *, gold: bool) -> tuple[dict, list[Row]]:
    scores = evaluate(nlp, read_examples(nlp, path, gold_words=gold, gold_sentences=gold))
    return scores, [(f"calibration error of {name}", scores["calibration"][name]["error"]) for name in names]


def treebank_scores(nlp: Language, path: Path) -> Iterator[Row]:
    scores, errors = calibration(nlp, path, ["parser"], gold=True)
    names = {"tag_acc": "XPOS", "pos_acc": "UPOS", "morph_acc": "features", "lemma_acc": "lemmas"}
    names |= {"dep_uas": "UAS", "dep_las": "LAS", "constituents_f": "bracket F1"}
    yield from [*((name, scores[key]) for key, name in names.items() if scores.get(key)), *errors]
    scores = score_raw_text(nlp, read_docs(nlp, path))
    for key, name in (("words_f", "word F1"), ("sents_f", "sentence F1"), ("dep_las", "LAS")):
        yield f"from raw text, {name}", scores[key]


def wrong_lemmas(nlp: Language, path: Path) -> int:
    """Count among the inflected nouns, verbs and adjectives whose part of speech is right, ignoring case."""
    pairs = (pair for each in annotated(nlp, path, gold=True) for pair in zip(each.x, each.y, strict=True))
    return sum(
        own.lemma_.lower() != gold.lemma_.lower()
        for own, gold in pairs
        if own.pos == gold.pos and gold.pos_ in ("NOUN", "VERB", "ADJ") and gold.lemma_.lower() != gold.lower_
    )


def mapped_entities(nlp: Language, path: Path, types: dict[str, str]) -> float:
    with nlp.select_pipes(enable=["tok2vec", "ner"]):
        examples = annotated(nlp, path, gold=True)
    for doc in (example.predicted for example in examples):
        doc.ents = [
            Span(doc, each.start, each.end, types[each.label_]) for each in doc.ents if each.label_ in types
        ]
    return Scorer.score_spans(examples, "ents")["ents_f"]


def accuracy(name: str, nlp: Language, work: Path, split: str, conll: str) -> Iterator[Row]:
    taught, treebanks = (
        work / "taught" / split,
        {each: work / each.lower() / f"{split}.spacy" for each in ("EWT", "GUM")},
    )
    if name == "en_dpstruct_sm":
        for treebank, path in treebanks.items():
            yield from ((f"{treebank}, {row}", value) for row, value in treebank_scores(nlp, path))
    else:
        yield from (
            (f"Agreement with en_core_web_trf, {row}", value) for row, value in agreement(nlp, taught)
        )
    if name == "en_dpstruct_core_sm":
        _, errors = calibration(nlp, taught, ["parser", "ner"], gold=False)
        yield from ((f"Agreement with en_core_web_trf, {row}", value) for row, value in errors)
    if name != "en_core_web_lg":
        print(f"{name} has {wrong_lemmas(nlp, treebanks['GUM'])} wrong lemmas of inflected words in GUM.")
    if name != "en_dpstruct_sm":  # whose entities are those of the other ready pipeline
        yield "UNER EWT, entity F1", mapped_entities(nlp, work / "uner" / f"{split}.spacy", THREE_TYPES)
        if conll:
            yield "CoNLL-2003, entity F1", mapped_entities(nlp, Path(conll), FOUR_TYPES)


def speeds(pipelines: dict[str, Language], docs: list[Doc], rounds: int = 5) -> None:
    """The pipelines take turns, and each figure is a median."""
    texts, words = [doc.text for doc in docs], sum(map(len, docs))
    bulk, single = ({name: [] for name in pipelines} for _ in range(2))
    for _ in range(rounds):
        for name, nlp in pipelines.items():
            started = time.perf_counter()
            list(nlp.pipe(texts))
            bulk[name].append(words / (time.perf_counter() - started))
            for _ in range(40):
                started = time.perf_counter()
                nlp(SENTENCE)
                single[name].append(1000 * (time.perf_counter() - started))
    for name in pipelines:
        rate, delay = statistics.median(bulk[name]), statistics.median(single[name])
        print(f"| {name} | {rate:,.0f} words a second | {delay:.2f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder with ewt, gum, uner and taught")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--conll", default="", help="CoNLL-2003's converted test set, if you have it")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    args = parser.parse_args()
    torch.set_num_threads(1)
    folders = {name: PIPELINES / name / name for name in ("en_dpstruct_core_sm", "en_dpstruct_sm")}
    for name in [*folders, "en_core_web_sm", "en_core_web_lg"] if args.only != "speed" else ():
        rows = dict(accuracy(name, spacy.load(folders.get(name, name)), args.work, args.split, args.conll))
        print(
            *(f"| {name} | {row} | {100 * value:.2f} |" for row, value in rows.items()), sep="\n", flush=True
        )
        if name in folders and args.split == "test":
            meta = json.loads((path := folders[name] / "meta.json").read_text(encoding="utf-8"))
            meta["performance"] = {row: round(value, 4) for row, value in rows.items()}
            path.write_text(json.dumps(meta, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    if args.only != "accuracy":
        pipelines = {name: spacy.load(folders.get(name, name)) for name in ("en_core_web_sm", *folders)}
        pipelines["en_dpstruct_sm without trees"] = spacy.load(
            folders["en_dpstruct_sm"], exclude=["cky_parser"]
        )
        speeds(pipelines, list(read_docs(spacy.blank("en"), args.work / "taught" / args.split)))


if __name__ == "__main__":
    main()
