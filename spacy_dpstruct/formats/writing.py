"""Docs to corpus files of any format."""

import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from spacy.tokens import Doc

from ..trees.storage import TREE_KEY, incomplete_key
from .brackets import read_brackets, write_brackets
from .column_layout import group_key, parse_columns
from .columns import read_columns, write_columns
from .conllu import read_conllu
from .conllu_writer import write_conllu, written_entity_key
from .from_docs import split_docs
from .json_writer import LAYOUTS, write_json
from .passages import INCORRECT_KEY
from .sentence import Sentence, SpanLayer
from .source import CorpusError, Notes, Source
from .words import write_words

_FORMATS = ("conllu", "columns", "brackets", "words", *LAYOUTS)


def format_corpus(
    docs: Iterable[Doc],
    format: str,
    *,
    columns: str | None = None,
    tree_key: str = TREE_KEY,
    spans_key: str | None = None,
) -> str:
    """The Docs as the text of a corpus file. The options are those of `spacy dpstruct export`."""
    if format not in _FORMATS:
        raise ValueError(f"--format must be one of {', '.join(_FORMATS)}, not {format!r}")
    if columns is not None and format != "columns":
        raise ValueError("--columns is only for --format columns")
    if spans_key is not None and format not in LAYOUTS:
        raise ValueError(f"--spans-key is only for --format {', '.join(LAYOUTS)}")
    if format not in ("brackets", "words") and columns is None and spans_key is None:
        docs = _watch_groups(docs, [tree_key, *[INCORRECT_KEY] * (format in LAYOUTS)])
    if format in LAYOUTS:
        return _join(write_json(docs, format, spans_key))
    if format == "words":
        return _join(write_words(split_docs(docs, layers=())))
    reader: Callable[[Source], Iterable[Sentence]]
    if format == "conllu":
        sentences = split_docs(docs, layers=("conllu", "heads", "ents"), tree_key=tree_key)
        text, layers = _join(write_conllu(sentences)), ["pos", "tags", "ents", "tree"]
        has_entities = any(sentence.ents is not None for sentence in sentences)
        reader = partial(read_conllu, entity_key=written_entity_key(sentences) if has_entities else None)
    elif format == "brackets":
        sentences = split_docs(docs, layers=(), tree_key=tree_key)
        if sentences and all(sentence.tree is None for sentence in sentences):
            raise ValueError(f"no Doc has trees in doc.spans[{tree_key!r}]; --tree-key names another group")
        text, reader, layers = _join(write_brackets(sentences)), read_brackets, ["tags", "tree"]
    else:
        names = parse_columns(columns or "word,ents")
        keys = [key for key in dict.fromkeys(map(group_key, names)) if key]
        sentences = split_docs(docs, layers=names, group_keys=keys)
        for key in keys:
            if sentences and not any(key in sentence.groups for sentence in sentences):
                raise ValueError(f"no Doc has doc.spans[{key!r}]")
        text, reader = _join(write_columns(sentences, names)), partial(read_columns, names=names)
        layers = ["ents", "groups", *["tags"] * ("tag" in names)]
    _check_reading(sentences, reader, text, ["words", *layers])
    return text


def _join(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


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


def _check_reading(
    sentences: Sequence[Sentence],
    reader: Callable[[Source], Iterable[Sentence]],
    text: str,
    layers: Sequence[str],
) -> None:
    """Reads the text back and warns of what has changed, since each format reserves some words and labels."""
    try:
        again = list(reader(Source(Path("the export"), "utf-8", Notes(), text=text)))
    except CorpusError as error:
        warnings.warn(f"convert would refuse {error}", stacklevel=3)
        return
    if len(again) != len(sentences):
        warnings.warn(f"{len(sentences)} sentence(s) would be read back as {len(again)}", stacklevel=3)
        return
    for layer in layers:
        pairs = ((_items(old, layer), _items(new, layer)) for old, new in zip(sentences, again, strict=True))
        changed = [(number, old, new) for number, (old, new) in enumerate(pairs, start=1) if old != new]
        if changed:
            number, old, new = changed[0]
            before, after = next(pair for pair in zip_longest(old, new) if pair[0] != pair[1])
            warnings.warn(
                f"{len(changed)} sentence(s) cannot be written as they are: in the {layer} of sentence "
                f"{number}, {before!r} would be read back as {after!r}",
                stacklevel=3,
            )
            return


def _items(sentence: Sentence, layer: str) -> list[Any]:
    value = getattr(sentence, layer)
    if isinstance(value, dict):
        return sorted(span for group in value.values() for span in group.spans)
    if layer in ("ents", "tree"):
        return sorted((value or SpanLayer()).spans)
    return value or [""] * len(sentence.words)
