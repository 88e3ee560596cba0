"""Token vectors from feature templates."""

import itertools

import numpy
from spacy.tokens import Doc
from spacy.util import registry
from torch import Tensor, nn

from ...multiwords import word_mask
from ..dropout import Dropout
from ..features.columns import Columns
from ..features.feature_table import FeatureTable
from ..features.templates import Templates
from .doc_layer import Embed, embed_layer


@registry.architectures("spacy_dpstruct.TemplateEmbed.v1")
def build_template_embed(
    width: int,
    templates: list[str],
    gazetteer: str | None = None,
    max_rows: int = 500_000,
    rate_scale: float = 40.0,
    rare_dropout: float = 10.0,
) -> Embed:
    """The sum of a vector for each template's feature. The last three options are `FeatureEmbed`'s."""
    if not Templates(templates, gazetteer).terms:
        raise ValueError("TemplateEmbed needs at least one template.")
    options = {"max_rows": max_rows, "rate_scale": rate_scale, "rare_dropout": rare_dropout}
    return embed_layer(
        "template_embed", TemplateEmbed, width=width, templates=templates, gazetteer=gazetteer, **options
    )


class TemplateEmbed(nn.Module):
    """Docs to [tokens, width]. Templates skip whitespace tokens, whose vectors are zero."""

    def __init__(
        self,
        *,
        static_width: int,
        width: int,
        templates: list[str],
        gazetteer: str | None,
        max_rows: int,
        rate_scale: float,
        rare_dropout: float,
    ) -> None:
        super().__init__()
        self.width, self.rare_dropout = width, rare_dropout
        self.templates = Templates(templates, gazetteer)
        self.table = FeatureTable(width, max_rows, rate_scale)
        self.dropout = Dropout()

    def forward(self, docs: list[Doc]) -> Tensor:
        are_words = list(map(word_mask, docs))
        is_word, columns = numpy.concatenate(are_words), Columns(docs)
        lengths = numpy.array(list(map(numpy.count_nonzero, are_words)))
        features = self.templates(lambda name: columns[name][is_word], lengths)
        found = self.table.look_up(itertools.chain.from_iterable(features), grow=self.training)
        found = found.reshape(len(features), -1).T
        if self.training and self.dropout.p:
            found = self.table.hide(found, self.rare_dropout * self.dropout.p, self.dropout.p / 2)
        rows = numpy.zeros((len(is_word), len(features)), dtype=numpy.int64)
        rows[is_word] = found
        return self.table(rows)
