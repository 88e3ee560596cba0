"""What the parsers share: P(tree), times P(label | part) for each of its parts."""

import warnings

import numpy
from numpy.typing import NDArray
from torch import Tensor, inf

from ..annotations.marginals import SoftLabels, make_soft_labels
from ..models.batch import PairScores, SentenceBatch
from ..models.rows import Bools, Ints
from .chunks import ChunkedDocs
from .distillation import MIN_MARGINAL

Cells = tuple[Ints, Ints, Ints]  # the row, and the two indices of each pair
NULL, BRACKET = 0, 1  # the labels of a span in the chart of a constituency tree
FIRST_CHAIN = 2  # in a result, a bracket whose chain is settled has this plus the chain's number


def chart_cells(length: int) -> int:
    """Return the memory that a sentence takes with a score for each pair of positions, counted in scores."""
    # The vectors for each word outweigh the chart of a short sentence.
    return (length + 1) * max(length + 1, 64)


def bracket_cells(result: Tensor) -> Cells:
    """Return the brackets of a batch of constituency trees."""
    spans = result.cpu().numpy()
    rows, ranks = numpy.nonzero(spans[..., 2] >= BRACKET)
    return rows, spans[rows, ranks, 0], spans[rows, ranks, 1]


def warn_of_cuts(chunked: ChunkedDocs, sentences: list[tuple[int, int]], component: str, limit: int) -> None:
    """Warn that these ranges of words were parsed in pieces, because they have more than `limit` words."""
    if not sentences:
        return
    start, end = sentences[0]
    others = f", and {len(sentences) - 1} more" if len(sentences) > 1 else ""
    warnings.warn(
        f"{component!r} parses a sentence of {end - start} words in pieces under one root, because its "
        f"max_length is {limit}: {chunked.words.quote(start, end)}{others}",
        stacklevel=2,
    )


def with_labels(scores: PairScores, batch: SentenceBatch, cells: Cells, allowed: Bools) -> PairScores:
    """Add to each cell the log-probability that its label is an allowed one [cells, labels]."""
    logits = scores.labels(*cells)
    log_probs = logits.masked_fill(batch.tensor(~allowed), -inf).logsumexp(1) - logits.logsumexp(1)
    index = tuple(batch.tensor(numpy.stack(cells)))
    return scores._replace(potentials=scores.potentials.index_put(index, log_probs, accumulate=True))


def marginals_at(marginals: Tensor, batch: SentenceBatch, cells: Cells) -> numpy.ndarray:
    return numpy.minimum(numpy.maximum(batch.pick(marginals, *cells), 0.0), 1.0)


def labelled_marginals(scores: PairScores, marginals: Tensor, keys: NDArray[numpy.uint64]) -> SoftLabels:
    """Make a soft label for each possible pair in `marginals` [B, T + 1, T + 1] and each likely label."""
    of_pairs = marginals.cpu().numpy()
    rows, firsts, seconds = (of_pairs > 0).nonzero()
    of_labels = scores.labels(rows, firsts, seconds).softmax(1).cpu().numpy()
    of_labels *= of_labels >= numpy.minimum(of_labels.max(1, keepdims=True), MIN_MARGINAL)
    of_labels *= (of_pairs[rows, firsts, seconds] / of_labels.sum(1))[:, None]
    pairs, labels = of_labels.nonzero()
    return make_soft_labels(
        rows[pairs], firsts[pairs], seconds[pairs], label=keys[labels], probability=of_labels[pairs, labels]
    )


def labelled_scores(scores: PairScores, batch: SentenceBatch, cells: Cells, labels: Ints) -> Tensor:
    """Return each cell's score plus the log-probability of its label. A label of -1 adds nothing."""
    log_probs = (
        scores.labels(*cells).log_softmax(1).gather(1, batch.tensor(labels.clip(min=0))[:, None])[:, 0]
    )
    return scores.potentials[tuple(batch.tensor(numpy.stack(cells)))] + log_probs.where(
        batch.tensor(labels >= 0), 0
    )
