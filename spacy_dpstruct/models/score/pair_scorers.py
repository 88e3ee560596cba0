"""Biaffine scores for arcs and for brackets, with labels scored only for the pairs that are chosen."""

import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import PairScores, SentenceBatch
from ..dropout import Dropout
from ..linear import Linear, output_layer
from ..structured import scorer_layer
from .pairs import BUCKETS, PairLabels, Siblings, distance_buckets, with_edge


@registry.architectures("spacy_dpstruct.BiaffineArcScorer.v1")
def build_arc_scorer(hidden: int = 128, label_hidden: int = 96, siblings: int = 0) -> Model:
    """siblings: the rank of a score for adjacent siblings; 0 leaves the model first-order."""
    return scorer_layer(ArcScorer, hidden=hidden, label_hidden=label_hidden, siblings=siblings)


@registry.architectures("spacy_dpstruct.BiaffineBracketScorer.v1")
def build_bracket_scorer(hidden: int = 128, label_hidden: int = 96) -> Model:
    return scorer_layer(BracketScorer, hidden=hidden, label_hidden=label_hidden)


class Biaffine(PairLabels):
    """Scores each pair of a sentence's T + 1 nodes. A node has `width` numbers, for its four roles."""

    def __init__(self, outputs: int, hidden: int, label_hidden: int) -> None:
        super().__init__()
        self.roles = [2 * hidden, 2 * label_hidden]
        self.width = sum(self.roles)
        self.bilinear = output_layer(hidden, hidden)
        self.by_distance = output_layer(hidden, BUCKETS)
        self.add_label_layers(outputs, label_hidden)
        self.scale = hidden**-0.5
        self.dropout = Dropout()

    def forward(self, nodes: Tensor, chart: SentenceBatch) -> PairScores:
        """nodes: [words + B, width], sentence after sentence."""
        for_parts, for_labels = nodes.split_with_sizes(self.roles, -1)
        first, second = self.dropout.forward(nn.functional.leaky_relu(for_parts, 0.1)).chunk(2, -1)
        buckets = distance_buckets(chart.size + 1)
        index = chart.tensor(buckets).expand(len(chart.lengths), -1, -1)
        parts = torch.baddbmm(
            chart.pad(self.by_distance.forward(first), 1).gather(2, index),
            chart.pad(self.bilinear.forward(first), 1),
            chart.pad(second, 1).mT,
            alpha=self.scale,
        )
        return PairScores(parts, self.labeller(for_labels, chart))


class ArcScorer(nn.Module):
    """The nodes are the root and the words."""

    def __init__(self, *, inputs: int, outputs: int, hidden: int, label_hidden: int, siblings: int) -> None:
        super().__init__()
        self.pairs = Biaffine(outputs, hidden, label_hidden)
        self.project = Linear(inputs, self.pairs.width)
        self.root = nn.Parameter(torch.randn(self.pairs.width))
        self.siblings = Siblings(inputs, siblings) if siblings else None
        if siblings:
            self.cells = lambda length: (length + 1) ** 2 * max(8, (length + 1) // 4)

    def forward(self, words: Tensor, chart: SentenceBatch) -> PairScores:
        scores = self.pairs.forward(
            with_edge(self.project.forward(words), self.root, chart, leading=True), chart
        )
        return scores if self.siblings is None else scores._replace(siblings=self.siblings(words, chart))


class BracketScorer(nn.Module):
    """The nodes are the gaps between words, each seen from the word before and the word after."""

    def __init__(self, *, inputs: int, outputs: int, hidden: int, label_hidden: int) -> None:
        super().__init__()
        self.pairs = Biaffine(outputs, hidden, label_hidden)
        self.project = Linear(inputs, 2 * self.pairs.width)
        self.edges = nn.Parameter(torch.randn(2, self.pairs.width) / 2)

    def forward(self, words: Tensor, chart: SentenceBatch) -> PairScores:
        before, after = self.project(words).chunk(2, -1)
        before = with_edge(before, self.edges[0], chart, leading=True)
        return self.pairs(before + with_edge(after, self.edges[1], chart, leading=False), chart)
