"""Scores for labelled segments."""

import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from .chart import Chart, SequenceScores
from .structured import scorer_layer
from .tag_scorer import Transitions, output_layer


@registry.architectures("spacy_dpstruct.SegmentScorer.v1")
def build_segment_scorer(hidden: int = 64) -> Model:
    return scorer_layer(SegmentScorer, hidden=hidden)


class SegmentScorer(nn.Module):
    """An MLP over a segment's first word, last word and width, plus a score for each word inside it."""

    def __init__(self, *, inputs: int, outputs: int, max_width: int, hidden: int) -> None:
        super().__init__()
        self.ends = nn.Linear(inputs, 2 * hidden)
        self.widths = nn.Parameter(torch.zeros(max_width, hidden))
        self.whole = output_layer(hidden, outputs)
        self.inside = output_layer(inputs, outputs, bias=False)
        self.transitions = Transitions(outputs)

    def forward(self, words: Tensor, chart: Chart) -> SequenceScores:
        width = min(len(self.widths), chart.size)
        first, last = self.ends(words).chunk(2, -1)
        whole = self.whole((first[:, None] + _following(last, width) + self.widths[:width]).relu_())
        return self.transitions(chart.pad(whole + _following(self.inside(words), width).cumsum(1)))


def _following(rows: Tensor, width: int) -> Tensor:
    """[n, d] to [n, width, d]: each row and those after it. What leaves a sentence is never read."""
    padded = nn.functional.pad(rows, (0, 0, 0, width - 1))
    return torch.stack([padded[shift : shift + len(rows)] for shift in range(width)], 1)
