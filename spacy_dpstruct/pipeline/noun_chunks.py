"""Noun chunks that suit a parse's labels.

spaCy's rules for English and German look for labels such as dobj and sb, so they find few chunks in a parse
by Universal Dependencies. Its rules for other languages read that scheme already.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from spacy.errors import Errors
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import get_lang_class, registry

_LANGUAGES = ("en", "de")
_UNIVERSAL_RELATIONS = frozenset(
    {"acl", "advcl", "advmod", "amod", "appos", "aux", "case", "cc", "ccomp", "clf", "compound", "conj"}
    | {"cop", "csubj", "dep", "det", "discourse", "dislocated", "expl", "fixed", "flat", "goeswith", "iobj"}
    | {"list", "mark", "nmod", "nsubj", "nummod", "obj", "obl", "orphan", "parataxis", "punct"}
    | {"reparandum", "root", "vocative", "xcomp"}
)
_NOMINAL = {"NOUN", "PROPN", "PRON"}
_BEFORE_THE_HEAD = {"det", "det:predet", "det:poss", "amod", "compound", "nummod", "nmod:poss", "nmod:desc"}
_AFTER_THE_HEAD = {"flat", "flat:name", "goeswith"}

Chunker = Callable[[Doc | Span], Iterator[tuple[int, int, int]]]


@registry.callbacks("spacy_dpstruct.ud_noun_chunks.v1")
def make_callback() -> Callable[[Language], Language]:
    """Give all of a pipeline's Docs the noun chunks that suit a parse by Universal Dependencies.

    spaCy's rules for English and German look for other labels, and so find few chunks in such a parse. The
    parsers set the right rules on the Docs that they parse. This callback also covers the Docs that a parser
    never sees, such as those read from a `DocBin`. It changes nothing for other languages.

    Examples:
        ```ini
        [nlp.after_creation]
        @callbacks = "spacy_dpstruct.ud_noun_chunks.v1"
        ```
    """
    return _install


def _install(nlp: Language) -> Language:
    if nlp.lang in _LANGUAGES:
        nlp.vocab.get_noun_chunks = _noun_chunks  # type: ignore[assignment]
    return nlp


def suit_noun_chunks(doc: Any, labels: tuple[str, ...] | None = None) -> None:
    """Give a parsed Doc the rules for `noun_chunks` that suit its dependency labels.

    labels: all labels of the parser. Without them, those on the Doc decide.
    """
    if doc.lang_ not in _LANGUAGES:
        return
    own_rules = _own_rules(doc.lang_)
    if doc.noun_chunks_iterator not in (own_rules, _noun_chunks):  # the user has chosen other rules
        return
    if labels is not None and not _is_universal(labels):
        doc.noun_chunks_iterator = own_rules
        return
    doc.noun_chunks_iterator = _noun_chunks
    if doc.vocab.get_noun_chunks is own_rules:
        # A Doc that is unpickled, or read from bytes, takes its rules from the vocabulary.
        doc.vocab.get_noun_chunks = _noun_chunks


@functools.cache
def _own_rules(lang: str) -> Chunker:
    return get_lang_class(lang).Defaults.syntax_iterators["noun_chunks"]


@functools.lru_cache(maxsize=64)
def _is_universal(labels: Iterable[str]) -> bool:
    return all(label.lower().partition(":")[0] in _UNIVERSAL_RELATIONS for label in labels if label)


def _noun_chunks(text: Doc | Span) -> Iterator[tuple[int, int, int]]:
    """Yield each chunk's start, end and label. A parse in another scheme goes to the language's own rules."""
    doc = text.doc
    if not doc.has_annotation("DEP"):
        raise ValueError(Errors.E029)
    if not _is_universal(frozenset(token.dep_ for token in doc)):
        yield from _own_rules(doc.lang_)(text)
        return
    label, chunks, free_until = doc.vocab.strings.add("NP"), [], len(doc)
    # From the right, so that "boy" takes "a five-year-old boy" before "year" can take a part of it.
    for word in reversed(list(text)):
        is_head = word.dep_ not in _BEFORE_THE_HEAD and word.dep_ not in _AFTER_THE_HEAD
        if word.i < free_until and word.pos_ in _NOMINAL and is_head:
            first = next((child.left_edge for child in word.lefts if child.dep_ in _BEFORE_THE_HEAD), word)
            names = itertools.takewhile(lambda child: child.dep_ in _AFTER_THE_HEAD, word.rights)
            end = min(max(token.i for token in (word, *names)) + 1, free_until)
            chunks.append((first.i, end, label))
            free_until = first.i
    yield from reversed(chunks)
