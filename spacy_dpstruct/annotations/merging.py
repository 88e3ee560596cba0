"""Merging runs of tokens into words."""

from collections.abc import Iterator

import numpy
from spacy.attrs import SENT_START
from spacy.tokens import Doc

from ..models.rows import Ints
from ..span_groups import fitted
from .parts import Parts, covered
from .words import Words

_CARRIED = ["SENT_START", "ENT_IOB", "ENT_TYPE", "ENT_KB_ID", "ENT_ID"]  # from a word's first token


def _edges(words: Words, parts: Parts) -> Iterator[tuple[Doc, Ints]]:
    """Yield each Doc with the numbers of the tokens that start a merged word, followed by its length."""
    is_first = numpy.ones(len(words.is_word), dtype=bool)
    is_first[words.tokens[covered(parts["first"] + 1, parts["second"])]] = False
    for doc, token in zip(words.docs, words.token_offsets.tolist(), strict=False):
        yield doc, numpy.append(numpy.flatnonzero(is_first[token : token + len(doc)]), len(doc))


def merged(words: Words, parts: Parts) -> list[Doc]:
    """Return new Docs with a token for each part. spaCy's retokenizer would take quadratic time."""
    docs = []
    for old, edges in _edges(words, parts):
        text, firsts = old.text, edges[:-1]
        starts, lengths, spaces = numpy.asarray(old.to_array(["IDX", "LENGTH", "SPACY"])).reshape(-1, 3).T
        bounds = zip(starts[firsts].tolist(), (starts + lengths)[edges[1:] - 1].tolist(), strict=True)
        new = Doc(old.vocab, [text[start:end] for start, end in bounds], (spaces[edges[1:] - 1] > 0).tolist())
        if len(new):
            new.from_array(_CARRIED, numpy.asarray(old.to_array(_CARRIED))[firsts])  # type: ignore[arg-type]
        for key, group in old.spans.items():
            new.spans[key] = fitted(group, new)
        new.user_data.update(old.user_data)
        for name in ("cats", "sentiment", "_context", "user_hooks", "user_token_hooks", "user_span_hooks"):
            setattr(new, name, getattr(old, name))
        docs.append(new)
    return docs


def merge_in_place(words: Words, parts: Parts) -> None:
    for doc, edges in list(_edges(words, parts)):
        starts = numpy.asarray(doc.to_array(SENT_START))[edges[:-1]]
        with doc.retokenize() as retokenizer:
            for index in numpy.flatnonzero(numpy.diff(edges) > 1):
                retokenizer.merge(doc[edges[index] : edges[index + 1]])
        Words([doc]).write([SENT_START], starts)
        for key, group in list(doc.spans.items()):
            doc.spans[key] = fitted(group, doc)
