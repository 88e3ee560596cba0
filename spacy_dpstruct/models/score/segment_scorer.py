"""Scores for labelled segments."""

from typing import Any

import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import SentenceBatch, SequenceScores
from ..linear import Linear, checked_precision, output_layer
from ..structured import PartScorer, scorer_layer
from .segment_parts import Representation, following
from .tag_scorer import Transitions


@registry.architectures("spacy_dpstruct.SegmentScorer.v1")
def build_segment_scorer(hidden: int = 64, precision: str = "float32") -> Model:
    """Score each segment by an MLP over its two ends and its width, plus a score for each word in it.

    This is the default scorer of `semicrf_segmenter`.

    Args:
        hidden: The hidden size of the MLP.
        precision: How the layer multiplies on a CPU, as in `BiLSTM.v1`.

    Examples:
        ```ini
        [components.ner.model.scorer]
        @architectures = "spacy_dpstruct.SegmentScorer.v1"
        hidden = 64
        ```
    """
    return scorer_layer(SegmentScorer, hidden=hidden, precision=checked_precision(precision))


@registry.architectures("spacy_dpstruct.ComposedSegmentScorer.v1")
def build_composed_scorer(representations: dict[str, Any], hidden: int = 64) -> Model:
    """Score each segment by an MLP over its width and the representations that you choose.

    Args:
        representations: `@misc` sections with any names: `SRNN.v1`, `SCNN.v1`, `SCONCATE.v1` or
            `SegmentEmbed.v1`.
        hidden: The hidden size of the MLP.

    Examples:
        ```ini
        [components.ner.model.scorer]
        @architectures = "spacy_dpstruct.ComposedSegmentScorer.v1"

        [components.ner.model.scorer.representations]
        inside = {"@misc": "spacy_dpstruct.SRNN.v1"}
        whole = {"@misc": "spacy_dpstruct.SegmentEmbed.v1"}
        ```
    """
    return scorer_layer(ComposedSegmentScorer, representations=representations, hidden=hidden)


class SegmentScorer(PartScorer):
    """An MLP over a segment's first word, last word and width, plus a score for each word inside it."""

    def __init__(self, *, inputs: int, outputs: int, max_width: int, hidden: int, precision: str) -> None:
        super().__init__()
        self.ends = Linear(inputs, 2 * hidden, precision=precision)
        self.widths = nn.Parameter(torch.zeros(max_width, hidden))
        self.whole = output_layer(hidden, outputs, precision=precision)
        self.inside = output_layer(inputs, outputs, bias=False, precision=precision)
        self.transitions = Transitions(outputs)

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        width = min(len(self.widths), batch.size)
        first, last = self.ends(words).chunk(2, -1)
        whole = self.whole((first[:, None] + following(last, width) + self.widths[:width]).relu_())
        return self.transitions(batch.pad(whole + following(self.inside(words), width).cumsum(1)))


class ComposedSegmentScorer(PartScorer):
    """An MLP over a segment's width and any number of its representations."""

    def __init__(
        self,
        *,
        inputs: int,
        outputs: int,
        max_width: int,
        hidden: int,
        representations: dict[str, Representation],
    ) -> None:
        super().__init__()
        self.units = nn.Linear(inputs, hidden)
        # The representations of a segment. Saved weights depend on this attribute's name.
        self.parts = nn.ModuleDict(
            {name: make(hidden=hidden, max_width=max_width) for name, make in representations.items()}
        )
        self.widths = nn.Parameter(torch.zeros(max_width, hidden))
        self.whole = output_layer(hidden, outputs)
        self.transitions = Transitions(outputs)

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        width, units = min(len(self.widths), batch.size), self.units(words)
        hidden = self.widths[:width].expand(len(words), -1, -1)
        for part in self.parts.values():
            hidden = hidden + part(units, width, batch)
        return self.transitions(batch.pad(self.whole(hidden.relu())))
