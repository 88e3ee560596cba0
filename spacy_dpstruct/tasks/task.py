"""What every task provides."""

import abc
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import torch
from torch import Tensor

from ..annotations.constraints import Constraints, Note
from ..annotations.marginals import SoftLabels
from ..annotations.parts import Parts, in_order
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Bools, Ints
from ..structures._structure import Structure
from .chunks import ChunkedDocs, Chunks
from .labels import Labels
from .losses import likelihood_loss, margin_loss, mbr_decode
from .settings import Settings

MIN_MARGINAL = 0.01  # a teacher saves no part that is less likely


class Scores(Protocol):
    """What a scorer returns for a `SentenceBatch`."""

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
        """In the shape of the structure's first argument."""
        return self.structure.marginals()


class Task(abc.ABC, Generic[S]):
    """Which structure a component predicts, and how scores, constraints and results map to it.

    A new task writes the six abstract methods. The others have defaults that suit most.
    A task holds no weights and never changes: its component makes a new one when the labels do.
    """

    losses: ClassVar[tuple[str, ...]] = ("likelihood", "margin")
    has_null_label: ClassVar[bool] = False  # label 0 of the structure stands for no part
    marginals_kind: str | None = None  # a student learns from the marginals of a teacher of the same kind

    def __init__(self, target: Target, labels: Labels, settings: Settings) -> None:
        self.target, self.labels, self.settings = target, labels, settings

    @property
    @abc.abstractmethod
    def outputs(self) -> int:
        """How many scores the scorer gives a part. A new label's scores come last."""

    @abc.abstractmethod
    def cells(self, length: int) -> int:
        """The number of scores that a sentence takes, by which batches are bounded."""

    @abc.abstractmethod
    def sentence_starts(self, words: Words, constraints: Constraints) -> Bools:
        """[words]: an independent analysis starts here."""

    @abc.abstractmethod
    def structure(self, scores: S, batch: SentenceBatch) -> Structure:
        """The distribution over all legal analyses."""

    @abc.abstractmethod
    def constrain(self, scores: S, batch: SentenceBatch, constraints: Constraints) -> Structure:
        """The same, with only the analyses that agree with the constraints."""

    @abc.abstractmethod
    def parts(self, scored: ScoredBatch[S], result: Tensor) -> Parts:
        """The parts of one analysis for each row, with their confidences if the settings ask for them."""

    # Labels and constraints

    def labels_in(self, gold: Constraints) -> set[str]:
        return {self.labels.vocab.strings[key] for key in set(gold.parts["label"].tolist()) if key}

    def widest_in(self, words: Words, gold: Constraints) -> int:
        return int((gold.parts["second"] - gold.parts["first"]).max(initial=0))

    def sizes(self, widest: int) -> dict[str, int]:
        """The sizes with which to build the scorer, given the widest span in the training data."""
        return {"outputs": self.outputs}

    def drop_unrepresentable(self, constraints: Constraints, chunks: Chunks, *, is_gold: bool) -> None:
        """Drop or adapt the parts that the structure cannot express."""
        crossing = chunks.crossed_by(*self.target.extent(constraints.parts))
        constraints.drop(crossing, Note.CROSSES_SENTENCE, spans=self.target.spans)

    # Training

    def loss(self, scores: S, batch: SentenceBatch, gold: Constraints) -> Tensor:
        """[B]; infinite where the gold is impossible."""
        loss = margin_loss if self.settings.loss == "margin" else likelihood_loss
        return loss(*self.free_and_constrained(scores, batch, gold))

    def free_and_constrained(
        self, scores: S, batch: SentenceBatch, gold: Constraints
    ) -> tuple[Structure, Structure]:
        return self.structure(scores, batch), self.constrain(scores, batch, gold)

    def auxiliary_loss(self, scores: S, batch: SentenceBatch, gold: Constraints) -> Tensor | float:
        """A further loss of the whole batch."""
        return 0.0

    def tagged_sentences(
        self, batch: SentenceBatch, gold: Constraints
    ) -> Iterator[tuple[list[str], list[int]]]:
        """Each row's words and their outputs, for a scorer that learns by counting."""
        return iter(())

    # Prediction

    def mask_forbidden(self, scores: S, chunks: Chunks, chosen: Ints) -> S:
        """Mask what the task itself forbids, such as a first word that starts no sentence."""
        return scores

    def decode(self, scored: ScoredBatch[S]) -> Tensor:
        """The analysis to return for each row, in the structure's form."""
        if self.settings.decoding == "min_risk":
            return mbr_decode(scored.structure, self.part_marginals(scored), has_null=self.has_null_label)
        return scored.structure.argmax()

    def part_marginals(self, scored: ScoredBatch[S]) -> Tensor:
        """For each cell of the structure, the probability of what it would write."""
        return scored.marginals

    def join(self, docs: ChunkedDocs, parts: Parts, component: str) -> Parts:
        """Put the parts of all chunks in order, and join those of sentences that were cut.

        component: its name, for warnings.
        """
        return in_order(parts) if self.target.spans or len(docs.chunks) > 1 or len(docs.presets) else parts

    # For the targets ents and spans

    def candidates(self, scored: ScoredBatch[S], min_probability: float) -> Parts:
        """Every possible labelled span that is at least so likely, with its confidence."""
        raise NotImplementedError

    def best_legal(self, batch: SentenceBatch, candidates: Parts, threshold: float) -> Parts:
        """The legal choice among some candidates with the largest sum of confidence less threshold."""
        raise NotImplementedError

    # Distillation, for a task that has a `marginals_kind`

    def soft_labels(self, scored: ScoredBatch[S], result: Tensor) -> SoftLabels | None:
        """A teacher's marginals, or None if these scores have none to give.

        They are exact for the analyses that use only `result` and parts of at least `MIN_MARGINAL`.
        Marginals that were merely cut off would fit no distribution, and leave the student's loss no floor.
        """
        return None

    def expected_score(self, scores: S, batch: SentenceBatch, soft: SoftLabels) -> Tensor | None:
        """[B]: the student's score of an analysis, averaged over the teacher's; None if that is unknown."""
        return None

    def labels_taught(self, soft: SoftLabels) -> set[str]:
        names = (self.labels.vocab.strings[key] for key in set(soft["label"].tolist()))
        return set(filter(None, map(self.label_of, names)))

    def label_of(self, soft_label: str) -> str | None:
        """The component's label that a soft label stands for, if any."""
        return soft_label


def sum_by_row(batch: SentenceBatch, soft: SoftLabels, scores: Tensor) -> Tensor:
    """[B]: the scores of the soft labels, weighted by their probabilities."""
    weighted = scores * batch.tensor(soft["probability"].copy())
    return torch.index_add(
        scores.new_zeros(len(batch.lengths)), 0, batch.tensor(soft["row"].copy()), weighted
    )


AnyTask = Task[Any]
