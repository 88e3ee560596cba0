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
    """Embed each token as a sum of vectors for the features that you name in templates.

    A template is a list of columns joined by `|`, each with an optional offset from the word. So
    `lower[-1]|tag` is the word before, together with this word's tag. The columns are:

    - `word`: the text. `lower`: the text in lower case, with digits as 0.
    - `prefix1` to `prefix4` and `suffix1` to `suffix4`: the first or last characters, in lower case.
    - `shape`: such as `Xxxxx`. `short_shape`: such as `Xx`.
    - `case`: upper, title, lower or mixed. `hyphen`: whether the word holds a hyphen.
    - `tag`, `pos`, `morph`, `lemma` and `dep`: the token's annotation.
    - `ents` and `spans:KEY`: the token's BILUO tag among the entities, or in a span group such as chunks.
    - `gazetteer`: the token's BILUO tag in the longest matching phrase of each word list.

    Annotations come from earlier components, which training must list in `annotating_components`. Or they
    come from the corpus, through the reader's `given` and `evaluate --given`. A Doc that lacks them is
    refused.

    Args:
        width: The size of a token's vector.
        templates: The templates, of which there must be at least one.
        gazetteer: A UTF-8 file with a phrase on each line, or a folder of such `.txt` files. A match ignores
            case and spaces, and must start and end at the edges of tokens.
        max_rows: The most features that get a vector, as in `FeatureEmbed.v1`.
        rate_scale: The vectors' learning rate, as a multiple of the optimiser's, as in `FeatureEmbed.v1`.
        rare_dropout: How strongly training hides rare features, as in `FeatureEmbed.v1`.

    Examples:
        ```ini
        [components.tok2vec.model.embed]
        @architectures = "spacy_dpstruct.TemplateEmbed.v1"
        width = 48
        templates = ["lower", "suffix3", "lower[-1]|shape", "gazetteer"]
        gazetteer = "word-lists"
        ```
    """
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
