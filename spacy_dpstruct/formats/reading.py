"""Corpus files of any format to Docs."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from .brackets import read_brackets
from .brat import read_brat
from .column_layout import parse_columns
from .columns import read_columns
from .conllu import read_conllu
from .jsonl import read_jsonl
from .passages import Passage, passage_docs
from .propbank import join_skeletons, read_propbank
from .sentence import Sentence
from .source import CorpusError, Notes, Source, list_files
from .span_tags import DEFAULT_LABEL
from .to_docs import build_doc, group_sentences
from .words import read_words

# The files of a folder that each format reads. Where there is no usual suffix, all of them are read.
_SUFFIXES = {
    "conllu": (".conllu",),
    "columns": (),
    "jsonl": (".jsonl",),
    "brat": (".ann",),
    "brackets": (".mrg", ".ptb", ".parse", ".tree", ".trees", ".psd"),
    "propbank": (".gold_conll", "_gold_conll"),
    "words": (),
}
_CSV_QUOTE = '""""'

Unit = Sentence | Passage


def read_corpus(
    path: str | Path,
    format: str,
    nlp: Language,
    *,
    encoding: str = "utf-8-sig",
    sentences_per_doc: int = 10,
    columns: str | None = None,
    words: str | Path | None = None,
    spans_key: str | None = None,
    without_gold: bool = False,
    header: bool = False,
    skip_lines: str | None = None,
    strip: str | None = None,
    drop_labels: str | None = None,
    label: str | None = None,
    split_sentences: bool = False,
) -> Iterator[Doc]:
    """The Docs in a corpus file, or in a folder of them. The options are those of `spacy dpstruct convert`.

    `nlp` gives the vocabulary, and the tokenizer for JSONL and brat. A broken file raises CorpusError.
    """
    if format not in _SUFFIXES:
        raise ValueError(f"--format must be one of {', '.join(_SUFFIXES)}, not {format!r}")
    if sentences_per_doc < 1:
        raise ValueError("--sentences-per-doc must be at least 1")
    for option, value, owners in (
        ("--columns", columns, ["columns"]),
        ("--words", words, ["propbank"]),
        ("--spans-key", spans_key, ["jsonl", "brat"]),
        ("--split-sentences", split_sentences or None, ["jsonl", "brat"]),
        ("--label", label, ["columns", "jsonl"]),
        ("--strip", strip, ["columns", "conllu", "jsonl", "brackets", "propbank", "words"]),
    ):
        if value is not None and format not in owners:
            raise ValueError(f"{option} is only for --format {' or '.join(owners)}")
    names = None if columns is None else parse_columns(columns)
    skipped, stripped = _pattern("--skip-lines", skip_lines), _pattern("--strip", strip)
    dropped = {name.strip() for name in (drop_labels or "").split(",")}
    files = list_files(Path(path), _SUFFIXES[format] if words is None else (".gold_skel",))
    notes = Notes()
    sources = [Source(file, encoding, notes, header, skipped) for file in files]
    if format == "jsonl":
        docs = (doc for file in files for doc in read_jsonl(file, encoding, nlp, spans_key))
        if without_gold:
            docs = (nlp.tokenizer(doc.text) for doc in docs)
        return _checked(Path(path), docs, notes)
    readers: dict[str, Callable[[Source], Iterable[Unit]]] = {
        "conllu": read_conllu,
        "columns": partial(read_columns, names=names, label=label or DEFAULT_LABEL),
        "brat": read_brat,
        "brackets": read_brackets,
        "propbank": read_propbank,
        "words": read_words,
    }
    units: Iterable[Unit]
    if words is None:
        units = (unit for source in sources for unit in _read_file(source, readers[format]))
    else:
        units = join_skeletons(sources, Source(Path(words), encoding, notes))
    units = (_edit(unit.without_gold() if without_gold else unit, stripped, dropped) for unit in units)
    return _checked(Path(path), _build_docs(nlp, units, spans_key, split_sentences, sentences_per_doc), notes)


def _pattern(option: str, value: str | None) -> re.Pattern[str] | None:
    try:
        return None if value is None else re.compile(value)
    except re.error as error:
        raise ValueError(f"{option} takes a regular expression, and {value!r} is none: {error}") from None


def _read_file(source: Source, reader: Callable[[Source], Iterable[Unit]]) -> Iterator[Unit]:
    quotes: set[str] = set()
    for index, unit in enumerate(reader(source)):
        if isinstance(unit, Sentence):
            unit.starts_document |= index == 0
            quotes |= {'"', _CSV_QUOTE}.intersection(unit.words)
        yield unit
    if quotes == {_CSV_QUOTE}:
        source.note(
            None,
            f"the word {_CSV_QUOTE} is read as it stands, but looks like a quotation mark that a "
            "spreadsheet has quoted; if so, save the file without quoting",
        )


def _edit(unit: Unit, stripped: re.Pattern[str] | None, dropped: Collection[str]) -> Unit:
    if isinstance(unit, Passage):
        layers = [unit.spans, unit.incorrect]
    else:
        layers = [layer.spans for layer in (unit.ents, unit.tree, *unit.groups.values()) if layer]
        if stripped is not None:
            unit.words = [stripped.sub("", word, count=1) or word for word in unit.words]
    for spans in layers:
        spans[:] = [span for span in spans if span[2] not in dropped]
    return unit


def _build_docs(
    nlp: Language, units: Iterable[Any], spans_key: str | None, split_sentences: bool, sentences_per_doc: int
) -> Iterator[Doc]:
    for kind, run in groupby(units, type):
        if kind is Passage:
            for passage in run:
                yield from passage_docs(nlp, passage, spans_key, split_sentences, sentences_per_doc)
        else:
            yield from (build_doc(nlp.vocab, each) for each in group_sentences(run, sentences_per_doc))


def _checked(path: Path, docs: Iterable[Doc], notes: Notes) -> Iterator[Doc]:
    is_empty = True
    for doc in docs:
        is_empty = False
        yield doc
    notes.warn()
    if is_empty:
        raise CorpusError(path, None, "there are no sentences to read")
