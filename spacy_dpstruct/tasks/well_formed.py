"""Decoding for constituency trees that are to be searched by their structure.

Decoding by minimum risk drops each doubtful bracket on its own, which may leave a verb directly under S.
"""

from collections.abc import Iterator

import numpy
import torch
from torch import Tensor

from ..models.batch import PairScores
from ..models.rows import Bools, split_rows
from .losses import mbr_decode
from .parents import Parents, Phrase
from .parsing import BRACKET, FIRST_CHAIN, NULL, bracket_cells
from .task import ScoredBatch

# Keeping the brackets that are likelier than this gives about as many as a treebank has. A half gives fewer.
_WORTH_KEEPING = 0.4
_FLOORS = (
    0.05,
    0.003,
)  # the least probability of a bracket that mends a tree, at the first try and the second


def decode_well_formed(
    scored: ScoredBatch[PairScores], parents: Parents, chains: list[list[str]], holds: Bools
) -> Tensor:
    """Return the trees of least risk among those whose phrases have only regular children.

    chains: the categories of each label. holds: [labels, categories], whether a chain has a category.
    """
    raised = scored.marginals + (0.5 - _WORTH_KEEPING)  # `mbr_decode` keeps what is likelier than a half
    result = mbr_decode(scored.structure, raised, slice(BRACKET, None)).cpu().numpy()
    cells = bracket_cells(torch.from_numpy(result))
    labels = scored.scores.labels(*cells).argmax(1).tolist()
    trees: list[list[Phrase]] = [[] for _ in result]
    for row, start, end, label in zip(*(each.tolist() for each in cells), labels, strict=True):
        trees[row].append(Phrase(start, end, chains[label]))
    tags = split_rows(scored.batch.column("tag?").tolist(), scored.batch.lengths)
    for row, (tree, own) in enumerate(zip(trees, tags, strict=True)):
        # Most trees are regular as they are, and then no other has less risk.
        for floor in _FLOORS:
            if result[row, 0, 0] < 0 or parents.allow(tree, own):
                break
            tree = parents.best_tree(_candidates(scored, row, floor, chains, holds), own)
            spans = [(*each[:2], FIRST_CHAIN + chains.index(list(each.chain))) for each in tree]
            result[row] = -1
            result[row, : len(spans) or 1] = spans or (0, len(own), NULL)
    return torch.from_numpy(result)


def _candidates(
    scored: ScoredBatch[PairScores], row: int, floor: float, chains: list[list[str]], holds: Bools
) -> Iterator[Phrase]:
    """Yield a row's brackets with each chain that reaches the floor, and the risk that each saves."""
    marginals = scored.marginals[row, :, :, BRACKET].cpu().numpy()
    starts, ends = (marginals >= floor).nonzero()
    of_chains = scored.scores.labels(numpy.full(len(starts), row), starts, ends).softmax(1).cpu().numpy()
    of_chains *= marginals[starts, ends, None]
    spans, labels = (of_chains >= of_chains.max(1, keepdims=True).clip(max=floor)).nonzero()
    gains = (((of_chains @ holds)[spans] - _WORTH_KEEPING) * holds[labels]).sum(1)
    return map(
        Phrase, starts[spans].tolist(), ends[spans].tolist(), [chains[i] for i in labels], gains.tolist()
    )
