"""Annotations that give each word one label."""

import numpy
from spacy.attrs import DEP, HEAD, MORPH, POS, TAG
from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ...models.rows import Bools
from ..parts import Known, Parts, count_within, make_parts
from ..sentences import inside_entities, read_starts, write_starts
from ..words import Words
from .base import Target


def _known_tags(labels: numpy.ndarray) -> Known:
    tagged = numpy.flatnonzero(labels)
    return Known(make_parts(tagged, tagged, labels[tagged]), labels != 0)


class Tags(Target):
    layer = "tag"
    description = "tags"
    attr = TAG
    whitespace = "_SP"

    def read(self, words: Words) -> Known:
        return _known_tags(words.of_words(self.attr))

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        values = numpy.zeros(len(words.is_word), dtype=numpy.uint64)
        if len(words) < len(values):
            if not overwrite:
                values = words.of_tokens(self.attr)
            values[values == 0] = words.docs[0].vocab.strings.add(self.whitespace)
        values[words.tokens] = parts["label"]
        words.write([self.attr], values)


class PartsOfSpeech(Tags):
    layer = "pos"
    description = "parts of speech"
    attr = POS
    whitespace = "SPACE"

    def checked_label(self, vocab: Vocab, label: str) -> str:
        if label not in UNIVERSAL_TAGS:
            raise ValueError(f"{label!r} is no Universal POS tag. Other tag sets go to target = 'tag'.")
        return label


class Morphs(Tags):
    layer = "morph"
    description = "morphology"
    attr = MORPH
    whitespace = "_"

    def checked_label(self, vocab: Vocab, label: str) -> str:
        return vocab.strings[vocab.morphology.add(label)]


class SentenceStarts(Target):
    layer = "sents"
    description = "words"
    fixed_labels = ("I", "S")
    INSIDE, START = (numpy.uint64(get_string_id(label)) for label in fixed_labels)

    def read(self, words: Words) -> Known:
        labels = numpy.array([0, self.START, self.INSIDE], dtype=numpy.uint64)
        return _known_tags(labels[read_starts(words)])

    def presets(self, words: Words) -> Known:
        flags = read_starts(words)
        flags[(flags == 0) & inside_entities(words)] = -1
        given = numpy.flatnonzero(flags)
        labels = numpy.where(flags[given] == 1, self.START, self.INSIDE)
        return Known(make_parts(given, given, labels), numpy.zeros(len(words), dtype=bool))

    def required(self, words: Words) -> Parts:
        return make_parts(words.firsts, words.firsts, self.START)

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        starts = parts["label"] == self.START
        # A parse decides a Doc's sentences, so one that disagrees with the new ones has to go.
        changed = count_within(
            read_starts(words) == numpy.where(starts, -1, 1), words.offsets[:-1], words.offsets[1:]
        )
        for number in numpy.flatnonzero(changed).tolist():
            doc = words.docs[number]
            if doc.has_annotation("DEP"):
                _clear_parse(doc)
        write_starts(words, starts)

    def checked_label(self, vocab: Vocab, label: str) -> str:
        if label not in self.fixed_labels:
            raise ValueError("The target 'sents' takes no further labels.")
        return label


def _clear_parse(doc: Doc) -> None:
    # spaCy forgets a token's children only when it is given labelled heads, so every token is a root first.
    roots = numpy.tile(numpy.array([0, doc.vocab.strings["dep"]], dtype=numpy.uint64), (len(doc), 1))
    words = Words([doc])
    words.write([HEAD, DEP], roots)
    words.write([DEP], numpy.zeros(len(doc), dtype=numpy.uint64))
