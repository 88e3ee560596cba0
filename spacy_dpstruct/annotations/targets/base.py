"""What every target provides."""

import abc
from collections.abc import Mapping
from typing import Any, ClassVar

from spacy.tokens import Doc
from spacy.vocab import Vocab

from ...models.rows import Bools, Ints
from ..constraints import Constraints
from ..parts import Parts
from ..words import Words


def span_weights(name: str) -> dict[str, float | None]:
    return {f"{name}_f": 1.0, f"{name}_p": None, f"{name}_r": None}


class Target(abc.ABC):
    """How one annotation lies on a Doc: it reads the annotation as parts, and writes parts as it."""

    name: ClassVar[str]  # the value of the setting `target`
    layer: str  # names the annotation in the confidences saved on a Doc
    description: str
    assigns: tuple[str, ...]  # as spaCy's pipeline analysis names it
    score_weights: Mapping[str, float | None]
    spans: ClassVar[bool] = False  # its parts are stretches of words, not tags or arcs
    has_predicates: ClassVar[bool] = False
    fixed_labels: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def read(self, words: Words) -> Constraints:
        """Return the annotation as gold, with its parts in order."""

    @abc.abstractmethod
    def write(self, words: Words, parts: Parts, sentence_starts: Bools, *, overwrite: bool) -> None:
        """Replace the annotation with `parts`, which are in order."""

    def is_on(self, doc: Doc) -> bool:
        """Tell whether the Doc may have presets. This is asked first, as it is far quicker than reading."""
        return True

    def presets(self, words: Words) -> Constraints:
        """Return the annotation as constraints. What a Doc leaves out is open."""
        known = self.read(words)
        known.complete[:] = False
        return known

    def kept(self, preset: Parts) -> Parts:
        """Return the presets that are written back as they are. The others constrain, and get a label."""
        return preset

    def places(self, parts: Parts) -> Ints:
        """Return a number for the place of each part. A preset replaces what was decoded in its place."""
        return (parts["first"] << 32) + parts["second"] if self.spans else parts["first"]

    def extent(self, parts: Parts) -> tuple[Ints, Ints]:
        """Return the start and the end of the range of words that each part reaches over."""
        return parts["first"], parts["second"] if self.spans else parts["first"] + 1

    def characters(self, words: Words, parts: Parts) -> tuple[Ints, Ints]:
        """Return two character offsets that identify each part in its Doc's text."""
        starts, ends = words.characters
        return starts[parts["first"]], ends[parts["second"] - self.spans]

    def widest(self, words: Words, parts: Parts) -> int:
        """Return the width of the widest gold part, counted in the tokens that the component will read."""
        return int((parts["second"] - parts["first"]).max(initial=0))

    def checked_label(self, vocab: Vocab, label: str) -> str:
        """Return the label as a Doc would spell it, or raise a `ValueError` if a Doc cannot hold it."""
        return label

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `make_target`, which a scorer is given too."""
        return {"target": self.name}
