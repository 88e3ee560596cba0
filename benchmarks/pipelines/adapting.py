"""`spacy dpstruct adapt` against a fine-tuned en_core_web_sm, on the four domains of CrossNER.

    python benchmarks/pipelines/adapting.py MODEL CROSSNER TEXTS [--split dev] [--domains ai]

MODEL is one of our pipelines, which is adapted, or a stock one, whose `ner` is trained for 30 epochs.
CROSSNER is the folder ner_data of github.com/zliucr/CrossNER. TEXTS are .spacy files of general English.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch

from spacy_dpstruct.formats import read_corpus
from spacy_dpstruct.training.corpus import read_docs

DATES_AND_AMOUNTS = {"DATE", "TIME", "MONEY", "PERCENT", "QUANTITY", "CARDINAL", "ORDINAL"}


def sentences(nlp: Language, file: Path) -> list[Example]:
    docs = read_corpus(file, "columns", nlp, sentences_per_doc=1)
    return [Example(Doc(nlp.vocab, [token.text for token in doc]), doc) for doc in docs]


def entities(docs, labels: set[str]) -> set[tuple]:
    return {
        (n, e.start, e.end, e.label_) for n, doc in enumerate(docs) for e in doc.ents if e.label_ in labels
    }


def annotated(nlp: Language, inputs) -> list[Doc]:
    with nlp.select_pipes(disable=nlp.pipe_names[nlp.pipe_names.index("ner") + 1 :]):
        return list(nlp.pipe(inputs))


def fine_tuned(model: str, file: Path) -> Language:
    fix_random_seed(0)
    nlp = spacy.load(model, enable="ner")
    examples, optimizer = sentences(nlp, file), nlp.resume_training()
    for label in sorted({entity.label_ for example in examples for entity in example.reference.ents}):
        nlp.get_pipe("ner").add_label(label)
    for _ in range(30):
        random.shuffle(examples)
        for batch in minibatch(examples, 8):
            nlp.update(batch, sgd=optimizer, drop=0.2)
    return nlp


def adapted(model: str, file: Path) -> Language:
    from spacy_dpstruct.cli.adapt import adapt

    with tempfile.TemporaryDirectory() as folder:
        adapt(model, file, Path(folder))
        print(
            f"{sum(file.stat().st_size for file in Path(folder).rglob('*') if file.is_file()) / 1e6:.1f} MB"
        )
        return spacy.load(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("crossner", type=Path)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--domains", nargs="+", default=["ai", "literature", "politics", "science"])
    args = parser.parse_args()
    is_stock = args.model.startswith("en_core_web")
    source = spacy.load(args.model, enable="ner" if is_stock else [])
    texts = [doc.text for doc in read_docs(source, args.texts)]
    before = entities(annotated(source, texts), DATES_AND_AMOUNTS)
    for domain in args.domains:
        started = time.process_time()
        nlp = (fine_tuned if is_stock else adapted)(args.model, args.crossner / domain / "train.txt")
        seconds = time.process_time() - started
        test = sentences(nlp, args.crossner / domain / f"{args.split}.txt")
        labels = {entity.label_ for example in test for entity in example.reference.ents}
        labels |= set(nlp.get_pipe("ner").labels) - set(source.get_pipe("ner").labels)
        gold = entities((example.reference for example in test), labels)
        found = entities(annotated(nlp, (example.predicted for example in test)), labels)
        kept = before & entities(annotated(nlp, texts), DATES_AND_AMOUNTS)
        print(
            f"{domain}: F1 {200 * len(gold & found) / (len(gold) + len(found)):.1f}, {seconds:.0f} s of CPU, "
            f"keeps {len(kept)} of {len(before)} dates and amounts ({len(kept) / len(before):.1%})",
            flush=True,
        )


if __name__ == "__main__":
    main()
