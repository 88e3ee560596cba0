"""Scores for a chain of tags, from an encoder that was trained for something else."""

import itertools

import numpy
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import SentenceBatch, SequenceScores
from ..dropout import Dropout
from ..features.feature_table import FeatureTable
from ..features.templates import Templates
from ..linear import Linear, checked_precision
from ..structured import PartScorer, scorer_layer
from .tag_scorer import TagScorer

_MAX_ROWS, _RATE_SCALE, _RARE_DROPOUT = 500_000, 20.0, 8.0


@registry.architectures("spacy_dpstruct.TemplateScorer.v1")
def build_template_scorer(
    templates: list[str], width: int = 32, hidden: int = 128, precision: str = "float32"
) -> Model:
    """Build a scorer of tags with one hidden layer, over the encoder's vectors and features that you name.

    Take it to add a tagger to a frozen encoder, which may have dropped what the new task needs of a word.

    Args:
        templates: The features, written as for `TemplateEmbed.v1`.
        width: The size of a feature's vector.
        hidden: The size of the hidden layer.
        precision: How its products run on a CPU: `float32`, `bfloat16` or `int8`.

    Examples:
        ```ini
        [components.crf_tagger.model.scorer]
        @architectures = "spacy_dpstruct.TemplateScorer.v1"
        templates = ["lower", "suffix3", "lower[-1]"]
        ```
    """
    Templates(templates, None)  # refuses a bad template now
    options = {"width": width, "hidden": hidden, "precision": checked_precision(precision)}
    return scorer_layer(TemplateScorer, templates=templates, **options)


class TemplateVectors(nn.Module):
    """A batch to [words, width]: the sum of the vectors of each word's features."""

    def __init__(self, templates: list[str], width: int) -> None:
        super().__init__()
        self.templates = Templates(templates, None)
        self.table = FeatureTable(width, _MAX_ROWS, _RATE_SCALE)
        self.dropout = Dropout()

    def forward(self, batch: SentenceBatch, *others: numpy.ndarray) -> Tensor:
        """others: more features, each with a string for every word."""
        columns = [*self.templates(batch.column, batch.lengths), *others]
        rows = self.table.look_up(itertools.chain.from_iterable(columns), grow=self.training)
        rows = rows.reshape(len(columns), -1).T
        if self.training and self.dropout.p:
            rows = self.table.hide(rows, _RARE_DROPOUT * self.dropout.p, self.dropout.p / 2)
        return self.table(rows)


class TemplateScorer(PartScorer):
    """Words [words, inputs] to emissions [B, T, C]."""

    def __init__(
        self, *, inputs: int, outputs: int, templates: list[str], width: int, hidden: int, precision: str
    ) -> None:
        super().__init__()
        self.features = TemplateVectors(templates, width)
        self.of_words = Linear(inputs, hidden, precision=precision)
        self.of_features = Linear(width, hidden, bias=False, precision=precision)
        self.dropout = Dropout()
        self.tags = TagScorer(inputs=hidden, outputs=outputs, precision=precision)

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        hidden = self.of_words(self.dropout(words)) + self.of_features(self.features(batch))
        return self.tags(self.dropout(hidden.relu()), batch)
