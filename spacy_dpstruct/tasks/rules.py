"""Constituency trees by a grammar: one distribution over labelled trees."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy
import torch
from torch import Tensor

from ..annotations.constraints import Constraints
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Bools, Ints
from ..models.score.rule_scorer import RuleScores
from ..structures._rule_tree import RuleTree
from .brackets import LINK, ConstituencyTask, bracket_trees, unary_chains
from .grammar import Grammar, rules_of
from .labels import Labels
from .losses import LOSSES, likelihood_loss, mbr_decode
from .parsing import Cells
from .settings import Settings
from .task import ScoredBatch


class RuleTask(ConstituencyTask[RuleScores]):
    """Derivations of a binary grammar, from scores for its symbols [B, T + 1, T + 1, S] and anchored rules.

    The first symbols are the labels.
    """

    def __init__(
        self, target: Target, labels: Labels, settings: Settings, rules: Sequence[Sequence[str]]
    ) -> None:
        super().__init__(target, labels, settings)
        self._grammar = Grammar(rules, labels.names)

    def rules_in(self, words: Words) -> Iterator[tuple[str, ...]]:
        """Yield the rules of the complete gold trees."""
        gold, names = self.target.read(words), self.labels.vocab.strings
        edges = [*numpy.flatnonzero(self.sentence_starts(words, gold)).tolist(), len(words)]
        trees = numpy.split(gold.parts, gold.parts["first"].searchsorted(edges[1:]))
        for (start, end), parts in zip(itertools.pairwise(edges), trees, strict=False):
            chains = [
                (*cell[1:], LINK.join(names[key] for key in keys)) for cell, keys in unary_chains(parts)
            ]
            if gold.complete[start:end].all() and all(name for *_, name in chains):
                yield from rules_of(start, end, chains)

    @property
    def outputs(self) -> int:
        return len(self._grammar.symbols)

    def sizes(self, widest: int) -> dict[str, int]:
        return super().sizes(widest) | {"rules": len(self._grammar.rules)}

    def structure(self, scores: RuleScores, batch: SentenceBatch) -> RuleTree:
        return self._trees(scores, batch, _likely_spans(scores, batch)[..., None])

    def constrain(self, scores: RuleScores, batch: SentenceBatch, constraints: Constraints) -> RuleTree:
        return self._trees(scores, batch, self._agreeing(_likely_spans(scores, batch), batch, constraints))

    def loss(self, scores: RuleScores, batch: SentenceBatch, gold: Constraints) -> Tensor:
        likely = _likely_spans(scores, batch)
        agreeing = self._agreeing(likely, batch, gold)
        # The gold's spans are never pruned from its rivals, or the loss would have no floor.
        rivals = self._trees(scores, batch, (likely | agreeing.any(3))[..., None])
        terms = LOSSES[self.settings.loss](rivals, self._trees(scores, batch, agreeing))
        if scores.brackets is None:
            return terms
        coarse = bracket_trees(scores.brackets, batch)  # the model that prunes
        allowed = numpy.stack(self.allowed(batch, gold)[:2], -1)
        of_coarse = likelihood_loss(coarse, coarse.restrict(batch.tensor(allowed)))
        return torch.cat([terms, of_coarse.where(of_coarse != torch.inf, 0.0)])

    def _trees(self, scores: RuleScores, batch: SentenceBatch, allowed: Bools) -> RuleTree:
        """Return the distribution over derivations with `allowed` spans [B, T + 1, T + 1, symbols or 1]."""
        allowed = numpy.broadcast_to(allowed, scores.potentials.shape).copy()
        words = numpy.arange(batch.size)
        allowed[:, words, words + 1] &= self._grammar.may_be_leaf
        allowed[numpy.arange(len(allowed)), 0, batch.lengths] &= self._grammar.may_be_root
        tree = RuleTree(
            scores.potentials, batch.lengths_tensor, anchors=scores.anchors, rules=self._grammar.rules
        )
        return tree.restrict(batch.tensor(allowed))

    def _agreeing(self, likely: Bools, batch: SentenceBatch, constraints: Constraints) -> Bools:
        """Return the symbols that each span may have. An annotated sentence is not pruned."""
        null, bracket, cells, chains = self.allowed(batch, constraints)
        allowed = null[..., None].repeat(self.outputs, 3)
        allowed[..., : len(self.labels)] = bracket[..., None]
        allowed[(*cells, slice(len(self.labels)))] &= chains
        is_bare = null.all((1, 2)) & ~constraints.complete.any(1)
        allowed[is_bare] &= likely[is_bare][..., None]
        return allowed

    def decode_min_risk(self, scored: ScoredBatch[RuleScores]) -> Tensor:
        return mbr_decode(scored.structure, scored.marginals, slice(len(self.labels)))

    def brackets(self, scored: ScoredBatch[RuleScores], result: Tensor) -> tuple[Cells, Ints, Any, Any]:
        spans = result.cpu().numpy()
        rows, ranks = numpy.nonzero((spans[..., 2] >= 0) & (spans[..., 2] < len(self.labels)))
        starts, ends, chains = spans[rows, ranks].T
        if not self.settings.confidence:
            return (rows, starts, ends), chains, None, None
        joint = scored.batch.pick(scored.marginals, rows, starts, ends)[:, : len(self.labels)]
        total = joint.sum(1)
        return (rows, starts, ends), chains, joint / total.clip(min=1e-30)[:, None], total.clip(max=1.0)


def _likely_spans(scores: RuleScores, batch: SentenceBatch) -> Bools:
    """Tell which spans [B, T + 1, T + 1] survive pruning.

    The coarse model binarises as the grammar does, so its null spans count too.
    """
    if scores.brackets is None:
        return numpy.ones(scores.potentials.shape[:3], dtype=bool)
    marginals = bracket_trees(scores.brackets.detach(), batch).marginals().sum(3)
    likely = (marginals >= scores.prune).cpu().numpy()
    likely[numpy.arange(len(likely)), :, batch.lengths] = True  # every grammar has the tree of these spans
    return likely
