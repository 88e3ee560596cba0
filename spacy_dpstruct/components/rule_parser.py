"""`cky_parser` with an `AnchoredRuleScorer`: a distribution over labelled trees, by a grammar."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy
from spacy.language import Language
from spacy.training import Example
from spacy.util import minibatch
from torch import Tensor

from ..annotations.words import Words
from ..models.batch import SentenceBatch
from ..models.rows import Bools
from ..models.score.rule_scorer import RuleScores
from ..structures._rule_tree import RuleTree
from ..tasks.chunks import Evidence
from ..tasks.grammar import Grammar, rules_of
from ..tasks.losses import likelihood_loss
from .base import Decoded
from .cky_parser import LINK, CKYParser, bracket_trees, unary_chains
from .parser import Cells


class RuleParser(CKYParser):
    """The first symbols of its grammar are its labels."""

    _has_null = False

    @property
    def is_resizable(self) -> bool:
        return False

    def add_label(self, label: str) -> int:
        if self._shim.built and label not in self.labels:
            raise ValueError(
                f"{self.name!r} has its grammar from the training data, and takes no further labels."
            )
        return super().add_label(label)

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        rules: set[tuple[str, ...]] = set()
        for examples in minibatch(get_examples(), 1000):
            words = Words([example.reference for example in examples])
            gold = self._target.read(words)
            edges = [*numpy.flatnonzero(self._sentence_starts(words, gold)).tolist(), len(words)]
            for (start, end), parts in zip(
                itertools.pairwise(edges),
                numpy.split(gold.parts, gold.parts["first"].searchsorted(edges[1:])),
                strict=False,
            ):
                chains = [
                    (*cell[1:], LINK.join(self.vocab.strings[key] for key in keys))
                    for cell, keys in unary_chains(parts)
                ]
                if gold.complete[start:end].all() and all(name for *_, name in chains):
                    rules.update(rules_of(start, end, chains))
        self.cfg["rules"] = sorted(map(list, rules))
        self._index_labels()
        super().initialize(get_examples, nlp=nlp, labels=labels)

    def _index_labels(self) -> None:
        super()._index_labels()
        self._grammar = Grammar(self.cfg.get("rules", ()), self.labels)

    def _outputs(self) -> int:
        return len(self._grammar.symbols)

    def _other_sizes(self, widest: int) -> dict[str, int]:
        return {"rules": len(self._grammar.rules)}

    def _structure(self, scores: RuleScores, chart: SentenceBatch) -> RuleTree:  # type: ignore[override]
        return self._trees(scores, chart, _likely_spans(scores, chart)[..., None])

    def _given(self, scores: RuleScores, chart: SentenceBatch, evidence: Evidence) -> RuleTree:  # type: ignore[override]
        return self._trees(scores, chart, self._agreeing(_likely_spans(scores, chart), chart, evidence))

    def _rivals_and_gold(
        self, scores: RuleScores, chart: SentenceBatch, evidence: Evidence
    ) -> tuple[RuleTree, RuleTree]:
        """The gold's spans are never pruned from its rivals, or the loss would have no floor."""
        likely = _likely_spans(scores, chart)
        agreeing = self._agreeing(likely, chart, evidence)
        rivals = self._trees(scores, chart, (likely | agreeing.any(3))[..., None])
        return rivals, self._trees(scores, chart, agreeing)

    def _further_loss(self, scores: RuleScores, chart: SentenceBatch, evidence: Evidence) -> Tensor | float:
        if scores.brackets is None:
            return 0.0
        coarse = bracket_trees(scores.brackets, chart)
        allowed = numpy.stack(self._allowed(chart, evidence)[:2], -1)
        losses = likelihood_loss(coarse, coarse.restrict(chart.tensor(allowed)))
        return losses.where(losses != numpy.inf, 0.0).sum()

    def _trees(self, scores: RuleScores, chart: SentenceBatch, allowed: Bools) -> RuleTree:
        """allowed: [B, T + 1, T + 1, symbols or 1]"""
        allowed = numpy.broadcast_to(allowed, scores.parts.shape).copy()
        words = numpy.arange(chart.size)
        allowed[:, words, words + 1] &= self._grammar.may_be_leaf
        allowed[numpy.arange(len(allowed)), 0, chart.lengths] &= self._grammar.may_be_root
        tree = RuleTree(scores.parts, chart.lengths_tensor, anchors=scores.anchors, rules=self._grammar.rules)
        return tree.restrict(chart.tensor(allowed))

    def _agreeing(self, likely: Bools, chart: SentenceBatch, evidence: Evidence) -> Bools:
        """The symbols that each span may have. An annotated sentence is not pruned."""
        null, bracket, cells, chains = self._allowed(chart, evidence)
        allowed = null[..., None].repeat(self._outputs(), 3)
        allowed[..., : len(self._labels)] = bracket[..., None]
        allowed[(*cells, slice(len(self._labels)))] &= chains
        is_bare = null.all((1, 2)) & ~evidence.complete.any(1)
        allowed[is_bare] &= likely[is_bare][..., None]
        return allowed

    def _marginals(self, decoded: Decoded) -> Tensor:
        marginals = decoded.marginals.clone()
        marginals[..., len(self._labels) :] = 0.5  # these write nothing, and so neither gain nor lose
        return marginals

    def _brackets(self, decoded: Decoded, result: Tensor) -> tuple[Cells, Any, Any, Any]:
        rows = result.cpu().numpy()
        sentences, ranks = numpy.nonzero((rows[..., 2] >= 0) & (rows[..., 2] < len(self._labels)))
        starts, ends, chains = rows[sentences, ranks].T
        if not self._settings.confidence:
            return (sentences, starts, ends), chains, None, None
        joint = decoded.chart.pick(decoded.marginals, sentences, starts, ends)[:, : len(self._labels)]
        sure = joint.sum(1)
        return (sentences, starts, ends), chains, joint / sure.clip(min=1e-30)[:, None], sure.clip(max=1.0)


def _likely_spans(scores: RuleScores, chart: SentenceBatch) -> Bools:
    """[B, T + 1, T + 1]. The coarse model binarises as the grammar does, so its null spans count too."""
    if scores.brackets is None:
        return numpy.ones(scores.parts.shape[:3], dtype=bool)
    marginals = bracket_trees(scores.brackets.detach(), chart).marginals().sum(3)
    likely = (marginals >= scores.prune).cpu().numpy()
    likely[numpy.arange(len(likely)), :, chart.lengths] = True  # every grammar has the tree of these spans
    return likely
