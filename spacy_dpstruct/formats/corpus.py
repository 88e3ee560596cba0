"""Corpus files of any format to Docs, and back."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from .annotators import choose_versions
from .checks import check_corpus
from .column_layout import group_key, parse_columns
from .offsets import UNITS
from .options import Options, split_list
from .passages import Passage, passage_docs
from .propbank import join_skeletons
from .sentence import Sentence
from .source import Source, list_files, warn_of_skipped
from .summary import Summary
from .table import FORMATS, WRITERS, Format, Unit, check_format
from .to_docs import build_doc, group_sentences

_CSV_QUOTE = '""""'


def read_corpus(
    path: str | Path,
    format: str,
    nlp: Language,
    *,
    encoding: str = "utf-8-sig",
    summary: Summary | None = None,
    **given: Any,
) -> Iterator[Doc]:
    r"""Read a corpus as `spacy dpstruct convert` does.

    Args:
        path: The corpus: a file, or a folder of files.
        format: `conllu`, `columns`, `jsonl`, `brat`, `webanno`, `brackets`, `propbank` or `words`.
        nlp: The pipeline that gives the vocabulary, and the tokenizer for JSONL and brat.
        encoding: The files' encoding. The default is UTF-8, with or without a byte-order mark.
        summary: An object that collects the counts which `convert` prints.
        **given: Other options of `convert`, spelled with underscores, such as `sentences_per_doc=1`.

    Returns:
        The Docs, one at a time. Any warnings come after the last Doc.

    Raises:
        CorpusError: A file is broken.

    Examples:
        >>> import pathlib, spacy
        >>> from spacy_dpstruct.formats import read_corpus
        >>> _ = pathlib.Path("train.txt").write_text("Ada B-PER\nleft O\nLisbon B-LOC\n")
        >>> (doc,) = read_corpus("train.txt", "columns", spacy.blank("en"))
        >>> [(entity.text, entity.label_) for entity in doc.ents]
        [('Ada', 'PER'), ('Lisbon', 'LOC')]
    """
    options = Options(**given)
    check_format(format, options, {name: row.read_options for name, row in FORMATS.items()})
    _check_values(options)
    row, summary = FORMATS[format], summary or Summary()
    names = parse_columns(options.columns or "word,ents")
    suffixes = row.suffixes if options.words is None else (".gold_skel",)
    # A .spacy file in the folder is an earlier output, even where the format has no suffix of its own.
    files = [
        file for file in list_files(Path(path), suffixes) if file.suffix != ".spacy" or file == Path(path)
    ]
    companions = [file.with_suffix(row.companion) for file in files if row.companion]
    warn_of_skipped(Path(path), [*files, *companions, Path(options.words or "")], suffixes)
    sources = [Source(file, encoding, summary.notes, options) for file in files]
    units: Iterable[Unit] = (unit for source in sources for unit in _read_file(source, row.read))
    if options.words is not None:
        units = join_skeletons(sources, Source(Path(options.words), encoding, summary.notes))
    units = choose_versions(units)
    docs = _build_docs(nlp, (_edit(unit, options) for unit in units), options)
    asks_for_spans = "columns" in row.read_options and any(
        each == "ents" or group_key(each) for each in names
    )
    whole = Source(Path(path), encoding, summary.notes, options)
    return _checked(whole, row, docs, summary, asks_for_spans and not options.without_gold)


def format_corpus(docs: Iterable[Doc], format: str, **given: Any) -> str:
    r"""Write Docs in a corpus format, as `spacy dpstruct export` does.

    Args:
        docs: The Docs to write.
        format: `conllu`, `columns`, `brackets`, `words`, `jsonl`, `prodigy`, `doccano` or `label-studio`.
        **given: Other options of `export`, spelled with underscores, such as `spans_key="sc"`.

    Returns:
        The text of the file.

    Examples:
        >>> import spacy
        >>> from spacy_dpstruct.formats import format_corpus
        >>> doc = spacy.blank("en")("Ada left")
        >>> doc.ents = [doc.char_span(0, 3, "PER")]
        >>> format_corpus([doc], "columns").splitlines()
        ['Ada\tB-PER', 'left\tO', '']
    """
    options = Options(**given)
    check_format(format, options, {name: FORMATS[name].write_options for name in WRITERS})
    return WRITERS[format](docs, options)


def _check_values(options: Options) -> None:
    if options.sentences_per_doc < 1:
        raise ValueError("--sentences-per-doc must be at least 1")
    if options.offsets not in (None, *UNITS):
        raise ValueError(f"--offsets must be {' or '.join(UNITS)}, not {options.offsets!r}")
    for option, value in ("--skip-lines", options.skip_lines), ("--strip", options.strip):
        try:
            re.compile(value or "")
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
        cause = f"the word {_CSV_QUOTE} looks like a quotation mark that a spreadsheet has quoted"
        source.refuse(None, f"{cause}; save the file without quoting")


def _edit(unit: Unit, options: Options) -> Unit:
    unit, dropped = unit.without_gold() if options.without_gold else unit, split_list(options.drop_labels)
    if options.without_gold:  # whatever spans the Doc gets later, the record's answer is not about them
        unit.origin = (unit.origin or {}) | {"without_gold": True}
    if isinstance(unit, Passage):
        layers = [unit.spans, unit.incorrect]
    else:
        layers = [layer.spans for layer in (unit.ents, unit.tree, *unit.groups.values()) if layer]
        if options.strip:
            unit.words = [re.sub(options.strip, "", word, count=1) or word for word in unit.words]
    for spans in layers:
        spans[:] = [span for span in spans if span[2] not in dropped]
    return unit


def _build_docs(nlp: Language, units: Iterable[Any], options: Options) -> Iterator[Doc]:
    for kind, run in groupby(units, type):
        if kind is Passage:
            for passage in run:
                yield from passage_docs(nlp, passage)
        else:
            for sentences in group_sentences(run, options.sentences_per_doc):
                yield build_doc(nlp.vocab, sentences)


def _checked(
    source: Source, row: Format, docs: Iterable[Doc], summary: Summary, expects_spans: bool
) -> Iterator[Doc]:
    for doc in docs:
        summary.add(doc)
        yield doc
    if summary.docs:
        check_corpus(source, summary, row, expects_spans)
    summary.notes.warn()
    if not summary.docs:
        raise source.error(None, "there are no sentences to read")
