"""Sentence boundaries: those a Doc has, those the rules add, and writing them."""

from collections import defaultdict

import numpy
from numpy.typing import NDArray
from spacy.attrs import DEP, ENT_IOB, ORTH, SENT_START
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from ..models.rows import Bools, Ints
from .parts import count_within, covered
from .words import Words

_RULES = Sentencizer()


def read_starts(words: Words) -> NDArray[numpy.int64]:
    """Return for each word 1 if a sentence is known to start there, -1 if none does, and else 0."""
    flags, deps = words.of_tokens([SENT_START, DEP]).view(numpy.int64).T.copy()
    starts, deps = flags, deps[words.tokens] if words.has_spaces else deps
    if 0 < numpy.count_nonzero(deps) < len(deps):
        parsed = count_within(deps != 0, words.offsets[:-1], words.offsets[1:])
        for number in numpy.flatnonzero((parsed > 0) & (parsed < numpy.diff(words.offsets))).tolist():
            _distrust_partial_parse(
                words.docs[number], flags[words.token_offsets[number] : words.token_offsets[number + 1]]
            )
    if words.has_spaces:
        starts = flags[words.tokens]
        # A boundary set on whitespace belongs to the next word.
        following = words.before[numpy.flatnonzero(flags == 1)]
        starts[following[following < len(words)]] = 1
    starts[words.firsts] = 1
    return starts


def _distrust_partial_parse(doc: Doc, flags: Ints) -> None:
    # spaCy starts a sentence at the left edge of each root, which is too late if words before it lack heads.
    # Such a start stays only where it is all that separates two roots.
    roots = [token for token in doc if token.dep and token.head.i == token.i]
    edges = [root.left_edge.i for root in roots]
    flags[edges] = 0
    if not (flags[1:] == 1).any():
        flags[:] = 0
    for earlier, edge in zip(roots, edges[1:], strict=False):
        if not (flags[earlier.i + 1 : edge] == 1).any():
            flags[edge] = 1


def inside_entities(words: Words) -> Bools:
    """Tell for each word whether it continues an entity."""
    return words.of_words(ENT_IOB) == 1


def after_hard_breaks(words: Words, unbroken: tuple[Ints, Ints], *, tabs: bool = False) -> Bools:
    """Tell for each word whether it follows a blank line, or with `tabs` a tab.

    unbroken: the starts and ends of ranges of words inside which no break counts.
    """
    gaps: dict[int, str] = defaultdict(str)  # the whitespace before a word, by the word's number
    if len(spaces := words.whitespace):
        for word, key in zip(
            words.before[spaces + 1].tolist(), words.of_tokens(ORTH)[spaces].tolist(), strict=True
        ):
            gaps[word] += words.docs[0].vocab.strings[key]
    breaks = numpy.zeros(len(words) + 1, dtype=bool)
    if found := [word for word, gap in gaps.items() if _is_blank_line(gap) or (tabs and "\t" in gap)]:
        breaks[found] = True
        breaks[covered(unbroken[0] + 1, unbroken[1])] = False
    return breaks[:-1]


def _is_blank_line(whitespace: str) -> bool:
    return len(f"{whitespace}.".splitlines()) > 2 or "\N{PARAGRAPH SEPARATOR}" in whitespace


def fill_starts(
    words: Words, unbroken: tuple[Ints, Ints], *, hard_breaks: bool = False, guesses: Bools | None = None
) -> Bools:
    """Tell for each word whether it starts a sentence.

    Boundaries that the Docs leave open are guessed, but none falls inside an entity or inside one of the
    `unbroken` ranges of words.
    guesses: a flag for each word; by default those of spaCy's punctuation rules.
    hard_breaks: a word after a blank line is always guessed to start a sentence.
    """
    flags = read_starts(words)
    if numpy.count_nonzero(flags) == len(flags):
        return flags == 1
    guessed = numpy.zeros(len(words) + 1, dtype=bool)
    if guesses is None:
        by_token = [guess for doc in _RULES.predict(words.docs) for guess in doc]
        guessed[words.before[numpy.flatnonzero(by_token)]] = True
    else:
        guessed[:-1] = guesses
    if hard_breaks:
        guessed[:-1] |= after_hard_breaks(words, unbroken)
    guessed[covered(unbroken[0] + 1, unbroken[1])] = False
    return (flags == 1) | (guessed[:-1] & (flags == 0) & ~inside_entities(words))


def token_starts(words: Words, starts: Bools) -> Bools:
    """Turn sentence starts by word into starts by token. A start that a Doc has on whitespace stays there."""
    if not words.has_spaces:
        return starts
    tokens = words.of_tokens(SENT_START) == 1
    tokens &= numpy.append(starts, True)[words.before[:-1]]
    tokens[words.token_offsets[:-1][numpy.diff(words.token_offsets) > 0]] = True
    # Whitespace that ends a Doc says nothing of the next one, whose first word is settled above.
    settled = numpy.zeros(len(words) + 1, dtype=bool)
    settled[words.before[numpy.flatnonzero(tokens)]] = True
    tokens[words.tokens[starts & ~settled[:-1]]] = True
    return tokens


def write_starts(words: Words, starts: Bools) -> None:
    flags = numpy.where(token_starts(words, starts), 1, -1)
    words.write([SENT_START], flags.view(numpy.uint64))
