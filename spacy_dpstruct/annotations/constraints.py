"""What is known of an annotation before decoding."""

import enum
from collections import Counter
from dataclasses import dataclass, field

import numpy

from ..models.rows import Bools
from .parts import Parts, covered, make_parts


class Note(enum.Enum):
    """Ways in which gold cannot be learnt just as it stands."""

    TRIMMED = "spans with whitespace at an edge, which is trimmed"
    MISALIGNED = "annotations that do not fit the tokens, which count as unknown"
    CROSSES_SENTENCE = "annotations that reach across a sentence boundary or a cut, which count as unknown"
    NEW_LABEL = "annotations with a label that the component lacks (see add_label), which counts as unknown"
    TOO_WIDE = "spans wider than max_width, which count as unknown"
    OVERLAP = (
        "spans that overlap a longer one, which count as unknown (the config ner_nested learns them too)"
    )
    CROSSING = "spans that cross another, which count as unknown"
    LIFTED = "crossing arcs, which are lifted"
    TOO_LONG = "sentences longer than max_length, which are cut into pieces"
    OTHER_STRUCTURE = "marginals of another kind of structure, so only the teacher's best analysis is learnt"
    IMPOSSIBLE = "sentences whose annotations contradict each other, which are skipped"


@dataclass
class Constraints:
    """What an analysis must agree with: gold in training, and the Docs' own annotations in prediction."""

    parts: Parts  # it must have these
    complete: Bools  # [words], or [B, T] for a `SentenceBatch`: it has no other part over this word
    wrong: Parts = field(default_factory=make_parts)  # it must not have these
    notes: Counter[Note] = field(default_factory=Counter)
    boundaries: Bools | None = None  # shaped like `complete`, for word segmentation: a new word starts here
    # Shaped like `complete`, with a last axis for the labels: `complete` does not rule out spans of these.
    unlabelled: Bools | None = None

    @classmethod
    def none(cls, words: int) -> "Constraints":
        return cls(make_parts(), numpy.zeros(words, dtype=bool))

    def __bool__(self) -> bool:
        flags = self.complete if self.boundaries is None else self.boundaries
        return bool(len(self.parts) or len(self.wrong) or numpy.count_nonzero(flags))

    def drop(self, unusable: Bools, note: Note, *, spans: bool = True) -> None:
        """Forget some parts. What lies under a forgotten span is unknown."""
        if unusable.any():
            dropped, self.parts = self.parts[unusable], self.parts[~unusable]
            self.notes[note] += len(dropped)
            if spans:
                self.complete[covered(dropped["first"], dropped["second"])] = False
