"""Constituency trees, as a span group in preorder."""

from spacy.tokens import Doc, Span

from ...models.rows import Bools
from ...trees import set_tree
from ..parts import Parts
from ..sentences import write_starts
from ..words import Words
from .spans import SpanGroup


class Trees(SpanGroup):
    def kept(self, held: Parts) -> Parts:
        return held[held["label"] != 0]

    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        write_starts(words, sentence_starts)
        super().write(words, parts, sentence_starts, overwrite=overwrite)

    def _store(self, doc: Doc, spans: list[Span], scores: list[float] | None) -> None:
        set_tree(doc, self.key, spans, scores)
