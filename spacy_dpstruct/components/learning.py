"""The loss of some examples, and its gradient."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy
import torch
from thinc.api import set_dropout_rate
from thinc.types import Floats2d
from torch import Tensor

from ..annotations.constraints import Note
from ..models.rows import Ints, as_array, as_tensor
from ..tasks.losses import cross_entropy
from .batches import batches, check_vectors, score
from .gold import Gold

if TYPE_CHECKING:
    from .pipe import StructuredPipe


def backpropagate(pipe: "StructuredPipe", gold: Gold) -> float:
    """Add the loss's gradient to the scorer and the encoder, and return the loss."""
    encoded, backprop = pipe.model.begin_update(gold.docs.words.docs)
    with _without_subnormals():
        loss, vectors = _differentiate(pipe, gold, encoded, trains=True)
        # Even with no gold: the last listener's call is what trains a shared encoder.
        backprop(_gradient(vectors))
    check_vectors(pipe, gold.docs.words, vectors)
    # Crossing arcs are ordinary in a treebank; `spacy dpstruct debug` counts them.
    for note in set(notes := +gold.docs.constraints.notes) - pipe.warned - {Note.LIFTED}:
        pipe.warned.add(note)
        warnings.warn(
            f"The gold for {pipe.name!r} has {note.value} ({notes[note]} in this batch). "
            "This is said once; `spacy dpstruct debug` counts them in a corpus.",
            stacklevel=3,
        )
    return loss


def loss_and_gradient(pipe: "StructuredPipe", gold: Gold, encoded: Floats2d) -> tuple[float, Floats2d]:
    set_dropout_rate(pipe.model, 0.0)
    loss, vectors = _differentiate(pipe, gold, encoded, trains=False)
    return loss, _gradient(vectors)


@torch.enable_grad()
def _differentiate(
    pipe: "StructuredPipe", gold: Gold, encoded: Floats2d, *, trains: bool
) -> tuple[float, Tensor]:
    """The loss, and the vectors with its gradient. Only one batch's scores are in memory at a time."""
    vectors = as_tensor(encoded).requires_grad_()
    totals = vectors.new_zeros(2)
    for chunks, is_taught in ((gold.taught, True), (numpy.setdiff1d(gold.annotated, gold.taught), False)):
        for chosen in batches(pipe, gold.docs, chunks, tight=False):
            by_sentence, auxiliary = _losses(pipe, gold, chosen, vectors, is_taught=is_taught)
            impossible = by_sentence == torch.inf
            loss = by_sentence.where(~impossible, 0.0).sum() + auxiliary
            if loss.requires_grad:  # a model that is estimated by counting has nothing to learn here
                loss.backward(inputs=None if trains else [vectors])
            totals += torch.stack([loss.detach().clamp(min=0.0), impossible.sum()])
    total, skipped = totals.tolist()
    gold.docs.constraints.notes[Note.IMPOSSIBLE] += int(skipped)
    return total, vectors


def _losses(
    pipe: "StructuredPipe", gold: Gold, chosen: Ints, vectors: Tensor, *, is_taught: bool
) -> tuple[Tensor, Tensor | float]:
    """The loss of each chosen chunk [B], and the task's auxiliary loss."""
    task, docs = pipe.task, gold.docs
    batch, scores = score(pipe, docs, chosen, vectors, is_train=True)
    if is_taught and gold.soft_labels is not None:
        expected = task.expected_score(scores, batch, docs.chunks.into_rows(gold.soft_labels, chosen))
        if expected is not None:
            return cross_entropy(task.structure(scores, batch), expected), 0.0
        docs.constraints.notes[Note.OTHER_STRUCTURE] += len(chosen)
    constraints = docs.chunks.constraints_in(docs.constraints, chosen, batch)
    return task.loss(scores, batch, constraints), task.auxiliary_loss(scores, batch, constraints)


def _gradient(vectors: Tensor) -> Floats2d:
    return as_array(torch.zeros_like(vectors) if vectors.grad is None else vectors.grad)


@contextlib.contextmanager
def _without_subnormals() -> Iterator[None]:
    """A confident model's gradients hold many, and Intel processors are very slow at them."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
