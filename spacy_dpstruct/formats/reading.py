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
from .checks import doubts
from .column_layout import group_key, parse_columns
from .columns import read_columns
from .conllu import read_conllu
from .json_writer import LAYOUTS
from .jsonl import UNITS, JsonOptions, read_jsonl
from .passages import Passage, passage_docs
from .propbank import join_skeletons, read_propbank
from .sentence import Sentence
from .source import CorpusError, Source, list_files
from .span_tags import DEFAULT_LABEL
from .summary import Summary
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
_RARER_SUFFIXES = {"conllu": (".conll", ".conllx"), "jsonl": (".json", ".ndjson")}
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
    text_key: str | None = None,
    spans_field: str | None = None,
    tag_names: str | None = None,
    offsets: str | None = None,
    summary: Summary | None = None,
) -> Iterator[Doc]:
    """The Docs in a corpus file, or in a folder of them. The options are those of `spacy dpstruct convert`.

    `nlp` gives the vocabulary, and the tokenizer for JSONL and brat. A broken file raises CorpusError.
    Warnings come after the last Doc. `summary` is filled with what was read.
    """
    format = "jsonl" if format in LAYOUTS else format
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
        ("--text-key", text_key, ["jsonl"]),
        ("--spans-field", spans_field, ["jsonl", "conllu"]),
        ("--tag-names", tag_names, ["jsonl"]),
        ("--offsets", offsets, ["jsonl"]),
        ("--strip", strip, ["columns", "conllu", "jsonl", "brackets", "propbank", "words"]),
    ):
        if value is not None and format not in owners:
            raise ValueError(f"{option} is only for --format {' or '.join(owners)}")
    if offsets not in (None, *UNITS):
        raise ValueError(f"--offsets must be {' or '.join(UNITS)}, not {offsets!r}")
    names = None if columns is None else parse_columns(columns)
    skipped, stripped = _pattern("--skip-lines", skip_lines), _pattern("--strip", strip)
    dropped, label = set(_split_list(drop_labels)), label or DEFAULT_LABEL
    suffixes = _SUFFIXES[format] if words is None else (".gold_skel",)
    summary = summary or Summary()
    sources = [
        Source(file, encoding, summary.notes, header, skipped)
        for file in list_files(Path(path), suffixes, _RARER_SUFFIXES.get(format, ()))
    ]
    json_options = JsonOptions(
        text_key or "text", spans_field, spans_key, offsets, _split_list(tag_names), label
    )
    readers: dict[str, Callable[[Source], Iterable[Unit]]] = {
        "conllu": partial(read_conllu, entity_key=spans_field, without_gold=without_gold),
        "jsonl": partial(read_jsonl, options=json_options),
        "columns": partial(read_columns, names=names, label=label),
        "brat": read_brat,
        "brackets": read_brackets,
        "propbank": read_propbank,
        "words": read_words,
    }
    units: Iterable[Unit]
    if words is None:
        units = (unit for source in sources for unit in _read_file(source, readers[format]))
    else:
        units = join_skeletons(sources, Source(Path(words), encoding, summary.notes))
    units = (_edit(unit.without_gold() if without_gold else unit, stripped, dropped) for unit in units)
    docs = _build_docs(nlp, units, spans_key, split_sentences, sentences_per_doc)
    asks_for_spans = format == "columns" and any(
        name == "ents" or group_key(name) for name in names or ["ents"]
    )
    return _checked(Path(path), format, docs, summary, asks_for_spans and not without_gold)


def _split_list(value: str | None) -> list[str]:
    return [name.strip() for name in value.split(",")] if value else []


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


def _checked(
    path: Path, format: str, docs: Iterable[Doc], summary: Summary, expects_spans: bool
) -> Iterator[Doc]:
    for doc in docs:
        summary.add(doc)
        yield doc
    for doubt in doubts(summary, format, expects_spans) if summary.docs else ():
        summary.notes.add(path, None, doubt)
    summary.notes.warn()
    if not summary.docs:
        raise CorpusError(path, None, "there are no sentences to read")
