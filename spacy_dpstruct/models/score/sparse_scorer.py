"""The classical CRF: a weight for each feature and tag."""

import itertools
from collections.abc import Callable, Mapping

import numpy
import torch
from spacy.tokens import Token
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import SentenceBatch, SequenceScores
from ..dropout import Dropout
from ..features.feature_table import FeatureTable
from ..features.templates import Templates
from ..rows import Ints
from ..structured import PartScorer, scorer_layer
from .tag_scorer import Transitions

Features = Callable[[Token], Mapping[str, float]]


@registry.architectures("spacy_dpstruct.SparseScorer.v1")
def build_sparse_scorer(
    templates: list[str],
    transition_templates: list[str] | None = None,
    gazetteer: str | None = None,
    features: Callable | None = None,
    max_rows: int = 2_000_000,
    rate_scale: float = 20.0,
) -> Model:
    """Score tags as a classical CRF does, with a weight for each feature and tag.

    Use it with `NoEncoder.v1`. `training.dropout` hides features. `spacy dpstruct weights` lists what the
    model has learnt, and `spacy dpstruct select-templates` chooses its templates.

    Args:
        templates: The features of a word, written as in `TemplateEmbed.v1`.
        transition_templates: Templates whose features score the step from the tag before into the word's tag.
        gazetteer: The word lists for the column `gazetteer`, as in `TemplateEmbed.v1`.
        features: A function of your own from a Token to a dict of further features, each with a real value.
        max_rows: The most features that get weights. Lower it if training takes too much memory.
        rate_scale: The weights' learning rate, as a multiple of the optimiser's.

    Examples:
        ```ini
        [components.tagger.model.scorer]
        @architectures = "spacy_dpstruct.SparseScorer.v1"
        templates = ["lower", "lower[-1]", "suffix3"]
        transition_templates = ["case"]
        ```

        With features of your own:

        >>> import spacy
        >>> @spacy.registry.misc("token_length.v1")
        ... def make_features():
        ...     return lambda token: {"length": len(token) / 10, f"ascii={token.is_ascii}": 1.0}
        >>> scorer = {"@architectures": "spacy_dpstruct.SparseScorer.v1", "templates": ["lower"]}
        >>> scorer["features"] = {"@misc": "token_length.v1"}
        >>> model = {"tok2vec": {"@architectures": "spacy_dpstruct.NoEncoder.v1"}, "scorer": scorer}
        >>> tagger = spacy.blank("en").add_pipe("crf_tagger", config={"model": model})
    """
    everything = [*templates, *(transition_templates or ())]
    Templates(everything, gazetteer)  # refuses a bad template now
    options = {"gazetteer": gazetteer, "features": features, "max_rows": max_rows, "rate_scale": rate_scale}
    return scorer_layer(SparseScorer, templates=templates, for_steps=transition_templates or [], **options)


def step_columns(tags: int) -> Ints:
    """[previous, next]: where a table has that step's weight. The steps of a new tag come last."""
    previous, following = numpy.indices((tags, tags))
    return numpy.where(
        previous > following, previous * (previous + 1) + following + 1, following**2 + previous
    )


class SparseScorer(PartScorer):
    """Emissions [B, T, C] from the words' features and, with `for_steps`, transitions [B, T - 1, C, C]."""

    def __init__(
        self,
        *,
        inputs: int,
        outputs: int,
        templates: list[str],
        for_steps: list[str],
        gazetteer: str | None,
        features: Features | None,
        max_rows: int,
        rate_scale: float,
    ) -> None:
        super().__init__()
        self.for_words, self.for_steps, self.features = templates, for_steps, features
        self.templates = Templates([*templates, *for_steps], gazetteer)
        self.table = FeatureTable(outputs, max_rows, rate_scale)
        self.steps = FeatureTable(outputs**2, max_rows, rate_scale) if for_steps else None
        self.bias = nn.Parameter(torch.zeros(outputs))
        self.transitions = Transitions(outputs)
        self.dropout = Dropout()

    def cells(self, length: int) -> int | None:
        return length * len(self.bias) ** 2 if self.for_steps else None

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        values = dict(zip(self.templates.terms, self.templates(batch.column, batch.lengths), strict=True))

        def summed(table: FeatureTable, templates: list[str]) -> Tensor:
            features = itertools.chain.from_iterable(values[template] for template in templates)
            rows = table.look_up(features, grow=self.training).reshape(len(templates), len(words)).T
            if self.training and self.dropout.p:
                kept = (torch.rand(rows.shape) >= self.dropout.p).numpy()
                return table(rows, kept / numpy.float32(1 - self.dropout.p))
            return table(rows)

        emissions = self.bias.expand(len(words), -1)
        if self.for_words:
            emissions = emissions + summed(self.table, self.for_words)
        if self.features is not None:
            emissions = emissions + self._valued(list(map(self.features, batch.column("token"))))
        scores = self.transitions(batch.pad(emissions))
        if self.steps is None:
            return scores
        steps = batch.pad(summed(self.steps, self.for_steps))[
            :, 1:, batch.tensor(step_columns(len(self.bias)))
        ]
        return scores._replace(transitions=scores.transitions + steps)

    def _valued(self, by_word: list[Mapping[str, float]]) -> Tensor:
        counts = numpy.array(list(map(len, by_word)))
        used = numpy.arange(max(counts.max(), 1)) < counts[:, None]
        rows = numpy.zeros(used.shape, dtype=numpy.int64)
        values = numpy.zeros(used.shape, dtype=numpy.float32)
        rows[used] = self.table.look_up(itertools.chain.from_iterable(by_word), grow=self.training)
        values[used] = [value for features in by_word for value in features.values()]
        if not numpy.isfinite(values).all():
            raise ValueError("The feature function gave a value that is not a finite number.")
        return self.table(rows, values)
