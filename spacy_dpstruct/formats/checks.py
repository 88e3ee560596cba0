"""Signs that a corpus which was read without an error is not what its author meant."""

import re
from collections.abc import Iterator, Sequence

from spacy.tokens import Span

from ..trees.storage import TREE_KEY
from .summary import Summary
from .table import Format

_LONGEST_SENTENCE = 1000
# What may be glued to each word, how it then looks, and the --strip that removes it.
_AFFIXES = [
    ("starts with a prefix", re.compile(r"([A-Za-z-]{2,12}:).+"), "^[A-Za-z-]+:"),
    ("looks like word-lemma", re.compile(r".+-.+"), "-[^-]+$"),
    *((f"looks like word{mark}tag", re.compile(f".+[{mark}].+"), f"[{mark}][^{mark}]+$") for mark in "/_|"),
]


def doubts(summary: Summary, row: Format, expects_spans: bool) -> Iterator[str]:
    """expects_spans: whether the options ask for spans, even if every word's tag turned out unknown."""
    layers = {name: counts for name, counts in summary.spans.items() if name != "roles"}
    if (layers or expects_spans) and not any(layers.values()):
        yield f"there are no spans at all{row.span_advice}"
    if summary.longest > _LONGEST_SENTENCE:
        yield f"one sentence has {summary.longest:,} words{row.sentence_advice}"
    if "strip" in row.read_options and not summary.undivided:
        yield from _affixes([token.text for sentence in summary.sample for token in sentence[:100]])
    if "columns" in row.read_options:
        yield from _sentence_ids([sentence[0].text for sentence in summary.sample])
    yield from _wrapper([sentence for sentence in summary.sample if TREE_KEY in sentence.doc.spans])


def _affixes(words: Sequence[str]) -> Iterator[str]:
    for description, pattern, remover in _AFFIXES:
        matches = [match for match in map(pattern.fullmatch, words) if match]
        if len(matches) >= max(3, 0.9 * len(words)):
            yield (
                f"nearly every word {description}, as {matches[0][0]!r} does; --strip='{remover}' "
                "keeps the word alone"
            )
            return


def _sentence_ids(firsts: Sequence[str]) -> Iterator[str]:
    if len(set(firsts)) < len(firsts) or not all(re.search(r"\d", word) for word in firsts):
        return
    shapes = sorted({re.sub(r"\d+", r"\\d+", re.escape(word)) for word in firsts})
    if 0 < 2 * len(shapes) <= len(firsts):
        # Plain numbers are words too, so no pattern tells their lines apart.
        advice = (
            "" if r"\d+" in shapes else f"; --skip-lines '^({'|'.join(shapes)})\\s' leaves those lines out"
        )
        yield f"every sentence starts with what looks like an id, such as {firsts[0]!r}{advice}"


def _wrapper(sentences: Sequence[Span]) -> Iterator[str]:
    """One label that is over every tree and nowhere else, and is named like a wrapper or acts as one."""
    tops, inner, unary = set(), set(), 0
    for sentence in sentences:
        group = sentence.doc.spans[TREE_KEY]
        brackets = [span for span in group if sentence.start <= span.start < sentence.end]
        if not brackets or len(brackets[0]) < len(sentence):
            return
        tops.add(brackets[0].label_)
        inner |= {span.label_ for span in brackets[1:]}
        words = [token.i for token in sentence if any(map(str.isalnum, token.text))] or [sentence.start]
        unary += any(span.start <= words[0] and words[-1] < span.end for span in brackets[1:])
    if len(tops) != 1 or tops & inner:
        return
    (label,) = tops
    if re.search("(?i)root|top|^S1$", label) or (label != "S" and unary >= max(2, 0.9 * len(sentences))):
        yield (
            f"the label {label} is over every tree, and would count as a bracket in every score; "
            f"--drop-labels {label} leaves it out"
        )
