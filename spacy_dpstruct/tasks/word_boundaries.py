"""Where a word must start, and where none may, before the model is asked."""

import itertools
import re

import numpy
from spacy.attrs import ENT_IOB, LENGTH, SPACY

from ..annotations.sentences import read_starts
from ..annotations.words import Words
from ..models.features.phrases import Phrases
from ..models.rows import Bools

_RUNS = re.compile("[A-Za-zÀ-ÖØ-öø-ɏＡ-Ｚａ-ｚ]{2,}|[0-9０-９]{2,}")
# Marks, variation selectors, skin tones and emoji joiners belong to the character before them.
_ATTACHED = re.compile("[\u0300-\u036f\ufe00-\ufe0f\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef]|\u200d.?")


def known_boundaries(words: Words, dictionary: Phrases) -> tuple[Bools, Bools]:
    """By token that is not whitespace: a word must start here, and it continues the word before."""
    breaks = read_starts(words) == 1
    breaks[1:] |= (words.of_words(SPACY)[:-1] != 0) | (numpy.diff(words.tokens) > 1)
    iob = words.of_words(ENT_IOB)
    in_entity = (iob == 1) | (iob == 3)
    breaks |= iob == 3
    breaks[1:] |= in_entity[:-1] & ~in_entity[1:]
    is_merged = words.of_words(LENGTH) > 1
    breaks |= is_merged
    breaks[1:] |= is_merged[:-1]
    for doc, token in zip(words.docs, words.token_offsets.tolist(), strict=False):
        edges = [token + edge for group in doc.spans.values() for s in group for edge in (s.start, s.end)]
        following = words.before[edges]
        breaks[following[following < len(words)]] = True

    texts = words.columns["word"][words.tokens].tolist() if len(words) else []
    glued, entry_edges = numpy.zeros(len(words), dtype=bool), numpy.zeros(len(words) + 1, dtype=bool)
    line = "".join(text if len(text) == 1 else "\ufffd" for text in texts)
    for match in _RUNS.finditer(line):
        glued[match.start() + 1 : match.end()] = True
    for match in _ATTACHED.finditer(line):
        glued[match.start() : match.end()] = True
    if dictionary.sorted:
        for first, last in itertools.pairwise([*numpy.flatnonzero(breaks).tolist(), len(words)]):
            for start, end in dictionary.find_longest(texts[first:last]):
                glued[first + start + 1 : first + end] = entry_edges[[first + start, first + end]] = True
    glued &= ~breaks
    return breaks | (entry_edges[:-1] & ~glued), glued
