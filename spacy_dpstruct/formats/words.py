"""Files with a sentence on each line and blanks between its words, as in the SIGHAN bakeoffs."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from .sentence import Sentence
from .source import Source


def read_words(source: Source) -> Iterator[Sentence]:
    sentences = [words for _, text in source.lines() if (words := text.split())]
    for words, following in pairwise([*sentences, [""]]):
        # The blanks are no part of the text, but two Latin words or numbers would have had one between them.
        spaces = [
            _is_latin(word[-1]) and _is_latin(after[:1]) for word, after in pairwise([*words, following[0]])
        ]
        yield Sentence(words, spaces)


def write_words(sentences: Sequence[Sentence]) -> Iterator[str]:
    for sentence in sentences:
        if spaced := [word for word in sentence.words if len(word.split()) > 1]:
            raise ValueError(f"the word {spaced[0]!r} holds a blank, which this format cannot express")
        yield " ".join(sentence.words)


def _is_latin(character: str) -> bool:
    return (character.isalnum() and character < "\u0250") or "\u0300" <= character <= "\u036f"  # or an accent
