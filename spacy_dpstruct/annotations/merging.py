"""Merging runs of tokens into words."""

from collections.abc import Iterator

import numpy
from spacy.attrs import SENT_START
from spacy.tokens import Doc, Span, SpanGroup

from ..models.rows import Ints
from .parts import Parts, covered
from .words import Words

_CARRIED = ["SENT_START", "ENT_IOB", "ENT_TYPE", "ENT_KB_ID", "ENT_ID"]  # from a word's first token


def _edges(words: Words, parts: Parts) -> Iterator[tuple[Doc, Ints]]:
    """Each Doc, with the tokens that start its new ones, and its length."""
    is_first = numpy.ones(len(words.is_word), dtype=bool)
    is_first[words.tokens[covered(parts["first"] + 1, parts["second"])]] = False
    for doc, token in zip(words.docs, words.token_offsets.tolist(), strict=False):
        yield doc, numpy.append(numpy.flatnonzero(is_first[token : token + len(doc)]), len(doc))


def merged(words: Words, parts: Parts) -> list[Doc]:
    """New Docs, because spaCy's retokenizer takes time that grows with the square of the length."""
    docs = []
    for old, edges in _edges(words, parts):
        text, firsts = old.text, edges[:-1]
        starts, lengths, spaces = numpy.asarray(old.to_array(["IDX", "LENGTH", "SPACY"])).reshape(-1, 3).T
        bounds = zip(starts[firsts].tolist(), (starts + lengths)[edges[1:] - 1].tolist(), strict=True)
        new = Doc(old.vocab, [text[start:end] for start, end in bounds], (spaces[edges[1:] - 1] > 0).tolist())
        if len(new):
            new.from_array(_CARRIED, numpy.asarray(old.to_array(_CARRIED))[firsts])  # type: ignore[arg-type]
        _move_groups(_groups_of(old), new, edges)
        new.user_data.update(old.user_data)
        for name in ("cats", "sentiment", "_context", "user_hooks", "user_token_hooks", "user_span_hooks"):
            setattr(new, name, getattr(old, name))
        docs.append(new)
    return docs


def merge_in_place(words: Words, parts: Parts) -> None:
    for doc, edges in list(_edges(words, parts)):
        groups, starts = _groups_of(doc), numpy.asarray(doc.to_array(SENT_START))[edges[:-1]]
        with doc.retokenize() as retokenizer:
            for index in numpy.flatnonzero(numpy.diff(edges) > 1):
                retokenizer.merge(doc[edges[index] : edges[index + 1]])
        Words([doc]).write([SENT_START], starts)
        _move_groups(groups, doc, edges)


_Groups = dict[str, tuple[dict, list[tuple[int, int, int, int, int]]]]


def _groups_of(doc: Doc) -> _Groups:
    return {
        key: (group.attrs, [(span.start, span.end, span.label, span.kb_id, span.id) for span in group])
        for key, group in doc.spans.items()
    }


def _move_groups(groups: _Groups, doc: Doc, edges: Ints) -> None:
    for key, (attrs, rows) in groups.items():
        spans = [
            Span(
                doc,
                int(edges.searchsorted(start, "right")) - 1,
                int(edges.searchsorted(end)),
                label,
                kb_id=kb,
                span_id=own,
            )
            for start, end, label, kb, own in rows
        ]
        doc.spans[key] = SpanGroup(doc, name=key, spans=spans, attrs=attrs)
