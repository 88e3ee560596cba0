"""Spans as tags. Tag 0 is outside; label n has the tags 4n + 1 to 4n + 4: begin, inside, last and unit."""

import functools

import numpy
import torch
from torch import Tensor

from ..models.rows import Ints, offsets_of

BEGIN, INSIDE, LAST, UNIT = range(4)


def tag_count(labels: int) -> int:
    return 1 + 4 * labels


def encode(widths: Ints, labels: Ints) -> Ints:
    """The tags of the spans' words, span after span."""
    offsets = offsets_of(widths)
    roles = numpy.full(offsets[-1], INSIDE)
    roles[offsets[:-1]] = BEGIN
    roles[offsets[1:] - 1] = numpy.where(widths == 1, UNIT, LAST)
    return 1 + 4 * numpy.repeat(labels, widths) + roles


def decode(tags: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """The sentence, start, end and label of each span in legal tags [B, T], padded with -1."""
    roles = numpy.where(tags > 0, (tags - 1) % 4, -1)
    sentences, starts = numpy.nonzero((roles == BEGIN) | (roles == UNIT))
    _, lasts = numpy.nonzero(roles >= LAST)
    return sentences, starts, lasts + 1, (tags[sentences, starts] - 1) // 4


@functools.lru_cache(maxsize=16)
@torch.inference_mode(False)  # or what prediction has cached could never be trained with
def penalties(labels: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """To add to the transition, start and end scores: 0 for what is legal and -inf for the rest."""
    label, role = numpy.divmod(numpy.arange(tag_count(labels)) - 1, 4)  # outside behaves like a unit
    opens, closes = (role == BEGIN) | (role == UNIT), role >= LAST
    pairs = (closes[:, None] & opens) | (~closes[:, None] & ~opens & (label[:, None] == label))
    transitions, start, end = (
        torch.tensor(numpy.where(legal, 0.0, -numpy.inf), dtype=torch.float32, device=device)
        for legal in (pairs, opens, closes)
    )
    return transitions, start, end
