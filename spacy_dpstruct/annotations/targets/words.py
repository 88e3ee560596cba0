"""The division of a text into words. Each word is a span of itself, or of the characters that spell it."""

import numpy
from spacy.strings import get_string_id
from spacy.vocab import Vocab

from ...models.rows import Bools
from ..merging import merge_in_place
from ..parts import Known, Parts, make_parts
from ..words import Words
from .base import Target
from .tokens import PartsOfSpeech, Tags

WORD = "word"


class Segmentation(Target):
    layer = "words"
    spans = True

    def __init__(self, labels: str) -> None:
        if labels not in ("", "tag", "pos"):
            raise ValueError(f"word_labels must be tag, pos or null, not {labels!r}.")
        self.tags = {"": None, "tag": Tags(), "pos": PartsOfSpeech()}[labels]
        self.description = self.tags.description if self.tags else "words"

    def read(self, words: Words) -> Known:
        firsts = numpy.arange(len(words))
        labels = words.of_words(self.tags.attr) if self.tags else numpy.uint64(get_string_id(WORD))
        if len(words):
            words.docs[0].vocab.strings.add(WORD)
        return Known(make_parts(firsts, firsts + 1, labels), numpy.ones(len(words), dtype=bool))

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        merge_in_place(words, parts)

    def checked_label(self, vocab: Vocab, label: str) -> str:
        if self.tags is None and label != WORD:
            raise ValueError("Words take labels only with the setting word_labels.")
        return self.tags.checked_label(vocab, label) if self.tags else label
