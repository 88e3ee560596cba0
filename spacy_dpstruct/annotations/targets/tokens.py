"""Annotations that give each word one label."""

import numpy
from spacy.attrs import DEP, ENT_IOB, HEAD, MORPH, POS, SENT_START, TAG
from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.strings import get_string_id
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ...models.rows import Bools
from ..constraints import Constraints
from ..parts import Parts, count_within, make_parts
from ..sentences import inside_entities, read_starts, write_starts
from ..words import Words
from .base import Target, span_weights


def _known_tags(labels: numpy.ndarray) -> Constraints:
    tagged = numpy.flatnonzero(labels)
    return Constraints(make_parts(tagged, tagged, labels[tagged]), labels != 0)


class Tags(Target):
    """`token.tag_`."""

    name = layer = "tag"
    description = "tags"
    attr = TAG
    whitespace = "_SP"

    def __init__(self) -> None:
        self.assigns, self.score_weights = (f"token.{self.name}",), {f"{self.name}_acc": 1.0}

    def is_on(self, doc: Doc) -> bool:
        return bool(numpy.count_nonzero(doc.to_array(self.attr)))

    def read(self, words: Words) -> Constraints:
        return _known_tags(words.of_words(self.attr))

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        values = parts["label"].copy()
        if words.has_spaces:
            values = words.of_tokens(self.attr) * (not overwrite)
            values[values == 0] = words.docs[0].vocab.strings.add(self.whitespace)
            values[words.tokens] = parts["label"]
        words.write([self.attr], values)


class PartsOfSpeech(Tags):
    """`token.pos_`."""

    name = layer = "pos"
    description = "parts of speech"
    attr = POS
    whitespace = "SPACE"

    def checked_label(self, vocab: Vocab, label: str) -> str:
        if label not in UNIVERSAL_TAGS:
            raise ValueError(f"{label!r} is no Universal POS tag. Other tag sets go to target = 'tag'.")
        return label


class Morphs(Tags):
    """`token.morph`, with each set of features as one label."""

    name = layer = "morph"
    description = "morphology"
    attr = MORPH
    whitespace = "_"

    def checked_label(self, vocab: Vocab, label: str) -> str:
        return vocab.strings[vocab.morphology.add(label)]


class SentenceStarts(Target):
    """`token.is_sent_start`, as the tags S (start) and I (inside)."""

    name = layer = "sents"
    assigns = ("token.is_sent_start", "doc.sents")
    score_weights = span_weights("sents")
    description = "words"
    fixed_labels = ("I", "S")
    INSIDE, START = (numpy.uint64(get_string_id(label)) for label in fixed_labels)

    def read(self, words: Words) -> Constraints:
        labels = numpy.array([0, self.START, self.INSIDE], dtype=numpy.uint64)
        return _known_tags(labels[read_starts(words)])

    def is_on(self, doc: Doc) -> bool:
        return bool(numpy.count_nonzero(doc.to_array([SENT_START, ENT_IOB])[1:]))

    def presets(self, words: Words) -> Constraints:
        flags = read_starts(words)
        flags[(flags == 0) & inside_entities(words)] = -1
        given = numpy.flatnonzero(flags)
        labels = numpy.where(flags[given] == 1, self.START, self.INSIDE)
        return Constraints(make_parts(given, given, labels), numpy.zeros(len(words), dtype=bool))

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        starts = parts["label"] == self.START
        # A parse decides a Doc's sentences, so one that disagrees with the new ones has to go.
        if numpy.count_nonzero(words.of_tokens(DEP)):
            differs = read_starts(words) == numpy.where(starts, -1, 1)
            for number in count_within(differs, words.offsets[:-1], words.offsets[1:]).nonzero()[0].tolist():
                if words.docs[number].has_annotation("DEP"):
                    _clear_parse(words.docs[number])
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
