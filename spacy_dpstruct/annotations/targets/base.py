"""What every target provides."""

import abc
from typing import ClassVar

from spacy.tokens import Doc
from spacy.vocab import Vocab

from ...models.rows import Bools, Ints
from ..parts import Known, Parts
from ..words import Words


class Target(abc.ABC):
    layer: str  # names the annotation in the confidences saved on a Doc
    description: str
    spans: ClassVar[bool] = False  # its parts are stretches of words, not tags or arcs
    anchored: ClassVar[bool] = False  # each part belongs to the word in its `sentence`
    fixed_labels: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def read(self, words: Words) -> Known:
        """The annotation as gold, with its parts in order."""

    @abc.abstractmethod
    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        """Replace the annotation with `parts`, which are in order."""

    def is_on(self, doc: Doc) -> bool:
        """Whether the Doc may have presets. This is asked first, as it takes far less time than reading."""
        return True

    def presets(self, words: Words) -> Known:
        """The annotation as constraints. What a Doc leaves out is open."""
        known = self.read(words)
        known.complete[:] = False
        return known

    def kept(self, held: Parts) -> Parts:
        """The presets that are written back as they are. The others only constrain, and get a label."""
        return held

    def places(self, parts: Parts) -> Ints:
        """A number for what each part occupies. A preset replaces whatever was decoded in its place."""
        return (parts["first"] << 32) + parts["second"] if self.spans else parts["first"]

    def extent(self, parts: Parts) -> tuple[Ints, Ints]:
        """The words that each part reaches over."""
        return parts["first"], parts["second"] if self.spans else parts["first"] + 1

    def characters(self, words: Words, parts: Parts) -> tuple[Ints, Ints]:
        """Two offsets that identify each part in its Doc's text."""
        starts, ends = words.characters
        return starts[parts["first"]], ends[parts["second"] - self.spans]

    def checked_label(self, vocab: Vocab, label: str) -> str:
        """The label as the Doc would spell it."""
        return label
