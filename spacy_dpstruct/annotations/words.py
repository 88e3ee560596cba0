"""The words of a batch of Docs, in flat arrays."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy
from numpy.typing import NDArray
from spacy.attrs import IDX, IS_SPACE, LENGTH
from spacy.tokens import Doc

from ..models.features.columns import Columns
from ..models.rows import Bools, Ints, offsets_of, split_rows
from ..multiwords import word_mask


class Words:
    """Tokens and words are each numbered across the whole batch.

    A word is a token that is not whitespace, or a word of a multiword token that has only whitespace.
    """

    def __init__(self, docs: Sequence[Doc]) -> None:
        self.docs = docs
        self.doc_sizes = [len(doc) for doc in docs]
        self.token_offsets: Ints = numpy.array([0, *itertools.accumulate(self.doc_sizes)])
        self._layout = self.of_tokens([IS_SPACE, IDX, LENGTH]).view(numpy.int64)
        self.whitespace: Ints = self._layout[:, 0].nonzero()[0]  # the tokens that have no other character
        self.is_word: Bools = self._layout[:, 0] == 0
        if len(self.whitespace):
            self.is_word = numpy.concatenate([word_mask(doc) for doc in docs])
        self.tokens: Ints = self.is_word.nonzero()[0]
        self.has_spaces = len(self.tokens) < len(self.is_word)
        # For each token, and for the end: the words before it, which is also the number of the next word.
        self.before = offsets_of(self.is_word) if self.has_spaces else numpy.arange(len(self.tokens) + 1)
        self.offsets = self.before[self.token_offsets] if self.has_spaces else self.token_offsets

    def __len__(self) -> int:
        return len(self.tokens)

    def of_tokens(self, attrs: Any) -> NDArray[numpy.uint64]:
        if len(self.docs) == 1:
            return self.docs[0].to_array(attrs)  # type: ignore[return-value]
        return numpy.concatenate([doc.to_array(attrs) for doc in self.docs])

    def of_words(self, attrs: Any) -> NDArray[numpy.uint64]:
        values = self.of_tokens(attrs)
        return values[self.tokens] if self.has_spaces else values

    def write(self, attrs: list[Any], values: NDArray[numpy.uint64]) -> None:
        """Set the tokens' attributes to `values` [tokens, len(attrs)]."""
        shares: list[Any] = [values] if len(self.docs) == 1 else split_rows(values, self.doc_sizes)
        for doc, rows in zip(self.docs, shares, strict=True):
            if len(doc):
                doc.from_array(attrs, rows)

    @functools.cached_property
    def columns(self) -> Columns:
        return Columns(self.docs)

    @property
    def firsts(self) -> Ints:
        """The first word of each Doc that has one."""
        if len(self.docs) == 1 and len(self.tokens):
            return self.offsets[:1]
        return self.offsets[:-1][self.offsets[1:] > self.offsets[:-1]]

    @property
    def characters(self) -> tuple[Ints, Ints]:
        """Where each word starts and ends in its Doc's text."""
        layout = self._layout[self.tokens] if self.has_spaces else self._layout
        return (starts := layout[:, 1]), starts + layout[:, 2]

    def by_doc(self, keys: Ints, rows: Any) -> Iterator[tuple[Doc, int, Any]]:
        """Yield each Doc, its first token and its share of `rows`. They are sorted by the words in `keys`."""
        if len(self.docs) == 1:
            yield self.docs[0], 0, rows
            return
        cuts = itertools.pairwise(keys.searchsorted(self.offsets).tolist())
        for doc, token, (start, end) in zip(self.docs, self.token_offsets.tolist(), cuts, strict=False):
            yield doc, token, rows[start:end]

    def quote(self, start: int, end: int) -> str:
        """Quote the text of a stretch of words, for a message."""
        number = int(numpy.searchsorted(self.offsets, start, side="right")) - 1
        first, last = self.tokens[[start, min(end, start + 20) - 1]] - self.token_offsets[number]
        return repr(self.docs[number][first : last + 1].text + (" ..." if end > start + 20 else ""))
