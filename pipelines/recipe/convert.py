"""Train the converter on the treebanks' text, and have it annotate all that en_core_web_trf has parsed.

The output holds the gold and the model-labelled documents, in the form that `train.py` reads.
"""

import argparse
import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import converter  # noqa: F401 (it registers the layers)
import spacy
from sentences import Document, Sentence, as_reference, read_sentences, words_of, write_documents
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.training.batchers import minibatch_by_words
from thinc.api import Adam

from spacy_dpstruct.progress import progress
from spacy_dpstruct.training.schedule import linear_decay

WIDTH = 192
BATCH_WORDS = 700


def taught_docs(nlp: Language, folder: Path, pattern: str = "*") -> Iterator[Doc]:
    for file in sorted(folder.glob(f"{pattern}.spacy")):
        for doc in DocBin().from_disk(file).get_docs(nlp.vocab):
            doc.user_data["source"] = file.stem.rpartition("-")[0]
            yield doc


def gold_documents(nlp: Language, path: Path) -> list[Document]:
    """Return a converted treebank's documents, in the paragraphs that its comments mark."""
    documents: list[Document] = []
    for doc in DocBin().from_disk(path).get_docs(nlp.vocab):
        records = doc.user_data["dpstruct_source"]["conllu"]
        for sentence, record in zip(read_sentences(None, doc), records, strict=True):
            marks = {comment.split()[1] for comment in record["comments"] if " " in comment}
            if "newdoc" in marks or not documents:
                documents.append(Document("gold", []))
            if "newpar" in marks or not documents[-1].paragraphs:
                documents[-1].paragraphs.append([])
            documents[-1].paragraphs[-1].append(sentence)
    return documents


def pair_with_gold(nlp: Language, parsed: Iterator[Doc], gold: list[Document]) -> Iterator[Example]:
    """Yield each parsed paragraph of a treebank with its gold."""
    by_letters: dict[str, list[Sentence]] = {
        "".join(word.text for word in words_of(paragraph)): paragraph
        for document in gold
        for paragraph in document.paragraphs
    }
    for doc in parsed:
        if paragraph := by_letters.get("".join(doc.text.split())):
            yield Example(doc, as_reference(nlp.vocab, paragraph, ud=True))


def build_converter() -> Language:
    nlp = spacy.blank("en")
    embed = {"@architectures": "recipe.ParseEmbed.v1", "width": 96}
    encode = {"@architectures": "spacy_dpstruct.BiLSTM.v1", "width": WIDTH, "window": 64, "context": 8}
    encoder = {"@architectures": "spacy_dpstruct.WordEncoder.v1", "embed": embed, "encode": encode}
    nlp.add_pipe("tok2vec", config={"model": encoder})

    def add(factory: str, name: str, scorer: dict[str, Any], **settings: Any) -> None:
        listener = {"@architectures": "spacy.Tok2VecListener.v1", "width": WIDTH, "upstream": "tok2vec"}
        model = {"@architectures": "spacy_dpstruct.StructuredModel.v1", "tok2vec": listener, "scorer": scorer}
        nlp.add_pipe(
            factory, name, config={"model": model, "overwrite": True, "confidence": False, **settings}
        )

    for target in ("tag", "pos", "morph"):
        add(
            "crf_tagger", target, {"@architectures": "spacy_dpstruct.TagScorer.v1", "order": 0}, target=target
        )
    # Before the dependency parser, which replaces the parse that both read.
    add("cky_parser", "trees", {"@architectures": "recipe.GuidedBracketScorer.v1"})
    add("eisner_parser", "heads", {"@architectures": "recipe.GuidedArcScorer.v1"})
    return nlp


def train(nlp: Language, examples: list[Example], epochs: float) -> None:
    rng = random.Random(0)
    rng.shuffle(examples)
    dev, examples = examples[: len(examples) // 40], examples[len(examples) // 40 :]
    nlp.initialize(lambda: examples)
    steps = int(epochs * sum(map(len, examples)) / BATCH_WORDS)
    optimizer = Adam(linear_decay(0.005, steps, warmup=0.02), beta2=0.99, L2=0.01, use_averages=False)
    stream = (example for _ in itertools.count() for example in rng.sample(examples, len(examples)))
    batches = itertools.islice(minibatch_by_words(stream, BATCH_WORDS), steps)
    for batch in progress(batches, "Training", total=steps):
        # One by one, since `nlp.update` would copy every Doc.
        for _, pipe in nlp.pipeline:
            pipe.update(batch, drop=0.15)
        for _, pipe in nlp.pipeline:
            pipe.finish_update(optimizer)
        optimizer.step_schedules()
    scores = nlp.evaluate([example for example in dev if len(example) == len(example.reference)])
    print({key: round(value, 4) for key, value in scores.items() if isinstance(value, float)})


def converted_documents(nlp: Language, folder: Path) -> Iterator[Document]:
    parsed, again = itertools.tee(taught_docs(nlp, folder))
    pairs = zip(parsed, nlp.pipe((doc.copy() for doc in again), batch_size=64), strict=True)
    for (source, _), paragraphs in itertools.groupby(
        pairs, lambda pair: (pair[0].user_data["source"], pair[0].user_data["document"])
    ):
        yield Document(source, [read_sentences(core, ud) for core, ud in paragraphs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("taught", type=Path, help="the folder of en_core_web_trf's training Docs")
    parser.add_argument("treebanks", type=Path, nargs="+", help="their converted training sets")
    parser.add_argument("output", type=Path, help="the JSONL file to write")
    parser.add_argument("--epochs", type=float, default=6)
    args = parser.parse_args()
    spacy.util.fix_random_seed(0)
    nlp = build_converter()
    gold = [document for path in args.treebanks for document in gold_documents(nlp, path)]
    parsed = itertools.chain(*(taught_docs(nlp, args.taught, f"{name}-*") for name in ("ewt", "gum")))
    train(nlp, list(pair_with_gold(nlp, parsed, gold)), args.epochs)
    nlp.to_disk(args.output.with_name("converter"))
    taught = progress(converted_documents(nlp, args.taught), "Converting", unit=" documents")
    write_documents(args.output, itertools.chain(gold, taught))


if __name__ == "__main__":
    main()
