"""Constituency trees that can be searched by their structure.

Decoding by minimum risk drops each doubtful bracket on its own, which may leave a verb directly under S.
"""

import itertools
from collections.abc import Iterator

import numpy
import torch
from spacy.attrs import TAG
from torch import Tensor

from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.batch import PairScores
from ..models.rows import split_rows
from .brackets import BRACKET, FIRST_CHAIN, NULL, BracketTask, bracket_cells, unary_chains
from .labels import Labels
from .losses import mbr_decode
from .parents import Parents, Phrase, parent_child_pairs
from .settings import Settings
from .task import ScoredBatch

# Keeping the brackets that are likelier than this gives about as many as a treebank has. A half gives fewer.
_WORTH_KEEPING = 0.4
_UNLIKELY = 0.003  # a bracket or a chain with less probability mends no tree


class WellFormedTask(BracketTask):
    """Brackets of least risk among the trees whose phrases have only regular children.

    parents: those of each category and tag in the training data, or None until that has been read.
    """

    def __init__(self, target: Target, labels: Labels, settings: Settings, parents: Parents | None) -> None:
        super().__init__(target, labels, settings)
        self.parents = parents

    def pairs_in(self, words: Words) -> Iterator[tuple[str, str]]:
        """Yield the parent of each phrase and tag of the complete gold trees."""
        gold, names = self.target.read(words), self.labels.vocab.strings
        phrases = [
            Phrase(start, end, [names[key] for key in chain])
            for (_, start, end), chain in unary_chains(gold.parts)
            if chain and gold.complete[start:end].all()
        ]
        tags = words.of_words(TAG) * gold.complete
        yield from parent_child_pairs(phrases, [names[key] for key in tags.tolist()])
        yield from (pair for phrase in phrases for pair in itertools.pairwise(phrase.chain))

    def decode_min_risk(self, scored: ScoredBatch[PairScores]) -> Tensor:
        if self.parents is None:
            raise ValueError("well_formed decoding needs a parser that was trained with that setting.")
        # `mbr_decode` keeps what is likelier than a half.
        raised, lengths = scored.marginals + (0.5 - _WORTH_KEEPING), scored.batch.lengths
        result = mbr_decode(scored.structure, raised, slice(BRACKET, None)).cpu().numpy()
        cells = bracket_cells(torch.from_numpy(result))
        chains = scored.scores.labels(*cells).argmax(1).tolist()
        trees: list[list[Phrase]] = [[] for _ in lengths]
        for row, start, end, chain in zip(*(each.tolist() for each in cells), chains, strict=True):
            trees[row].append(Phrase(start, end, self.chains[chain]))
        tags = split_rows(scored.batch.column("tag?").tolist(), lengths)
        for row, (tree, own) in enumerate(zip(trees, tags, strict=True)):
            # Most trees are regular as they are, and then no other has less risk.
            if result[row, 0, 0] >= 0 and not self.parents.allow(tree, own):
                tree = self.parents.best_tree(self._candidates(scored, row), own)
                spans = [(*each[:2], FIRST_CHAIN + self.chains.index(list(each.chain))) for each in tree]
                result[row] = -1
                result[row, : len(spans) or 1] = spans or (0, len(own), NULL)
        return torch.from_numpy(result)

    def _candidates(self, scored: ScoredBatch[PairScores], row: int) -> Iterator[Phrase]:
        """Yield a row's brackets with each chain that is not too unlikely, and the risk that each saves."""
        marginals = scored.marginals[row, :, :, BRACKET].cpu().numpy()
        starts, ends = (marginals >= _UNLIKELY).nonzero()
        of_chains = scored.scores.labels(numpy.full(len(starts), row), starts, ends).softmax(1).cpu().numpy()
        of_chains *= marginals[starts, ends, None]
        spans, chains = (of_chains >= of_chains.max(1, keepdims=True).clip(max=_UNLIKELY)).nonzero()
        gains = (((of_chains @ self.holds)[spans] - _WORTH_KEEPING) * self.holds[chains]).sum(1)
        columns = (
            starts[spans].tolist(),
            ends[spans].tolist(),
            [self.chains[i] for i in chains],
            gains.tolist(),
        )
        return map(Phrase, *columns)
