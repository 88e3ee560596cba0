"""Score the ready pipelines beside spaCy's, and write their scores into their meta.json."""

import argparse
import json
import statistics
from collections.abc import Iterable, Iterator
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
from spacy_dpstruct.trees import to_nltk

FOLDERS = {
    name: Path(__file__).parents[1] / name / name for name in ("en_dpstruct_core_sm", "en_dpstruct_sm")
}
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


def productions(docs: Iterable[Doc]) -> list[tuple[str, ...]]:
    """Return each phrase's category, followed by those of its children."""
    trees = (to_nltk(each) for doc in docs for each in doc.sents if list(each._.children) or each._.labels)
    phrases = (phrase for tree in trees for phrase in tree.subtrees(lambda node: node.height() > 2))
    return [(phrase.label(), *(child.label() for child in phrase)) for phrase in phrases]


def print_tree_oddities(nlp: Language, treebank: Path, split: str) -> None:
    """Compare the decodings by what a search of the trees would meet."""
    seen, parser = set(productions(read_docs(nlp, treebank / "train.spacy"))), nlp.get_pipe("cky_parser")
    for decoding in ("best", "min_risk", parser.settings.decoding, "gold"):
        if decoding != "gold":
            parser.settings.decoding = decoding
            parser.refresh_task()
            examples = annotated(nlp, treebank / f"{split}.spacy", gold=True)
        found = productions(example.y if decoding == "gold" else example.x for example in examples)
        verbs = sum(rule[0] == "S" and any(tag[:2] in ("VB", "MD") for tag in rule[1:]) for rule in found)
        unseen = statistics.mean(rule not in seen for rule in found)
        f1 = 1.0 if decoding == "gold" else parser.score(examples)["constituents_f"]
        print(f"Trees, {decoding}: F1 {100 * f1:.2f}, {verbs} S over a verb, {unseen:.2%} unseen productions")


def role_scores(folder: Path, path: Path) -> Iterator[Row]:
    """Score on gold words and sentences."""
    for case, disabled, given in (
        ("predicted predicates", [], []),
        ("gold predicates", ["predicates"], ["spans:predicates"]),
        ("predicted predicates and no parser", ["parser"], []),
    ):
        nlp = spacy.load(folder, config={"nlp.disabled": disabled}, exclude=["ner", "cky_parser"])
        scores = evaluate(nlp, read_examples(nlp, path, gold_words=True, gold_sentences=True, given=given))
        yield f"PropBank, F1 of the arguments of {case}", scores["roles_f"]
        if not disabled:
            yield "PropBank, F1 of the predicates", scores["spans_predicates_f"]
            yield "PropBank, calibration error of roles", scores["calibration"]["roles"]["error"]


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
        yield from role_scores(nlp.path, work / "propbank" / f"{split}.spacy")
        print_tree_oddities(spacy.load(nlp.path), work / "ewt", split)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder with ewt, gum, propbank, uner and taught")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--conll", default="", help="CoNLL-2003's converted test set, if you have it")
    args = parser.parse_args()
    torch.set_num_threads(1)
    table = {}
    for name in [*FOLDERS, "en_core_web_sm", "en_core_web_lg"]:
        table[name] = rows = dict(
            accuracy(name, spacy.load(FOLDERS.get(name, name)), args.work, args.split, args.conll)
        )
        print(
            *(f"| {name} | {row} | {100 * value:.2f} |" for row, value in rows.items()), sep="\n", flush=True
        )
        if name in FOLDERS and args.split == "test":
            meta = json.loads((path := FOLDERS[name] / "meta.json").read_text(encoding="utf-8"))
            meta["performance"] = {row: round(value, 4) for row, value in rows.items()}
            path.write_text(json.dumps(meta, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    (args.work / "scores.json").write_text(json.dumps(table, indent=2), encoding="utf-8")


if __name__ == "__main__":
    main()
