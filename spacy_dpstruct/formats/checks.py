"""Signs that a corpus which was read without an error is not what its author meant."""

import re
from collections.abc import Sequence

from spacy.tokens import Span

from ..trees.storage import TREE_KEY
from .source import Source
from .summary import Summary
from .table import Format

_LONGEST_SENTENCE = 1000
# What may be glued to each word, how it then looks, and the --strip that removes it.
_AFFIXES = [
    ("starts with a prefix", re.compile(r"([A-Za-z-]{2,12}:).+"), "^[A-Za-z-]+:"),
    ("looks like word-lemma", re.compile(r".+-.+"), "-[^-]+$"),
    *((f"looks like word{mark}tag", re.compile(f".+[{mark}].+"), f"[{mark}][^{mark}]+$") for mark in "/_|"),
]


def check_corpus(source: Source, summary: Summary, row: Format, expects_spans: bool) -> None:
    """Refuse a corpus whose words or trees cannot have been meant, and warn of one that is only unusual.

    expects_spans: whether the options ask for spans, even if every word's tag turned out unknown.
    """
    layers = {name: counts for name, counts in summary.spans.items() if name != "roles"}
    if (layers or expects_spans) and not any(layers.values()):
        # A name that finds nothing is mistyped, and would turn the real spans into words outside.
        report = source.note if source.options.spans_field is None else source.refuse
        report(None, f"there are no spans at all{row.span_advice}")
    if summary.longest > _LONGEST_SENTENCE:
        source.note(None, f"one sentence has {summary.longest:,} words{row.sentence_advice}")
    if "strip" in row.read_options and not summary.undivided:
        _check_affixes(source, [token.text for sentence in summary.sample for token in sentence[:100]])
    if "columns" in row.read_options:
        _check_sentence_ids(source, [sentence[0].text for sentence in summary.sample])
    _check_wrapper(source, [sentence for sentence in summary.sample if TREE_KEY in sentence.doc.spans])


def _check_affixes(source: Source, words: Sequence[str]) -> None:
    for description, pattern, remover in _AFFIXES:
        matches = [match for match in map(pattern.fullmatch, words) if match]
        if len(matches) >= max(3, 0.9 * len(words)):
            cause = f"nearly every word {description}, as {matches[0][0]!r} does"
            source.refuse(None, f"{cause}; --strip='{remover}' keeps the word alone")
            return


def _check_sentence_ids(source: Source, firsts: Sequence[str]) -> None:
    if len(set(firsts)) < len(firsts) or not all(re.search(r"\d", word) for word in firsts):
        return
    shapes = sorted({re.sub(r"\d+", r"\\d+", re.escape(word)) for word in firsts})
    if 0 < 2 * len(shapes) <= len(firsts):
        cause = f"every sentence starts with what looks like an id, such as {firsts[0]!r}"
        # A list's numbers and years are words too, so only an id that starts otherwise is beyond doubt.
        if any(word[0].isdigit() for word in firsts):
            source.note(None, cause)
        else:
            source.refuse(None, f"{cause}; --skip-lines '^({'|'.join(shapes)})\\s' leaves those lines out")


def _check_wrapper(source: Source, sentences: Sequence[Span]) -> None:
    """Refuse a label that is over every tree and nowhere else, if it is named like a wrapper or is one."""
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
        cause = f"the label {label} is over every tree, and would count as a bracket in every score"
        source.refuse(None, f"{cause}; --drop-labels {label} leaves it out")
