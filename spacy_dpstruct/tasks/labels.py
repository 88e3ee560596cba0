"""A component's labels, by number and by key of the StringStore."""

from collections.abc import Sequence

import numpy
from numpy.typing import NDArray
from spacy.vocab import Vocab

from ..models.rows import Ints


class Labels:
    """Label number n is called `names[n]`, and is `keys[n]` in the StringStore."""

    def __init__(self, vocab: Vocab, names: Sequence[str]) -> None:
        self.vocab, self.names = vocab, tuple(names)
        # Stored now, because a string first added inside a memory zone would vanish with it.
        self.keys = numpy.array([vocab.strings.add(name) for name in names], dtype=numpy.uint64)
        self._numbers = {key: number for number, key in enumerate(self.keys.tolist())}

    def __len__(self) -> int:
        return len(self.keys)

    def numbers(self, keys: NDArray[numpy.uint64]) -> Ints:
        """-1 for a key that is no label."""
        return numpy.array([self._numbers.get(key, -1) for key in keys.tolist()], dtype=numpy.int64)
