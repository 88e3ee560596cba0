"""The division of a text into words. Each word is a span of itself, or of the characters that spell it."""

from typing import Any

import numpy
from spacy.strings import get_string_id
from spacy.vocab import Vocab

from ...models.rows import Bools
from ..constraints import Constraints
from ..merging import merge_in_place
from ..parts import Parts, make_parts
from ..words import Words
from .base import Target, span_weights
from .tokens import PartsOfSpeech, Tags

WORD = "word"


class Segmentation(Target):
    """The Doc's tokens, and with `labels` their tags or parts of speech."""

    name = layer = "words"
    spans = True

    def __init__(self, labels: str | None) -> None:
        if labels not in (None, "tag", "pos"):
            raise ValueError(f"word_labels must be tag, pos or null, not {labels!r}.")
        self.tags = {None: None, "tag": Tags(), "pos": PartsOfSpeech()}[labels]
        self.description = self.tags.description if self.tags else "words"
        self.assigns = self.tags.assigns if self.tags else ()
        self.score_weights = {**span_weights("words"), **(self.tags.score_weights if self.tags else {})}

    @property
    def options(self) -> dict[str, Any]:
        return {"target": self.name, "word_labels": self.tags and self.tags.name}

    def read(self, words: Words) -> Constraints:
        firsts = numpy.arange(len(words))
        labels = words.of_words(self.tags.attr) if self.tags else numpy.uint64(get_string_id(WORD))
        if len(words):
            words.docs[0].vocab.strings.add(WORD)
        return Constraints(make_parts(firsts, firsts + 1, labels), numpy.ones(len(words), dtype=bool))

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        merge_in_place(words, parts)

    def widest(self, words: Words, parts: Parts) -> int:
        return int(words.of_words("LENGTH").max(initial=0))

    def checked_label(self, vocab: Vocab, label: str) -> str:
        if self.tags is None and label != WORD:
            raise ValueError("Words take labels only with the setting word_labels.")
        return self.tags.checked_label(vocab, label) if self.tags else label
