"""Docs to corpus files of any format."""

from collections.abc import Iterable, Sequence

from spacy.tokens import Doc

from ..trees.storage import TREE_KEY
from .brackets import write_brackets
from .column_layout import group_key, parse_columns
from .columns import write_columns
from .conllu_writer import write_conllu
from .from_docs import split_docs
from .sentence import Sentence
from .words import write_words

_FORMATS = ("conllu", "columns", "brackets", "words")


def format_corpus(
    docs: Iterable[Doc], format: str, *, columns: str | None = None, tree_key: str = TREE_KEY
) -> str:
    """The Docs as the text of a corpus file. The options are those of `spacy dpstruct export`."""
    if format not in _FORMATS:
        raise ValueError(f"--format must be one of {', '.join(_FORMATS)}, not {format!r}")
    if columns is not None and format != "columns":
        raise ValueError("--columns is only for --format columns")
    if format == "conllu":
        lines = write_conllu(split_docs(docs, layers=("conllu", "heads", "ents"), tree_key=tree_key))
    elif format == "brackets":
        sentences = split_docs(docs, layers=(), tree_key=tree_key)
        if sentences and all(sentence.tree is None for sentence in sentences):
            raise ValueError(f"no Doc has trees in doc.spans[{tree_key!r}]; --tree-key names another group")
        lines = write_brackets(sentences)
    elif format == "words":
        lines = write_words(split_docs(docs, layers=()))
    else:
        names = parse_columns(columns or "word,ents")
        keys = [key for key in dict.fromkeys(map(group_key, names)) if key]
        sentences = split_docs(docs, layers=names, group_keys=keys)
        _require_groups(sentences, keys)
        lines = write_columns(sentences, names)
    return "".join(f"{line}\n" for line in lines)


def _require_groups(sentences: Sequence[Sentence], keys: Sequence[str]) -> None:
    for key in keys:
        if sentences and not any(key in sentence.groups for sentence in sentences):
            raise ValueError(f"no Doc has doc.spans[{key!r}]")
