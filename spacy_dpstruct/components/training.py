"""Training, shared by all components."""

import contextlib
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from spacy.training import Example, validate_examples
from thinc.api import Optimizer, set_dropout_rate, torch2xp, xp2torch
from torch import Tensor

from ..annotations.alignment import Alignment
from ..annotations.parts import Note, make_parts
from ..annotations.targets.spans import read_group
from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Ints
from ..tasks.chunks import Evidence, Pieces
from ..tasks.losses import likelihood_loss, margin_loss
from .charted import Batch, ChartedPipe
from .vectors import check_vectors


@contextlib.contextmanager
def _without_subnormals() -> Iterator[None]:
    """A confident model's gradients hold many, and Intel processors are very slow at them."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


class LearningPipe(ChartedPipe):
    _warned: frozenset[Note] = frozenset()

    def _loss(self, scores: Any, chart: SentenceBatch, evidence: Evidence) -> Tensor:
        """[B]; infinite where the gold is impossible."""
        loss = margin_loss if self._settings.loss == "margin" else likelihood_loss
        return loss(*self._rivals_and_gold(scores, chart, evidence))

    def _rivals_and_gold(self, scores: Any, chart: SentenceBatch, evidence: Evidence) -> tuple[Any, Any]:
        return self._structure(scores, chart), self._given(scores, chart, evidence)

    def _further_loss(self, scores: Any, chart: SentenceBatch, evidence: Evidence) -> Tensor | float:
        return 0.0

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Learn from the gold, summing or maximising over whatever it leaves open."""
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.update")
        if not any(len(example.predicted) for example in examples):
            return losses
        batch, informed = self._gold(examples)
        set_dropout_rate(self.model, drop)
        encoded, backprop = self.model.begin_update(batch.words.docs)
        vectors = xp2torch(encoded, requires_grad=True)
        totals = vectors.new_zeros(2)
        for pieces in self._charts(batch, informed, tight=False):
            with torch.enable_grad():
                chart, scores = self._score(batch, pieces, vectors, is_train=True)
                evidence = batch.pieces.evidence(batch.known, pieces, chart)
                by_sentence = self._loss(scores, chart, evidence)
                impossible = by_sentence == torch.inf
                loss = by_sentence.where(~impossible, 0.0).sum() + self._further_loss(scores, chart, evidence)
            if loss.requires_grad:  # a model that is estimated by counting has nothing to learn here
                with _without_subnormals():
                    loss.backward()
            totals += torch.stack([loss.detach().clamp(min=0.0), impossible.sum()])
        # Even with no gold: the last listener's call is what trains a shared encoder.
        with _without_subnormals():
            backprop(torch2xp(torch.zeros_like(vectors) if vectors.grad is None else vectors.grad))
        if sgd not in (None, False):
            self.finish_update(sgd)
        total, skipped = totals.tolist()
        losses[self.name] += total
        check_vectors(self.name, self.model, batch.words, vectors)
        self._warn(batch.known.notes + Counter({Note.IMPOSSIBLE: int(skipped)}))
        return losses

    def _gold(self, examples: list[Example]) -> tuple[Batch, Ints]:
        """The gold over the predicted words, and the pieces that have any."""
        words = Words([example.predicted for example in examples])
        reference = Words([example.reference for example in examples])
        known = self._target.read(reference)
        if (key := self._settings.incorrect_spans_key) is not None:
            known.wrong = read_group(reference, key, known.notes)
        alignment = Alignment(words, reference)
        starts = alignment.project_starts(self._sentence_starts(reference, known))
        known = alignment.project(known, spans=self._target.spans)
        pieces = Pieces(starts, self._settings.max_length)
        known.notes[Note.TOO_LONG] += len(pieces.cut_sentences)
        known.wrong = known.wrong[~pieces.crossed_by(known.wrong["first"], known.wrong["second"])]
        informed = pieces.informed_by(known) if self.labels else pieces.starts[:0]
        if self._settings.entity_rate is not None:
            known.complete[:] = False
        self._fit(known, pieces)
        return Batch(words, pieces, known, make_parts()), informed

    def _warn(self, notes: Counter[Note]) -> None:
        # Crossing arcs are ordinary in a treebank; `spacy dpstruct debug` counts them.
        for note in set(notes) - self._warned - {Note.LIFTED}:
            self._warned |= {note}
            warnings.warn(
                f"The gold for {self.name!r} has {note.value} ({notes[note]} in this batch). "
                "This is said once; `spacy dpstruct debug` counts them in a corpus.",
                stacklevel=2,
            )
