"""A corpus's files to train.spacy, dev.spacy and test.spacy."""

import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin

from ..files import replacing
from ..formats import read_corpus
from ..formats.conllu import read_conllu
from ..formats.propbank import join_skeletons
from ..formats.sentence import SpanLayer
from ..formats.source import Notes, Source, list_files
from ..formats.to_docs import build_doc, group_sentences
from ..progress import progress
from .corpora import LITBANK_SPLITS, SPLITS, Corpus
from .download import unpacked
from .raw_english import read_texts
from .sources import SourceError

_SENTENCES_PER_DOC = 10


def write_splits(corpus: Corpus, folder: Path, output: Path) -> dict[Path, DocBin]:
    """All three are read before one is written, so that a broken file leaves no mixture of two corpora."""
    nlp = spacy.blank(corpus.lang or "en")
    with tempfile.TemporaryDirectory() as scratch:
        splits = {
            output / f"{split}.spacy": DocBin(store_user_data=True, docs=progress(docs, split, unit=" Docs"))
            for split, docs in zip(SPLITS, _read_splits(corpus, folder, Path(scratch), nlp), strict=True)
        }
    for path, docs in splits.items():
        with replacing(path) as draft:
            draft.write_bytes(docs.to_bytes())
    return splits


def _read_splits(corpus: Corpus, folder: Path, scratch: Path, nlp: Language) -> list[Iterable[Doc]]:
    paths = [folder / name for name in corpus.files]
    if corpus.format == "raw-english":
        texts = read_texts(folder)
        return [map(nlp.make_doc, texts[split]) for split in SPLITS]
    if corpus.format == "litbank":
        novels = list_files(unpacked(paths[0], scratch), (".tsv",))
        return [_read_novels(novels, split, nlp) for split in SPLITS]
    if corpus.skeletons:
        skeletons = unpacked(folder / corpus.skeletons, scratch)
        if corpus.format == "conllu":
            return [_read_with_trees(path, skeletons, nlp) for path in paths]
        return [read_corpus(skeletons, corpus.format, nlp, words=path) for path in paths]
    if corpus.dev_sentences:
        paths[:2] = hold_out(paths[0], corpus.dev_sentences, scratch)
    return [
        read_corpus(path, corpus.format, nlp, columns=corpus.columns, drop_labels=corpus.drop_labels)
        for path in paths
    ]


def hold_out(path: Path, count: int, folder: Path) -> list[Path]:
    """Cut a file in two before its last `count` sentences."""
    sentences = re.split(r"\n\s*\n", path.read_text(encoding="utf8").strip())
    if len(sentences) <= count:
        raise SourceError(f"{path} has {len(sentences)} sentences, too few to keep the last {count} as dev.")
    parts = {folder / "train.txt": sentences[:-count], folder / "dev.txt": sentences[-count:]}
    for part, lines in parts.items():
        part.write_text("\n\n".join(lines) + "\n", encoding="utf8")
    return list(parts)


def _read_novels(files: list[Path], split: str, nlp: Language) -> Iterator[Doc]:
    for file in files:
        if LITBANK_SPLITS.get(file.name.partition("_")[0], "train") == split:
            yield from read_corpus(file, "columns", nlp, columns="word,spans...")


def _read_with_trees(treebank: Path, skeletons: Path, nlp: Language) -> Iterator[Doc]:
    """Every sentence of the treebank, with PropBank's tree if it has one, and otherwise an unknown tree."""
    notes = Notes()
    source = Source(treebank, "utf-8-sig", notes)
    files = [Source(file, "utf-8-sig", notes) for file in list_files(skeletons, (".gold_skel",))]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*left out")  # those sentences are kept here
        trees = join_skeletons(files, source)[::-1]
    sentences = list(read_conllu(source))
    for sentence in sentences:
        has_tree = trees and trees[-1].words == sentence.words
        sentence.tree = trees.pop().tree if has_tree else SpanLayer(unknown=[(0, len(sentence.words))])
    for run in group_sentences(sentences, _SENTENCES_PER_DOC):
        yield build_doc(nlp.vocab, run)
