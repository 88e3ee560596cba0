"""Sentences with the annotations of both pipelines, which no single Doc can hold.

A word's `tag`, `head` and `dep` follow en_core_web_trf, and its fields named `ud_` follow the treebanks.
"""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy
import srsly
from spacy.parts_of_speech import IDS as POS_IDS
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab

TREES = "constituents"
Bracket = tuple[int, int, str]


class Word(NamedTuple):
    """An empty string is an unknown value. Heads are offsets, so they hold wherever the sentence is put."""

    text: str
    after: str = " "  # the whitespace that follows
    entity: str = ""  # O, B-TYPE or I-TYPE
    tag: str = ""
    head: int = 0
    dep: str = ""
    ud_tag: str = ""
    ud_pos: str = ""
    ud_morph: str = ""
    ud_head: int = 0
    ud_dep: str = ""


class Sentence(NamedTuple):
    words: list[Word]
    brackets: Sequence[Bracket] = ()  # in preorder; none where the tree is unknown

    def followed_by(self, whitespace: str) -> "Sentence":
        return self._replace(words=[*self.words[:-1], self.words[-1]._replace(after=whitespace)])


Paragraph = list[Sentence]


class Document(NamedTuple):
    source: str
    paragraphs: list[Paragraph]


def words_of(sentences: Iterable[Sentence]) -> list[Word]:
    return [word for sentence in sentences for word in sentence.words]


def read_sentences(core: Doc | None, ud: Doc | None) -> list[Sentence]:
    """Return the sentences of a text, given its Doc in either scheme, or in both with the same words."""
    doc = ud if core is None else core
    words = [Word(token.text, token.whitespace_) for token in doc]
    if core is not None:
        words = [
            Word(*word[:2], f"{t.ent_iob_}-{t.ent_type_}".rstrip("-"), t.tag_, t.head.i - t.i, t.dep_)
            for word, t in zip(words, core, strict=True)
        ]
    if ud is not None:
        words = [
            Word(*word[:6], t.tag_, t.pos_, str(t.morph) or "_", t.head.i - t.i, t.dep_)
            for word, t in zip(words, ud, strict=True)
        ]
    brackets = [] if ud is None else [(s.start, s.end, s.label_) for s in ud.spans.get(TREES, ())]
    return [
        Sentence(
            words[span.start : span.end],
            [
                (a - span.start, b - span.start, label)
                for a, b, label in brackets
                if span.start <= a < span.end
            ],
        )
        for span in doc.sents
    ]


def as_text(vocab: Vocab, words: Sequence[Word]) -> Doc:
    """Return a Doc without annotations, which has tokens for whitespace as spaCy's tokenizer makes them."""
    tokens, spaces = [], []
    for word in words:
        tokens.append(word.text)
        spaces.append(word.after.startswith(" "))
        if rest := word.after.removeprefix(" "):
            tokens.append(rest)
            spaces.append(False)
    return Doc(vocab, tokens, spaces)


def as_reference(vocab: Vocab, sentences: Sequence[Sentence], *, ud: bool) -> Doc:
    """Return a Doc with the sentences and one scheme's annotations. A layer with gaps is left out."""
    words = words_of(sentences)
    columns = Word(*zip(*words, strict=True))
    doc = Doc(vocab, list(columns.text), list(map(bool, columns.after)))
    key = vocab.strings.add
    layers = {"SENT_START": [-1 if at else 1 for each in sentences for at in range(len(each.words))]}
    tags, heads, deps = (
        (columns.ud_tag, columns.ud_head, columns.ud_dep) if ud else (columns.tag, columns.head, columns.dep)
    )
    if all(deps):
        layers |= {"TAG": list(map(key, tags)), "HEAD": heads, "DEP": list(map(key, deps))}
    if ud and all(deps):
        features = {morph: vocab.morphology.add(morph) for morph in set(columns.ud_morph)}
        layers["POS"] = [int(POS_IDS[pos]) for pos in columns.ud_pos]
        layers["MORPH"] = list(map(features.get, columns.ud_morph))
    if not ud:
        layers["ENT_IOB"] = [" IOB".index(entity[:1]) for entity in columns.entity]
        layers["ENT_TYPE"] = [key(entity[2:]) for entity in columns.entity]
    values = numpy.array([[value % 2**64 for value in layer] for layer in layers.values()], numpy.uint64)
    doc.from_array(list(layers), numpy.ascontiguousarray(values.T))
    if ud and all(sentence.brackets for sentence in sentences):
        starts = itertools.accumulate((len(sentence.words) for sentence in sentences), initial=0)
        doc.spans[TREES] = [
            Span(doc, start + first, start + end, label)
            for sentence, start in zip(sentences, starts, strict=False)
            for first, end, label in sentence.brackets
        ]
    return doc


def write_documents(path: Path, documents: Iterable[Document]) -> None:
    srsly.write_jsonl(path, documents)


def read_documents(path: Path) -> Iterator[Document]:
    def word(values: list) -> Word:
        # Two million words would otherwise hold twenty million strings.
        return Word(*[sys.intern(value) if isinstance(value, str) else value for value in values])

    for source, paragraphs in srsly.read_jsonl(path):
        yield Document(
            source, [[Sentence(list(map(word, words)), tree) for words, tree in each] for each in paragraphs]
        )
