"""What every task provides."""

import abc
import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy
from torch import Tensor

from ..annotations.constraints import Constraints, Note
from ..annotations.parts import Parts, covered, in_order
from ..annotations.sentences import after_hard_breaks, read_starts
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Bools, Ints
from ..structures._structure import Structure
from .chunks import ChunkedDocs, Chunks
from .labels import Labels
from .losses import LOSSES, mbr_decode
from .settings import Settings


class Scores(Protocol):
    """What a `PartScorer` returns for a `SentenceBatch`."""

    @property
    def potentials(self) -> Tensor: ...

    def at(self, temperature: float) -> Self: ...


S = TypeVar("S", bound=Scores)


@dataclass
class ScoredBatch(Generic[S]):
    """Some chunks, their scores, and the distribution over the analyses that their constraints allow."""

    chosen: Ints  # [B]: the chunk in each row
    batch: SentenceBatch
    scores: S
    structure: Structure

    @functools.cached_property
    def marginals(self) -> Tensor:
        """The probability of each part, in the shape of the structure's first argument."""
        return self.structure.marginals()


class Task(abc.ABC, Generic[S]):
    """Which structure a component predicts, and how scores, constraints and results map to it.

    A new task writes the four abstract methods. The others suit tags and flat spans as they are. A task may
    also inherit `Thresholding` and `Distillation`, whose methods it then has to write.
    A task holds no weights and never changes: its component makes a new one when the labels change.
    """

    losses: ClassVar[tuple[str, ...]] = tuple(LOSSES)  # the values that the setting `loss` may have
    decodings: ClassVar[tuple[str, ...]] = ("best", "min_risk")  # and those of the setting `decoding`
    marginals_kind: str | None = None  # see `Distillation`

    def __init__(self, target: Target, labels: Labels, settings: Settings) -> None:
        self.target, self.labels, self.settings = target, labels, settings

    @property
    @abc.abstractmethod
    def outputs(self) -> int:
        """The number of scores that the model gives each part. A new label's scores must come last."""

    @abc.abstractmethod
    def structure(self, scores: S, batch: SentenceBatch) -> Structure:
        """Return the distribution over all legal analyses of each row."""

    @abc.abstractmethod
    def constrain(self, scores: S, batch: SentenceBatch, constraints: Constraints) -> Structure:
        """Return the distribution over the legal analyses that agree with the constraints."""

    @abc.abstractmethod
    def parts(self, scored: ScoredBatch[S], result: Tensor) -> Parts:
        """Turn one analysis of each row into parts, with confidences if the settings ask for them."""

    # Reading Docs

    def sentence_starts(self, words: Words, constraints: Constraints) -> Bools:
        """Tell for each word whether an independent analysis starts there."""
        starts = read_starts(words) == 1
        if self.settings.hard_breaks:
            starts |= after_hard_breaks(words, self.target.extent(constraints.parts), tabs=self.target.spans)
        return starts

    def labels_in(self, gold: Constraints) -> set[str]:
        """Return the labels that a component needs in order to learn this gold."""
        return {self.labels.vocab.strings[key] for key in set(gold.parts["label"].tolist()) if key}

    def drop_unrepresentable(self, constraints: Constraints, chunks: Chunks, *, is_gold: bool) -> None:
        """Remove from the constraints whatever the structure cannot express."""
        given, spans = constraints.parts, self.target.spans
        chunks.drop_crossing(constraints, self.target, spans=spans)
        constraints.drop(self.labels.numbers(constraints.parts["label"]) < 0, Note.NEW_LABEL, spans=spans)
        constraints.wrong = constraints.wrong[self.labels.numbers(constraints.wrong["label"]) >= 0]
        if spans:
            constraints.drop(_overlapped(constraints.parts), Note.OVERLAP)
        # A preset span that the model cannot express is decoded as "outside", and put back afterwards.
        settled = constraints.parts if is_gold else given
        constraints.complete[covered(settled["first"], settled["second"])] = True

    # Sizes

    def sizes(self, widest: int) -> dict[str, int]:
        """Return the sizes with which to build the `PartScorer`, given the widest span in the corpus."""
        return {"outputs": self.outputs}

    def cells(self, length: int) -> int:
        """Return the number of scores that a sentence takes. The setting `max_cells` bounds their sum."""
        return length * self.outputs

    # Training and prediction

    def loss(self, scores: S, batch: SentenceBatch, gold: Constraints) -> Tensor:
        """Return the terms of the batch's loss: one for each row, and then any others.

        A row's term is infinite if no analysis agrees with its gold.
        """
        return LOSSES[self.settings.loss](self.structure(scores, batch), self.constrain(scores, batch, gold))

    def mask_forbidden(self, scores: S, chunks: Chunks, chosen: Ints) -> S:
        """Mask the parts that a chunk cannot have because of its place in the Doc. Training skips this."""
        return scores

    def decode_min_risk(self, scored: ScoredBatch[S]) -> Tensor:
        """Return the analysis of each row that has the fewest expected wrong and missing parts."""
        return mbr_decode(scored.structure, scored.marginals)

    def join(self, chunked: ChunkedDocs, parts: Parts, component: str) -> Parts:
        """Put the parts of all chunks in order, and join the pieces of sentences that were cut.

        component: the component's name, for warnings.
        """
        is_mixed = self.target.spans or len(chunked.chunks) > 1 or len(chunked.presets)
        return in_order(parts) if is_mixed else parts


AnyTask = Task[Any]


def _overlapped(parts: Parts) -> Bools:
    """Tell which spans must go so that the rest do not overlap. They are in order, and longer ones stay."""
    lost = numpy.zeros(len(parts), dtype=bool)
    if (parts["first"][1:] < parts["second"][:-1]).any():
        taken = numpy.zeros(parts["second"].max(), dtype=bool)
        for index in numpy.argsort(parts["first"] - parts["second"], kind="stable"):
            words = taken[parts["first"][index] : parts["second"][index]]
            lost[index] = words.any()
            words |= not lost[index]
    return lost
