"""Biaffine scores for arcs and for brackets, with labels scored only for the pairs that are chosen."""

import numpy
import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ...kernels.dense import rows
from ..batch import PairScores, SentenceBatch
from ..dropout import Dropout
from ..linear import Linear, checked_precision, output_layer
from ..structured import PartScorer, scorer_layer
from .pairs import BUCKETS, PairLabels, Siblings, buckets_by_distance, distance_buckets, with_edge

_LEAK = 0.1  # the slope of the activation below zero


@registry.architectures("spacy_dpstruct.BiaffineArcScorer.v1")
def build_arc_scorer(
    hidden: int = 128, label_hidden: int = 96, siblings: int = 0, precision: str = "float32"
) -> Model:
    """Score each dependency arc by a biaffine product of its two ends, plus a term for their distance.

    An MLP then labels only the chosen arcs. This is the default scorer of both dependency parsers.

    Args:
        hidden: The size of the vectors in the biaffine product. Raise it and `label_hidden` if the training
            loss stays high with a wider encoder. Each costs speed.
        label_hidden: The hidden size of the MLP that labels the arcs.
        siblings: The rank of a trilinear score for adjacent siblings. 0 leaves that score out.
        precision: How the layer multiplies on a CPU, as in `BiLSTM.v1`.

    Examples:
        ```ini
        [components.parser.model.scorer]
        @architectures = "spacy_dpstruct.BiaffineArcScorer.v1"
        siblings = 32
        ```
    """
    return scorer_layer(
        ArcScorer,
        hidden=hidden,
        label_hidden=label_hidden,
        siblings=siblings,
        precision=checked_precision(precision),
    )


@registry.architectures("spacy_dpstruct.BiaffineBracketScorer.v1")
def build_bracket_scorer(hidden: int = 128, label_hidden: int = 96, precision: str = "float32") -> Model:
    """Score each bracket by a biaffine product of the gaps at its two ends, plus a term for its width.

    An MLP then labels only the chosen brackets. This is the default scorer of `cky_parser`.

    Args:
        hidden: The size of the vectors in the biaffine product.
        label_hidden: The hidden size of the MLP that labels the brackets.
        precision: How the layer multiplies on a CPU, as in `BiLSTM.v1`.

    Examples:
        ```ini
        [components.cky_parser.model.scorer]
        @architectures = "spacy_dpstruct.BiaffineBracketScorer.v1"
        hidden = 128
        ```
    """
    return scorer_layer(
        BracketScorer, hidden=hidden, label_hidden=label_hidden, precision=checked_precision(precision)
    )


class Biaffine(PairLabels):
    """Scores each pair of a sentence's T + 1 nodes.

    A node's `width` numbers are four vectors: as the first and as the second of a pair, for the pair's
    score and for its label.
    """

    def __init__(self, outputs: int, hidden: int, label_hidden: int, precision: str) -> None:
        super().__init__()
        self.roles = [2 * hidden, 2 * label_hidden]
        self.width = sum(self.roles)
        self.bilinear = output_layer(hidden, hidden, precision=precision)
        self.by_distance = output_layer(hidden, BUCKETS, precision=precision)
        self.add_label_layers(outputs, label_hidden, precision)
        self.scale = hidden**-0.5
        self.dropout = Dropout()

    def forward(self, nodes: Tensor, batch: SentenceBatch) -> PairScores:
        """nodes: [words + B, width], sentence after sentence."""
        if rows.can_read(nodes):
            return self._predict(nodes.numpy(), batch)
        for_parts, for_labels = nodes.split_with_sizes(self.roles, -1)
        first, second = self.dropout(nn.functional.leaky_relu(for_parts, _LEAK)).chunk(2, -1)
        buckets = distance_buckets(batch.size + 1)
        index = batch.tensor(buckets).expand(len(batch.lengths), -1, -1)
        potentials = torch.baddbmm(
            batch.pad(self.by_distance(first), 1).gather(2, index),
            batch.pad(self.bilinear(first), 1),
            batch.pad(second, 1).mT,
            alpha=self.scale,
        )
        return PairScores(potentials, self.labeller(for_labels, batch))

    def _predict(self, nodes: numpy.ndarray, batch: SentenceBatch) -> PairScores:
        """Do the same without padding, and with few calls into torch. It changes `nodes`."""
        hidden, for_parts = self.roles[0] // 2, nodes[:, : self.roles[0]]
        rows.rectify(torch.from_numpy(for_parts), _LEAK)
        views = for_parts[:, :hidden], for_parts[:, hidden:], nodes[:, 2 * hidden :]
        first, second, for_labels = map(torch.from_numpy, views)
        terms = self.bilinear(first), second, self.by_distance(first), buckets_by_distance(batch.size)
        return PairScores(rows.pair_scores(*terms, batch.lengths), self.labeller(for_labels, batch))


class ArcScorer(PartScorer):
    """Words [words, inputs] to arc scores [B, T + 1, T + 1], by dependent and head. Node 0 is the root."""

    def __init__(
        self, *, inputs: int, outputs: int, hidden: int, label_hidden: int, siblings: int, precision: str
    ) -> None:
        super().__init__()
        self.pairs = Biaffine(outputs, hidden, label_hidden, precision)
        self.project = Linear(inputs, self.pairs.width, precision=precision)
        self.root = nn.Parameter(torch.randn(self.pairs.width))
        self.siblings = Siblings(inputs, siblings) if siblings else None

    def cells(self, length: int) -> int | None:
        return None if self.siblings is None else (length + 1) ** 2 * max(8, (length + 1) // 4)

    def forward(self, words: Tensor, batch: SentenceBatch) -> PairScores:
        scores = self.pairs(with_edge(self.project(words), self.root, batch, leading=True), batch)
        return scores if self.siblings is None else scores._replace(siblings=self.siblings(words, batch))


class BracketScorer(PartScorer):
    """Words [words, inputs] to span scores [B, T + 1, T + 1], by start and end.

    The nodes are the gaps between words, each made of the word before and the word after.
    """

    def __init__(self, *, inputs: int, outputs: int, hidden: int, label_hidden: int, precision: str) -> None:
        super().__init__()
        self.pairs = Biaffine(outputs, hidden, label_hidden, precision)
        self.project = Linear(inputs, 2 * self.pairs.width, precision=precision)
        self.edges = nn.Parameter(torch.randn(2, self.pairs.width) / 2)

    def forward(self, words: Tensor, batch: SentenceBatch) -> PairScores:
        before, after = self.project(words).chunk(2, -1)
        before = with_edge(before, self.edges[0], batch, leading=True)
        return self.pairs(before + with_edge(after, self.edges[1], batch, leading=False), batch)
