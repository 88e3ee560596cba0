"""Score and time the ready pipeline beside en_core_web_sm, in one process on one thread."""

import argparse
import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import spacy
import torch
from spacy.language import Language
from spacy.scorer import Scorer
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_dpstruct.evaluation.pipelines import read_examples
from spacy_dpstruct.evaluation.scoring import score
from spacy_dpstruct.recipes.raw_english import read_masc, spaces_after
from spacy_dpstruct.training.corpus import read_docs, unannotated

META = Path(__file__).parents[1] / "en_dpstruct_sm/meta.json"
SENTENCE = "The committee said on Monday that it would review the new rules in London before the end of May."
THREE_TYPES = {"PERSON": "PER", "ORG": "ORG", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC"}
FOUR_TYPES = THREE_TYPES | dict.fromkeys(
    ["NORP", "EVENT", "LANGUAGE", "LAW", "PRODUCT", "WORK_OF_ART"], "MISC"
)
Row = tuple[str, float]


def annotated(nlp: Language, examples: list[Example]) -> list[Example]:
    docs = nlp.pipe(example.predicted for example in examples)
    return [Example(doc, example.reference) for doc, example in zip(docs, examples, strict=True)]


def word_scores(name: str, examples: list[Example]) -> Iterator[Row]:
    yield f"{name}, XPOS", score(examples, target="tag")["tag_acc"]
    yield f"{name}, UPOS", score(examples, target="pos")["pos_acc"]
    yield f"{name}, lemmas", Scorer.score_token_attr(examples, "lemma")["lemma_acc"]


def masc_examples(nlp: Language, folder: Path) -> list[Example]:
    """The held-out paragraphs, with MASC's own words, tags and sentences."""
    examples = []
    for paragraph in (each for split, document in read_masc(folder) if split == "test" for each in document):
        sentences = [tagged for row in paragraph if (tagged := [pair for pair in row if all(pair)])]
        if pairs := [pair for sentence in sentences for pair in sentence]:
            spaces = [
                space for sentence in sentences for space in spaces_after([word for word, _ in sentence])
            ]
            starts = [not place for sentence in sentences for place in range(len(sentence))]
            # MASC tags every hyphen with itself, where both pipelines' treebanks say HYPH or a colon.
            tags = ["" if tag == "-" else {"(": "-LRB-", ")": "-RRB-"}.get(tag, tag) for _, tag in pairs]
            gold = Doc(nlp.vocab, [word for word, _ in pairs], spaces, tags=tags, sent_starts=starts)
            examples.append(Example(unannotated(nlp, gold, gold_words=True), gold))
    return examples


def mapped_entities(nlp: Language, path: Path, types: dict[str, str]) -> float:
    examples = annotated(nlp, read_examples(nlp, path, gold_words=True, gold_sentences=True))
    for doc in (example.predicted for example in examples):
        doc.ents = [
            Span(doc, each.start, each.end, types[each.label_]) for each in doc.ents if each.label_ in types
        ]
    return score(examples, target="ents")["ents_f"]


def accuracy(nlp: Language, args: argparse.Namespace) -> Iterator[Row]:
    def on(path: Path, *, gold_words: bool = True, gold_sentences: bool = False) -> list[Example]:
        return annotated(nlp, read_examples(nlp, path, gold_words=gold_words, gold_sentences=gold_sentences))

    sentences = on(args.ewt, gold_sentences=True)
    yield from word_scores("EWT", sentences)
    if "cky_parser" in nlp.pipe_names:
        yield "EWT, features", score(sentences, target="morph")["morph_acc"]
        yield "EWT, UAS", score(sentences, target="heads")["dep_uas"]
        yield "EWT, LAS", score(sentences, target="heads")["dep_las"]
        yield "EWT, bracket F1", score(sentences, target="trees", spans_key="constituents")["constituents_f"]
    yield "EWT from raw text, sentence F1", score(on(args.ewt, gold_words=False), target="sents")["sents_f"]
    masc = annotated(nlp, masc_examples(nlp, args.raw))
    yield "MASC, XPOS", score(masc, target="tag")["tag_acc"]
    yield "MASC, sentence F1", score(masc, target="sents")["sents_f"]
    for name, path in (("the teacher of syntax", args.by_teacher), ("en_core_web_trf", args.by_trf)):
        yield from word_scores(f"Agreement with {name}", edited := on(path))
        yield f"Agreement with {name}, sentence F1", score(edited, target="sents")["sents_f"]
    yield "Agreement with en_core_web_trf, F1 of 18 entity types", score(edited, target="ents")["ents_f"]
    yield "UNER EWT, entity F1", mapped_entities(nlp, args.uner, THREE_TYPES)
    if args.conll:
        yield "CoNLL-2003, entity F1", mapped_entities(nlp, args.conll, FOUR_TYPES)


def speeds(pipelines: dict[str, Language], texts: list[str], rounds: int = 5) -> None:
    """The pipelines take turns, and each figure is a median."""
    bulk, single = ({name: [] for name in pipelines} for _ in range(2))
    for _ in range(rounds):
        for name, nlp in pipelines.items():
            started = time.perf_counter()
            bulk[name].append(sum(map(len, nlp.pipe(texts))) / (time.perf_counter() - started))
            for _ in range(40):
                started = time.perf_counter()
                nlp(SENTENCE)
                single[name].append(1000 * (time.perf_counter() - started))
    for name in pipelines:
        rate, delay = statistics.median(bulk[name]), statistics.median(single[name])
        print(f"| {name} | {rate:,.0f} words a second | {delay:.2f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("ewt", "raw", "by_teacher", "by_trf", "uner"):
        parser.add_argument(name, type=Path)
    parser.add_argument(
        "--conll", type=lambda path: path and Path(path), help="the converted test set, if any"
    )
    parser.add_argument("--only", choices=["accuracy", "speed"])
    args = parser.parse_args()
    torch.set_num_threads(1)
    ours, stock = spacy.load(META.parent), spacy.load("en_core_web_sm")
    if args.only != "speed":
        mine, theirs = dict(accuracy(ours, args)), dict(accuracy(stock, args))
        for name, value in mine.items():
            print(f"| {name} | {100 * value:.2f} | {f'{100 * theirs[name]:.2f}' if name in theirs else ''} |")
        meta = json.loads(META.read_text(encoding="utf-8"))
        meta["performance"] = {name: round(value, 4) for name, value in mine.items()}
        META.write_text(json.dumps(meta, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    if args.only != "accuracy":
        without = spacy.load(META.parent, exclude=["cky_parser"])
        texts = [doc.text for doc in read_docs(spacy.blank("en"), args.by_trf)]
        speeds({"en_core_web_sm": stock, "without cky_parser": without, "en_dpstruct_sm": ours}, texts)


if __name__ == "__main__":
    main()
