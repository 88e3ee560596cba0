"""Reading back the Docs that `annotate` wrote."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

from spacy.tokens import Doc
from spacy.util import get_lang_class
from spacy.vocab import Vocab, create_vocab

from ..docbins import Manifest, docbin_files, read_docbin
from ..pipeline.noun_chunks import suit_noun_chunks
from ..span_groups import is_tree
from ..trees import register_getters


def read_annotated(path: Path, lang: str | None) -> Iterator[Doc]:
    """Check the folder at once, and then yield its Docs. See `spacy_dpstruct.read_annotated`."""
    files, vocab_for = docbin_files(path), functools.cache(_make_vocab)
    vocabs = {folder: vocab_for(lang or _recorded_lang(folder)) for folder in {file.parent for file in files}}
    docs = itertools.chain.from_iterable(read_docbin(file).get_docs(vocabs[file.parent]) for file in files)
    return map(_with_getters, docs)


def _recorded_lang(folder: Path) -> str:
    manifest = Manifest.read(folder)
    return manifest.lang if manifest else "en"


def _make_vocab(lang: str) -> Vocab:
    """Not through `spacy.blank`, whose tokenizer needs further packages for some languages."""
    try:
        return create_vocab(lang, get_lang_class(lang).Defaults)
    except ImportError:
        raise ValueError(
            f"spaCy has no language {lang!r}. Import the code that registers it, or give lang='xx'."
        ) from None


def _with_getters(doc: Doc) -> Doc:
    suit_noun_chunks(doc)
    for key, group in doc.spans.items():
        if is_tree(group):
            register_getters(key)
    return doc
