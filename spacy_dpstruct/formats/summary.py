"""What a reading gave: counts by label, and the first sentence as it was understood."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy
from spacy.tokens import Doc, Span

from ..roles import PREDICATES_KEY
from ..trees.flat import FlatTree
from ..trees.notation import format_tree
from ..trees.storage import TREE_KEY, incomplete_key
from .source import Notes

_TOKEN_LAYERS = {"TAG": "tags", "POS": "POS", "DEP": "relations", "MORPH": "features", "LEMMA": "lemmas"}
_UNLISTED = ("features", "lemmas")
_ROLES = re.compile(r"roles_\d+")
_SAMPLE_SENTENCES = 200
_SHOWN_LABELS, _SHOWN_WORDS = 30, 40


class Summary:
    """Counts over the Docs of a corpus, with enough of its first sentences to see a pattern in."""

    def __init__(self) -> None:
        self.notes = Notes()
        self.docs = self.sentences = self.undivided = self.longest = 0
        self.tokens: dict[str, Counter[str]] = defaultdict(Counter)
        self.spans: dict[str, Counter[str]] = defaultdict(Counter)
        self.unknown: Counter[str] = Counter()
        self.sample: list[Span] = []

    def add(self, doc: Doc) -> None:
        self.docs += 1
        is_divided = doc.has_annotation("SENT_START")
        sentences = list(doc.sents) if is_divided else [doc[:]]
        self.sentences += len(sentences) * is_divided
        self.undivided += not is_divided
        self.longest = max([self.longest, *map(len, sentences)])
        self.sample += filter(len, sentences[: _SAMPLE_SENTENCES - len(self.sample)])
        for attribute, name in _TOKEN_LAYERS.items():
            for value, count in Counter(doc.to_array(attribute).tolist()).items():
                if value:
                    self.tokens[name]["" if name in _UNLISTED else doc.vocab.strings[value]] += count
        if len(doc) and doc.has_annotation("ENT_IOB"):
            self.spans["entities"].update(span.label_ for span in doc.ents)
        self.unknown["entities"] += int(numpy.count_nonzero(doc.to_array("ENT_IOB") == 0))
        for key, group in doc.spans.items():
            if key.endswith(incomplete_key("")):
                self.unknown[_name(key.removesuffix(incomplete_key("")))] += sum(map(len, group))
            elif key != PREDICATES_KEY:
                self.spans[_name(key)].update(span.label_ for span in group)

    def lines(self) -> Iterator[str]:
        if self.sentences:
            yield f"sentences: {self.sentences:,}"
        if self.undivided:
            yield f"texts without sentence boundaries: {self.undivided:,}"
        for name, counts in (self.tokens | self.spans).items():
            labels = [f"{label} {count:,}" for label, count in counts.most_common(_SHOWN_LABELS) if label]
            if len(counts) > _SHOWN_LABELS:
                labels.append(f"and {len(counts) - _SHOWN_LABELS:,} more labels")
            unknown = f"; unknown at {self.unknown[name]:,} words" if self.unknown[name] else ""
            yield f"{name}: {counts.total():,}" + (f" ({', '.join(labels)})" if labels else "") + unknown
        if unread := [f"{name} ({values})" if values else name for name, values in self.notes.unread.items()]:
            yield f"not read: {'; '.join(unread[:_SHOWN_LABELS])}"
        if self.sample:
            yield "first sentence:"
            yield from (
                f"  {name}: {' | '.join(cells)}" for name, cells in _describe(self.sample[0]) if cells
            )


def _name(key: str) -> str:
    return "roles" if _ROLES.fullmatch(key) else "brackets" if key == TREE_KEY else f"spans[{key}]"


def _describe(sentence: Span) -> Iterator[tuple[str, list[str]]]:
    doc, shown = sentence.doc, sentence[:_SHOWN_WORDS]
    words = [token.text if token.text.isprintable() else repr(token.text) for token in shown]
    yield "words", words + ["..."] * (len(shown) < len(sentence))
    for name, values in (("tags", [t.tag_ for t in shown]), ("POS", [t.pos_ for t in shown])):
        yield name, [value or "_" for value in values] * any(values)
    yield "heads", [f"{t.dep_} of {t.head.text}" if t.head != t else t.dep_ for t in shown if t.dep_]
    for key, spans in {"entities": doc.ents, **doc.spans}.items():
        inside = [span for span in spans if shown.start <= span.start and span.end <= shown.end]
        if key == TREE_KEY:
            brackets = [(span.start - shown.start, span.end - shown.start, span.label_) for span in inside]
            yield "tree", [format_tree(FlatTree(words, [t.tag_ for t in shown], brackets))]
        elif key != PREDICATES_KEY and not key.endswith(incomplete_key("")):
            yield key, [f"{' '.join(span.text.split())} = {span.label_}" for span in inside]
