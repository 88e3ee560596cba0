"""Scores for a chain of tags."""

import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import SentenceBatch, SequenceScores
from ..linear import checked_precision, output_layer
from ..structured import PartScorer, scorer_layer


@registry.architectures("spacy_dpstruct.TagScorer.v1")
def build_tag_scorer(order: int = 1, precision: str = "float32") -> Model:
    """Score each word's tags by one linear layer, and add learnt scores for neighbouring tags.

    This is the default scorer of `crf_tagger`.

    Args:
        order: How many earlier tags a transition sees. 0 has no transitions, which is much quicker for
            hundreds of tags, such as morphologies. With 2, transitions span three tags; that works for up to
            31 tags, or 14 labels of spans.
        precision: How the layer multiplies on a CPU, as in `BiLSTM.v1`.

    Examples:
        ```ini
        [components.morph.model.scorer]
        @architectures = "spacy_dpstruct.TagScorer.v1"
        order = 0
        ```
    """
    if order not in (0, 1, 2):
        raise ValueError(f"order must be 0, 1 or 2, not {order}.")
    return scorer_layer(TagScorer, order=order, precision=checked_precision(precision))


class Transitions(nn.Module):
    """Learnt scores for each pair of neighbouring labels, and for a sentence's first and last."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.pairs = nn.Parameter(torch.zeros(labels, labels))
        self.start = nn.Parameter(torch.zeros(labels))
        self.end = nn.Parameter(torch.zeros(labels))

    def forward(self, potentials: Tensor) -> SequenceScores:
        return SequenceScores(potentials, self.pairs, self.start, self.end)


class TagScorer(PartScorer):
    """Words [words, inputs] to emissions [B, T, C], by one linear layer."""

    def __init__(self, *, inputs: int, outputs: int, order: int = 1, precision: str = "float32") -> None:
        super().__init__()
        self.emissions = output_layer(inputs, outputs, precision=precision)
        self.transitions = Transitions(outputs) if order else None
        self.order = order
        if order == 2:  # by the tag two back, where 0 is the sentence's start
            self.triples = nn.Parameter(torch.zeros(outputs + 1, outputs, outputs))

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        emissions = batch.pad(self.emissions(words))
        if self.transitions is None:
            return SequenceScores(emissions, None, None, None)  # type: ignore[arg-type]
        scores = self.transitions(emissions)
        return scores if self.order == 1 else scores._replace(transitions=scores.transitions + self.triples)
