"""Docs to the text of each format, with a warning for whatever the format cannot hold."""

import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ..span_groups import INCORRECT_KEY
from ..trees.storage import incomplete_key
from .brackets import read_brackets, write_brackets
from .column_layout import group_key, parse_columns
from .columns import read_columns, write_columns
from .conllu import read_conllu
from .conllu_writer import write_conllu, written_entity_key
from .from_docs import split_docs
from .json_writer import write_json
from .options import Options
from .sentence import Sentence, SpanLayer
from .source import CorpusError, Notes, Source
from .words import read_words, write_words


def export_json(layout: str, docs: Iterable[Doc], options: Options) -> str:
    if options.spans_key is None:
        docs = _watch_groups(docs, [options.tree_key, INCORRECT_KEY])
    return _join(write_json(docs, layout, options.spans_key))


def export_words(docs: Iterable[Doc], options: Options) -> str:
    sentences = split_docs(docs, layers=())
    return _checked(sentences, write_words(sentences), read_words, options, [])


def export_conllu(docs: Iterable[Doc], options: Options) -> str:
    docs = _watch_groups(docs, [options.tree_key])
    sentences = split_docs(docs, layers=("conllu", "heads", "ents"), tree_key=options.tree_key)
    has_entities = any(sentence.ents is not None for sentence in sentences)
    reading = Options(spans_field=written_entity_key(sentences) if has_entities else None)
    return _checked(sentences, write_conllu(sentences), read_conllu, reading, ["pos", "tags", "ents", "tree"])


def export_brackets(docs: Iterable[Doc], options: Options) -> str:
    key = options.tree_key
    sentences = split_docs(docs, layers=(), tree_key=key)
    if sentences and all(sentence.tree is None for sentence in sentences):
        raise ValueError(f"no Doc has trees in doc.spans[{key!r}]; --tree-key names another group")
    return _checked(sentences, write_brackets(sentences), read_brackets, options, ["tags", "tree"])


def export_columns(docs: Iterable[Doc], options: Options) -> str:
    if options.columns is None:
        docs, options = _watch_groups(docs, [options.tree_key]), Options(columns="word,ents")
    names = parse_columns(options.columns or "")
    keys = [key for key in dict.fromkeys(map(group_key, names)) if key]
    sentences = split_docs(docs, layers=names, group_keys=keys)
    for key in keys:
        if sentences and not any(key in sentence.groups for sentence in sentences):
            raise ValueError(f"no Doc has doc.spans[{key!r}]")
    layers = ["ents", "groups", *["tags"] * ("tag" in names)]
    return _checked(sentences, write_columns(sentences, names), read_columns, options, layers)


def _join(lines: Iterable[str]) -> str:
    # No text file may hold NUL. JSON has escaped it by now, and elsewhere reading back reports the change.
    return "".join(f"{line}\n" for line in lines).replace("\0", "\N{REPLACEMENT CHARACTER}")


def _watch_groups(docs: Iterable[Doc], expected: Collection[str]) -> Iterator[Doc]:
    """Passes the Docs on, and then warns of the span groups that no option asked for."""
    keys: set[str] = set()
    for doc in docs:
        keys.update(re.sub(r"^roles_\d+$", "roles_N", key) for key, group in doc.spans.items() if len(group))
        yield doc
    if left := sorted(key for key in keys if key not in expected and not key.endswith(incomplete_key(""))):
        warnings.warn(
            f"the span group(s) {', '.join(left)} are not written; --format jsonl --spans-key {left[0]} "
            f"or --format columns --columns word,spans:{left[0]}... writes one",
            stacklevel=2,
        )


def _checked(
    sentences: Sequence[Sentence],
    lines: Iterable[str],
    reader: Callable[[Source], Iterable[Any]],
    options: Options,
    layers: Sequence[str],
) -> str:
    """Join the lines, read them back and warn of changes, as each format reserves some words and labels."""
    text = _join(lines)
    try:
        again = list(reader(Source(Path("the export"), "utf-8", Notes(), options, text=text)))
        change = _first_change(sentences, again, ["words", *layers])
    except CorpusError as error:
        change = f"convert would refuse {error}"
    if change:
        warnings.warn(change, stacklevel=4)
    return text


def _first_change(sentences: Sequence[Sentence], again: Sequence[Sentence], layers: Sequence[str]) -> str:
    if len(again) != len(sentences):
        return f"{len(sentences)} sentence(s) would be read back as {len(again)}"
    for layer in layers:
        pairs = ((_items(old, layer), _items(new, layer)) for old, new in zip(sentences, again, strict=True))
        if changed := [(number, old, new) for number, (old, new) in enumerate(pairs, start=1) if old != new]:
            number, old, new = changed[0]
            before, after = next(pair for pair in zip_longest(old, new) if pair[0] != pair[1])
            return (
                f"{len(changed)} sentence(s) cannot be written as they are: in the {layer} of sentence "
                f"{number}, {before!r} would be read back as {after!r}"
            )
    return ""


def _items(sentence: Sentence, layer: str) -> list[Any]:
    value = getattr(sentence, layer)
    if isinstance(value, dict):
        return sorted(span for group in value.values() for span in group.spans)
    if layer in ("ents", "tree"):
        return sorted((value or SpanLayer()).spans)
    return value or [""] * len(sentence.words)
