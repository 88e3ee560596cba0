"""Scores for anchored rules, from sparse and neural features together (Durrett and Klein 2015)."""

from typing import NamedTuple

import numpy
import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import SentenceBatch
from ..dropout import Dropout
from ..features.hashed_weights import HashedWeights, hashes, mix
from ..linear import output_layer
from ..structured import PartScorer, scorer_layer
from .pairs import BUCKETS, distance_buckets, with_edge


class RuleScores(NamedTuple):
    """Scores of each span as a symbol, and of each gap as the start, split or end of a rule."""

    potentials: Tensor  # [B, T + 1, T + 1, symbols]
    anchors: Tensor  # [B, T + 1, 3, rules]
    brackets: Tensor | None = None  # [B, T + 1, T + 1]: the scores of a coarse model without labels
    prune: float = 0.0

    def at(self, temperature: float) -> "RuleScores":
        return self._replace(potentials=self.potentials / temperature, anchors=self.anchors / temperature)


@registry.architectures("spacy_dpstruct.AnchoredRuleScorer.v1")
def build_rule_scorer(
    hidden: int = 96,
    columns: list[str] | None = None,
    bits: int = 22,
    rate_scale: float = 10.0,
    prune: float = 0.0,
) -> Model:
    """Score constituency trees by the rules of a treebank's grammar.

    The grammar is every rule of the training trees, with unary chains joined and phrases binarised to the
    right. A rule's score is a sum over its start, its split and its end. Each of those gaps is scored by a
    hidden layer, and by hashed features of the two words beside it. Each symbol also has a score for its
    span.

    - The kernels run only on the CPU, on one thread. They take 48 bytes for each rule and span that is kept.
    - A tree that needs another rule is impossible. Such gold is skipped, and such a preset bracket is an
      error.
    - The scorer takes no new labels after it is initialised.

    Args:
        hidden: The size of the hidden layer.
        columns: What the hashed features read of a word, as columns of `TemplateEmbed.v1`. The default is
            `["lower"]`.
        bits: The hash table has `2 ** bits` weights. Lower it to save memory.
        rate_scale: The table's learning rate, as a multiple of the optimiser's.
        prune: At 0, inference is exact for the grammar, and slow. Above 0, the scorer also learns a coarse
            model of unlabelled brackets, and leaves out the spans whose probability there is below this
            value. The best tree, confidences, `kbest` and `entropy` are then exact only among the trees that
            remain. Training never leaves out a gold span, and a sentence with preset brackets is not pruned.
            Pruning cannot be turned on or off after training.

    Examples:
        ```ini
        [components.cky_parser.model.scorer]
        @architectures = "spacy_dpstruct.AnchoredRuleScorer.v1"
        prune = 0.001
        ```
    """
    if not 0 <= prune < 1:
        raise ValueError(f"prune is a probability below 1, not {prune}.")
    columns = ["lower"] if columns is None else columns
    return scorer_layer(
        RuleScorer, hidden=hidden, columns=columns, bits=bits, rate_scale=rate_scale, prune=prune
    )


class RuleScorer(PartScorer):
    """A rule has a score for each of its three gaps, and a symbol has one for its span."""

    offers = "rules"

    def __init__(
        self,
        *,
        inputs: int,
        outputs: int,
        rules: int,
        hidden: int,
        columns: list[str],
        bits: int,
        rate_scale: float,
        prune: float,
    ) -> None:
        super().__init__()
        self.columns, self.rules, self.prune = columns, rules, prune
        self.project = nn.Linear(inputs, 6 * hidden)
        self.edges = nn.Parameter(torch.randn(2, 3 * hidden) / 2)
        self.widths = nn.Parameter(torch.zeros(BUCKETS, hidden))
        self.symbol = output_layer(hidden, outputs)
        self.roots = nn.Parameter(torch.zeros(outputs))
        self.anchor = output_layer(hidden, 3 * rules)
        self.table = HashedWeights(bits, rate_scale) if columns else None
        self.bracket = output_layer(hidden, 1) if prune else None
        self.dropout = Dropout()

    def cells(self, length: int) -> int:
        return (length + 1) * max(16 * (length + 1), self.rules)

    def forward(self, words: Tensor, batch: SentenceBatch) -> RuleScores:
        before, after = self.project(words).chunk(2, -1)
        gaps = with_edge(before, self.edges[0], batch, leading=True)
        for_rules, starts, ends = (gaps + with_edge(after, self.edges[1], batch, leading=False)).chunk(3, -1)
        anchors = self.anchor(self.dropout(for_rules.relu()))
        if self.table is not None:
            anchors = anchors + self.table(batch.tensor(self._slots(self.table, batch)))
        widths = self.widths[batch.tensor(distance_buckets(batch.size + 1))]
        hidden = (batch.pad(starts, 1)[:, :, None] + batch.pad(ends, 1)[:, None] + widths).relu_()
        sentences = numpy.arange(len(batch.lengths))
        whole = tuple(batch.tensor(numpy.stack([sentences, 0 * sentences, batch.lengths])))
        roots = self.roots.expand(len(sentences), -1)  # before torch 2.8, CUDA does not broadcast them
        spans = self.symbol(hidden).index_put(whole, roots, accumulate=True)
        brackets = None if self.bracket is None else self.bracket(hidden)[..., 0]
        return RuleScores(spans, batch.pad(anchors, 1).unflatten(2, (3, -1)), brackets, self.prune)

    def _slots(self, table: HashedWeights, batch: SentenceBatch) -> numpy.ndarray:
        """[features, gaps, 3 * rules]. A feature's weights lie side by side, and so are quick to read."""
        features = []
        for number, name in enumerate(self.columns):
            values = hashes(batch.column(name))
            for side, places in enumerate((batch.offsets, batch.offsets + batch.lengths)):
                features.append(mix(2 * number + side, numpy.insert(values, places, 0)))
        return (table.slots(numpy.stack(features))[..., None] + numpy.arange(3 * self.rules)) & (
            2**table.bits - 1
        )
