"""Scores for the roles of one predicate (Zhou and Xu 2015)."""

import numpy
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import SentenceBatch, SequenceScores
from ..encode.lstm import LSTM
from ..structured import PartScorer, scorer_layer
from .tag_scorer import TagScorer

_NEAR = 4  # words nearer to the predicate than this have a mark for their distance
_WINDOW = 1024  # more than a predicate's sentence can have


@registry.architectures("spacy_dpstruct.RoleScorer.v1")
def build_role_scorer(width: int = 128, depth: int = 4, dropout_scale: float = 0.4) -> Model:
    """Build a scorer of semantic roles, in which an alternating LSTM reads the sentence for each predicate.

    It follows Zhou and Xu (2015), and needs no parse.

    Args:
        width: The size of the LSTM's states.
        depth: The number of its layers, which read forwards and backwards in turn.
        dropout_scale: The dropout between its layers, as a multiple of the pipeline's.

    Examples:
        ```ini
        [components.roles.model.scorer]
        @architectures = "spacy_dpstruct.RoleScorer.v1"
        depth = 4
        ```
    """
    return scorer_layer(RoleScorer, width=width, depth=depth, dropout_scale=dropout_scale)


class RoleScorer(PartScorer):
    """An alternating LSTM reads each word, the predicate with its neighbours, and a mark on that region."""

    offers = "roles"

    def __init__(self, *, inputs: int, outputs: int, width: int, depth: int, dropout_scale: float) -> None:
        super().__init__()
        self.word = nn.Linear(inputs, width)
        self.predicate = nn.Linear(3 * inputs, width, bias=False)
        self.marks = nn.Embedding(2 * _NEAR + 1, width)
        self.lstm = LSTM(inputs=width, width=width, depth=depth, alternate=True, window=_WINDOW, context=0)
        self.lstm.dropout.scale = dropout_scale
        self.tags = TagScorer(inputs=width, outputs=outputs)

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        if batch.predicates is None:
            raise ValueError("RoleScorer is for crf_tagger with the target roles.")
        (firsts, seconds), (sentences, places) = batch.predicates, batch.positions()
        region = numpy.stack([firsts - 1, firsts, seconds], 1).clip(0, batch.lengths[:, None] - 1)
        around = words.index_select(0, batch.tensor((region + batch.offsets[:, None]).ravel()))
        predicate = self.predicate(around.view(len(region), -1)).index_select(0, batch.tensor(sentences))
        distances = places - places.clip(firsts[sentences], seconds[sentences] - 1)
        marks = self.marks(batch.tensor(distances.clip(-_NEAR, _NEAR) + _NEAR))
        return self.tags(self.lstm(self.word(words) + predicate + marks, batch.lengths), batch)
