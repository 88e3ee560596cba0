"""Constituency trees, as a span group in preorder."""

from spacy.tokens import Doc, Span

from ...models.rows import Bools, Ints
from ...trees.storage import store_tree
from ..parts import Parts
from ..sentences import write_starts
from ..words import Words
from .base import Target, span_weights
from .spans import SpanGroup


class Trees(SpanGroup):
    """A span for each bracket. A unary chain has several over the same words, outermost first."""

    name = "trees"
    assigns = ("doc.spans", "token.is_sent_start", "doc.sents")

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.score_weights = span_weights(key)

    def places(self, parts: Parts) -> Ints:
        """A preset replaces a whole unary chain."""
        return Target.places(self, parts)

    def kept(self, preset: Parts) -> Parts:
        return preset[preset["label"] != 0]

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        write_starts(words, sentence_starts)
        super().write(words, parts, sentence_starts, overwrite=overwrite)

    def _store(self, doc: Doc, spans: list[Span], scores: list[float] | None) -> None:
        store_tree(doc, self.key, spans, scores)
