"""Scores for the roles of one predicate, with the help of the Doc's dependency parse."""

import numpy
import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor

from ..batch import SentenceBatch, SequenceScores
from ..dropout import Dropout
from ..encode.bilstm import BiLSTM
from ..features.paths import path_features, read_arcs
from ..linear import Linear, checked_precision
from ..structured import PartScorer, scorer_layer
from .tag_scorer import TagScorer
from .template_scorer import TemplateVectors

_TEMPLATES = ["lower", "prefix4"]  # the prefix stands in for the lemma, which a Doc may lack
_WORD_WIDTH, _PATH_WIDTH = 32, 64
_NEAR = 4  # words nearer to the predicate than this have a feature for their distance
_DISTANCES = numpy.array([f"distance={number}" for number in range(-_NEAR, _NEAR + 1)], dtype=object)
_MARKS = numpy.array([f"predicates={number}" for number in range(4)], dtype=object)
_WINDOW = 1024  # more than a predicate's sentence can have


@registry.architectures("spacy_dpstruct.PathRoleScorer.v1")
def build_path_role_scorer(width: int = 192, depth: int = 2, precision: str = "float32") -> Model:
    """Build a scorer of semantic roles that reads the dependency path from each word to the predicate.

    Take it to add roles to a pipeline that has a parser and a frozen encoder. Some training sentences have
    their parse hidden, so it also works on a Doc that has none, though less well.

    Args:
        width: The output size of its BiLSTM, which reads the sentence once for each predicate.
        depth: The number of that BiLSTM's layers.
        precision: How its products run on a CPU: `float32`, `bfloat16` or `int8`.

    Examples:
        ```ini
        [components.roles.model.scorer]
        @architectures = "spacy_dpstruct.PathRoleScorer.v1"
        width = 192
        ```
    """
    if width % 2 or min(width, depth) < 1:
        raise ValueError("PathRoleScorer needs an even width, and a depth of at least 1.")
    return scorer_layer(PathRoleScorer, width=width, depth=depth, precision=checked_precision(precision))


class PathRoleScorer(PartScorer):
    """A BiLSTM reads each word together with the head of its phrase, the predicate and the path between."""

    offers = "roles"

    def __init__(self, *, inputs: int, outputs: int, width: int, depth: int, precision: str) -> None:
        super().__init__()
        self.spelling, self.paths = TemplateVectors(_TEMPLATES, _WORD_WIDTH), TemplateVectors([], _PATH_WIDTH)
        size = inputs + _WORD_WIDTH
        self.word = Linear(size, width, precision=precision)
        self.predicate = Linear(size, 2 * width, precision=precision)
        self.phrase = Linear(width, width, bias=False, precision=precision)
        self.lstm = BiLSTM(
            inputs=width + _PATH_WIDTH,
            width=width,
            depth=depth,
            window=_WINDOW,
            context=0,
            precision=precision,
        )
        self.lstm.dropout.scale = 0.5
        self.dropout = Dropout()
        self.tags = TagScorer(inputs=width, outputs=outputs, precision=precision)

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        if batch.predicates is None:
            raise ValueError("PathRoleScorer is for crf_tagger with the target roles.")
        (firsts, seconds), (rows, places) = batch.predicates, batch.positions()
        predicates, (heads, relations) = batch.offsets + firsts, read_arcs(batch)
        if self.training:
            hidden = (torch.rand(len(firsts)) < self.dropout.p / 2).numpy()[rows].nonzero()[0]
            heads[hidden], relations[hidden] = hidden, ""
        tops, paths = path_features(heads, relations, predicates, batch.lengths)
        distances = (places - places.clip(firsts[rows], seconds[rows] - 1)).clip(-_NEAR, _NEAR)
        # A verb is light, as in "gave a talk", only if its object is a predicate itself.
        marks = _MARKS[batch.starts_predicate + 2 * batch.starts_predicate[tops]]

        words = torch.cat([self.dropout(words), self.spelling(batch)], 1)
        own, predicate = self.word(words), self.predicate(words.index_select(0, batch.tensor(predicates)))
        own = own + self.phrase(own.relu()).index_select(0, batch.tensor(tops))
        shift, gate = predicate.index_select(0, batch.tensor(rows)).chunk(2, 1)
        joined = [
            own * gate.sigmoid() + shift,
            self.paths(batch, _DISTANCES[distances + _NEAR], marks, *paths),
        ]
        return self.tags(self.lstm(torch.cat(joined, 1), batch.lengths), batch)
