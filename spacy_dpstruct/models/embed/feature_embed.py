"""Token vectors from spelling, line breaks and, where the pipeline has them, static vectors."""

import itertools

import numpy
from spacy.tokens import Doc
from spacy.util import registry
from torch import Tensor, nn

from ..dropout import Dropout
from ..features import spelling as features
from ..features.columns import word_types
from ..features.feature_table import FeatureTable
from ..rows import beside
from .doc_layer import Embed, embed_layer
from .static_embed import static_vectors


@registry.architectures("spacy_dpstruct.FeatureEmbed.v1")
def build_feature_embed(
    width: int, max_rows: int = 500_000, rate_scale: float = 40.0, rare_dropout: float = 10.0
) -> Embed:
    """rate_scale: the table's Adagrad rate, as a multiple of the optimiser's learning rate.

    rare_dropout: times the dropout rate, the corpus count at which a feature is hidden half the time.
    """
    options = {"max_rows": max_rows, "rate_scale": rate_scale, "rare_dropout": rare_dropout}
    return embed_layer("feature_embed", FeatureEmbed, width=width, **options)


class FeatureEmbed(nn.Module):
    """Docs to [tokens, width]: the sum of the vectors of each token's features."""

    def __init__(
        self, *, static_width: int, width: int, max_rows: int, rate_scale: float, rare_dropout: float
    ) -> None:
        super().__init__()
        self.width, self.rare_dropout = width, rare_dropout
        self.table = FeatureTable(width, max_rows, rate_scale)
        self.static = nn.Linear(static_width, width, bias=False) if static_width else None
        self.dropout = Dropout()

    def forward(self, docs: list[Doc]) -> Tensor:
        types, tokens = word_types(docs)
        spellings = itertools.chain.from_iterable(map(features.spelling, types))
        spelling = self.table.look_up(spellings, grow=self.training).reshape(-1, features.PER_WORD)[tokens]
        starts = [0, *itertools.accumulate(map(len, docs[:-1]))]
        layout = self.table.look_up(features.BREAKS, grow=self.training)[
            features.breaks_before(types, tokens, starts)
        ]
        if self.training and self.dropout.p:
            spelling = self.table.hide(spelling, self.rare_dropout * self.dropout.p, self.dropout.p / 2)
        vectors = self.table(numpy.concatenate([spelling, layout[:, None]], 1))
        if self.static is not None:
            static = static_vectors(docs[0].vocab, types, self.static.in_features).to(vectors.device)
            vectors = vectors + self.static(self.dropout(static[beside(vectors, tokens)]))
        return vectors
