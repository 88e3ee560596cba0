"""The exact probability of any span under a chain of BILUO tags."""

import numpy

from ..models.batch import SequenceScores
from ..models.rows import Ints, ranges
from ..structures import LinearChain
from .biluo import BEGIN, INSIDE, LAST, UNIT
from .task import ScoredBatch


def run_marginals(
    scored: ScoredBatch[SequenceScores], states: Ints, rows: Ints, firsts: Ints, ends: Ints
) -> numpy.ndarray:
    """Return the probability of each run of words having the `states` [B, T] of a legal sequence.

    That is the marginal of the run's last state, times the probability of each earlier one given the next.
    """
    assert isinstance(scored.structure, LinearChain)
    pick = scored.batch.pick
    scored.marginals, prefixes, transitions = scored.structure._marginals_and_prefixes()
    runs, words = numpy.arange(len(rows)).repeat(ends - 1 - firsts), ranges(firsts, ends - 1 - firsts)
    own, following = states[rows[runs], words], states[rows[runs], words + 1]
    cells = (following,) if transitions.ndim == 2 else (rows[runs], words, following)
    options = _weights(pick(prefixes, rows[runs], words) + pick(transitions.mT, *cells))
    found = pick(scored.marginals, rows, ends - 1, states[rows, ends - 1])
    numpy.multiply.at(found, runs, options[numpy.arange(len(own)), own] / options.sum(1))
    return found


def likely_spans(
    chain: LinearChain, marginals: numpy.ndarray, tags: Ints, lengths: Ints, floor: float
) -> tuple[Ints, Ints, Ints, Ints, numpy.ndarray]:
    """The row, start, end, label and probability of each possible span that is at least as likely as `floor`.

    marginals: [B, T, S], of the chain's states. tags: [S], each state's tag.
    A span's beginning is at least as likely as the span, so beginnings grow word by word until they fall
    below the floor.
    """
    labels, roles = numpy.divmod(tags - 1, 4)
    suffixes, transitions = (each.double().cpu().numpy() for each in chain._continuations())
    pooled = marginals @ (tags[:, None] == numpy.arange(1, tags.max() + 1)).astype(marginals.dtype)
    is_likely = (pooled >= floor) & (pooled > 0)
    rows, starts, label = is_likely[..., UNIT::4].nonzero()
    found = [(rows, starts, starts + 1, label, pooled[rows, starts, 4 * label + UNIT])]

    rows, starts, label = is_likely[..., BEGIN::4].nonzero()
    mass = marginals[rows, starts].astype(float) * ((labels == label[:, None]) & (roles == BEGIN))  # [n, S]
    for width in range(1, marginals.shape[1]):
        total = mass.sum(1)
        goes_on = (total >= floor) & (total > 0) & (starts + width < lengths[rows])
        if not goes_on.any():
            break
        rows, starts, label, mass = rows[goes_on], starts[goes_on], label[goes_on], mass[goes_on]
        steps = transitions if transitions.ndim == 2 else transitions[rows, starts + width - 1]
        mass = _step(mass, _weights(steps), _weights(suffixes[rows, starts + width]))
        ending = (mass * (roles == LAST)).sum(1)
        ends = (ending >= floor) & (ending > 0)
        found.append((rows[ends], starts[ends], starts[ends] + width + 1, label[ends], ending[ends]))
        mass *= roles == INSIDE
    return tuple(map(numpy.concatenate, zip(*found, strict=True)))  # type: ignore[return-value]


def _weights(scores: numpy.ndarray) -> numpy.ndarray:
    """The exp of the scores, up to a factor for each row."""
    return numpy.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))


def _step(mass: numpy.ndarray, steps: numpy.ndarray, suffixes: numpy.ndarray) -> numpy.ndarray:
    """Carry each state's probability [n, S] to the next word, by the probability of each state given it."""
    totals = (steps @ suffixes[..., None])[..., 0]
    shares = numpy.divide(mass, totals, out=numpy.zeros_like(mass), where=totals > 0)
    return (shares[:, None] @ steps)[:, 0] * suffixes
