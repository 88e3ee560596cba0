"""The loss of some examples, and its gradient."""

import contextlib
import sys
from collections.abc import Iterator

import numpy
import torch
from thinc.api import Model
from thinc.types import Floats2d
from torch import Tensor

from ..annotations.constraints import Note
from ..models.rows import Ints, as_array, as_tensor
from ..tasks.distillation import Distillation
from ..tasks.losses import cross_entropy
from ..tasks.task import AnyTask
from .batches import batches, score
from .gold import Gold


@torch.enable_grad()
def differentiate(
    task: AnyTask, part_scorer: Model, gold: Gold, encoded: Floats2d, *, trains: bool
) -> tuple[float, Floats2d]:
    """Return the loss, and its gradient for the token vectors `encoded` [tokens, width].

    Only one batch's scores are in memory at a time.
    trains: whether the weights of `part_scorer` get their gradients too.
    """
    vectors = as_tensor(encoded).requires_grad_()
    totals = vectors.new_zeros(2)
    for chunks, is_taught in ((gold.taught, True), (numpy.setdiff1d(gold.annotated, gold.taught), False)):
        for chosen in batches(task, part_scorer, gold.chunked.chunks, chunks, tight=False):
            terms = loss_terms(task, part_scorer, gold, chosen, vectors, is_taught=is_taught)
            impossible = terms == torch.inf
            loss = terms.where(~impossible, 0.0).sum()
            if loss.requires_grad:  # a model that is estimated by counting has nothing to learn here
                loss.backward(inputs=None if trains else [vectors])
            totals += torch.stack([loss.detach().clamp(min=0.0), impossible.sum()])
    total, skipped = totals.tolist()
    gold.chunked.constraints.notes[Note.IMPOSSIBLE] += int(skipped)
    return total, as_array(torch.zeros_like(vectors) if vectors.grad is None else vectors.grad)


def loss_terms(
    task: AnyTask, part_scorer: Model, gold: Gold, chosen: Ints, vectors: Tensor, *, is_taught: bool
) -> Tensor:
    """Return the terms of the chosen chunks' loss: against a teacher's marginals, or else the gold."""
    chunks, constraints = gold.chunked.chunks, gold.chunked.constraints
    batch, scores = score(part_scorer, gold.chunked, chosen, vectors, is_train=True)
    known = chunks.constraints_in(constraints, chosen, batch)
    if is_taught and gold.soft_labels is not None and isinstance(task, Distillation):
        soft = chunks.into_rows(gold.soft_labels, chosen)
        if known.unlabelled is None:
            expected = task.expected_score(scores, batch, soft)
        else:
            expected = task.weighted_partition(scores, batch, soft, known.unlabelled)
        if expected is not None:
            return cross_entropy(task.structure(scores, batch), expected)
        constraints.notes[Note.OTHER_STRUCTURE] += len(chosen)
    return task.loss(scores, batch, known)


@contextlib.contextmanager
def without_subnormals() -> Iterator[None]:
    """Flush subnormal numbers to zero. A confident model's gradients have many, which slows Intel CPUs."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
