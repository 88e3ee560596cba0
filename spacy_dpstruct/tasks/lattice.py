"""The marginals of neighbouring pairs in a lattice of labelled segments. A tag is a segment of one word.

The lattice is a linear chain whose states at a word are the few segments that cover it.
"""

import numpy
import torch
from numpy.typing import NDArray

from ..annotations.marginals import SoftLabels, make_soft_labels
from ..annotations.parts import covered
from ..models.batch import SentenceBatch, SequenceScores
from ..models.rows import Ints
from ..structures import LinearChain

Segments = tuple[Ints, Ints, Ints, Ints]  # each one's row, start, end and label
_MAX_CELLS = 2**22


def pair_marginals(
    scores: SequenceScores,
    batch: SentenceBatch,
    segments: Segments,
    own: NDArray,
    keys: NDArray[numpy.uint64],
) -> SoftLabels:
    """The probability of each segment after each label, among the sequences of these segments alone.

    own: the segments' scores without transitions. keys: the name of each label.
    """
    rows, starts, ends, labels = segments
    own = own.astype(numpy.float64)
    steps = numpy.zeros((len(keys), len(keys)))
    if scores.transitions is not None:
        steps, start, end = (each.numpy(force=True) for each in scores[1:])
        own += numpy.where(starts == 0, start[labels], 0) + numpy.where(
            ends == batch.lengths[rows], end[labels], 0
        )
    states = _states(batch, segments)
    # A few unsure words set the number of states for all, so the pairs of a whole batch can be many.
    count = max(1, _MAX_CELLS // (states[0].size * states.shape[2]))
    found = []
    for first in range(0, len(states), count):
        some = slice(first, first + count)
        by_position = steps[some] if steps.ndim == 4 else steps
        found.append(_pairs(states[some], batch.lengths[some], segments, own, by_position))
    numbers, previous, probabilities = map(numpy.concatenate, zip(*found, strict=True))
    return make_soft_labels(
        rows[numbers],
        starts[numbers],
        ends[numbers] - 1,
        label=keys[labels[numbers]],
        previous=numpy.where(previous < 0, numpy.uint64(0), keys[previous]),
        probability=probabilities,
    )


def _states(batch: SentenceBatch, segments: Segments) -> Ints:
    """[B, T, K]: the numbers of the segments that cover each word, padded with -1."""
    rows, starts, ends, _ = segments
    numbers = numpy.arange(len(rows)).repeat(ends - starts)
    places = rows[numbers] * batch.size + covered(starts, ends)
    order = numpy.argsort(places, kind="stable")
    places, numbers = places[order], numbers[order]
    slots = numpy.arange(len(places)) - places.searchsorted(places)
    states = numpy.full((len(batch.lengths) * batch.size, slots.max() + 1), -1)
    states[places, slots] = numbers
    return states.reshape(len(batch.lengths), batch.size, -1)


@torch.inference_mode(False)
@torch.enable_grad()
def _pairs(
    states: Ints, lengths: Ints, segments: Segments, own: NDArray, steps: NDArray
) -> tuple[Ints, Ints, NDArray]:
    """Segments, the labels before them (-1 for none), and the probabilities of those pairs."""
    _, starts, ends, labels = (each[states] for each in segments)
    words = numpy.arange(states.shape[1])[:, None]
    opens, closes = starts == words, ends == words + 1
    emissions = numpy.where(states < 0, -numpy.inf, numpy.where(opens, own[states], 0.0))
    pairs = labels[:, :-1, :, None], labels[:, 1:, None, :]
    places = numpy.ogrid[: len(states), : len(words) - 1, :1, :1][:2] if steps.ndim == 4 else ()
    meet = closes[:, :-1, :, None] & opens[:, 1:, None, :]
    goes_on = numpy.where(states[:, :-1, :, None] == states[:, 1:, None, :], 0.0, -numpy.inf)
    transitions = numpy.where(meet, steps[(*places, *pairs)], goes_on)

    leaves = [torch.from_numpy(each).requires_grad_() for each in (emissions, transitions)]
    log_partition = LinearChain(leaves[0], leaves[1], torch.tensor(lengths)).log_partition()
    single, joint = (each.numpy() for each in torch.autograd.grad(log_partition.sum(), leaves))
    first = (single[:, 0] > 0).nonzero()
    row, word, before, after = ((joint > 0) & meet).nonzero()
    return (
        numpy.concatenate([states[:, 0][first], states[row, word + 1, after]]),
        numpy.concatenate([numpy.full(len(first[0]), -1), labels[row, word, before]]),
        numpy.concatenate([single[:, 0][first], joint[row, word, before, after]]),
    )
