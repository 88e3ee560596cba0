"""Token vectors from spelling, layout and, where the pipeline has them, static vectors."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any

import numpy
import torch
from spacy.strings import StringStore
from spacy.tokens import Doc
from spacy.util import registry
from torch import Tensor, nn

from ...multiwords import form_keys
from ..dropout import Dropout
from ..features import layout
from ..features import spelling as features
from ..features.columns import word_types
from ..features.feature_table import FeatureTable
from ..rows import Ints, beside
from ..shim import Derived
from .doc_layer import Embed, embed_layer
from .static_embed import static_vectors

_REMEMBERED = 2**15  # word types whose vectors prediction keeps, before it starts again
_cached_spelling = functools.lru_cache(maxsize=2**16)(features.spelling)  # for when the vectors change


@registry.architectures("spacy_dpstruct.FeatureEmbed.v1")
def build_feature_embed(
    width: int, max_rows: int = 500_000, rate_scale: float = 40.0, rare_dropout: float = 10.0
) -> Embed:
    """Embed each token as a sum of vectors for its word, shape, prefixes, suffixes and any line break.

    The line break is the one before the token. Static vectors are added too, if the pipeline has them when it
    is initialised. Take this version for words whose spaces are unknown, and `v2` for raw text.

    Args:
        width: The size of a token's vector.
        max_rows: The most features that get a vector. A feature gets one when training first meets it. Lower
            this if training on a huge corpus takes too much memory.
        rate_scale: The rate at which the vectors learn by Adagrad, as a multiple of the optimiser's rate.
            Raise it if the features learn too slowly, and lower it if they swamp the rest of the model.
        rare_dropout: How strongly training hides rare features, which teaches the model about unseen words. A
            feature that occurs `rare_dropout * training.dropout` times in the corpus is hidden half the time,
            and rarer ones more often. Raise it if errors are mostly on words that training never saw. Lower
            it if rare names and terms of the training data are missed.

    Examples:
        ```ini
        [components.tok2vec.model.embed]
        @architectures = "spacy_dpstruct.FeatureEmbed.v1"
        width = 128
        ```
    """
    options = {"max_rows": max_rows, "rate_scale": rate_scale, "rare_dropout": rare_dropout}
    return embed_layer("feature_embed", FeatureEmbed, width=width, reads_gaps=False, **options)


@registry.architectures("spacy_dpstruct.FeatureEmbed.v2")
def build_feature_embed_with_gaps(
    width: int, max_rows: int = 500_000, rate_scale: float = 40.0, rare_dropout: float = 10.0
) -> Embed:
    """Embed each token as `FeatureEmbed.v1` does, and also see spaces, tabs and wrapped lines.

    Take this version for raw text, and `v1` for words whose spaces are unknown.

    Args:
        width: The size of a token's vector.
        max_rows: The most features that get a vector, as in `v1`.
        rate_scale: The vectors' learning rate, as a multiple of the optimiser's, as in `v1`.
        rare_dropout: How strongly training hides rare features, as in `v1`.

    Examples:
        ```ini
        [components.tok2vec.model.embed]
        @architectures = "spacy_dpstruct.FeatureEmbed.v2"
        width = 128
        ```
    """
    options = {"max_rows": max_rows, "rate_scale": rate_scale, "rare_dropout": rare_dropout}
    return embed_layer("feature_embed", FeatureEmbed, width=width, reads_gaps=True, **options)


class FeatureEmbed(nn.Module):
    """Docs to [tokens, width]: the sum of the vectors of each token's features."""

    def __init__(
        self,
        *,
        static_width: int,
        width: int,
        max_rows: int,
        rate_scale: float,
        rare_dropout: float,
        reads_gaps: bool,
    ) -> None:
        super().__init__()
        self.width, self.rare_dropout, self.reads_gaps = width, rare_dropout, reads_gaps
        self.table = FeatureTable(width, max_rows, rate_scale)
        self.static = nn.Linear(static_width, width, bias=False) if static_width else None
        self.dropout = Dropout()
        self.derived = Derived()

    def forward(self, docs: list[Doc]) -> Tensor:
        names, read = (
            (layout.GAPS, layout.gaps_before) if self.reads_gaps else (layout.BREAKS, layout.breaks_before)
        )
        if not self.training and self.static is None and self.table.squares.is_cpu:
            keys: Any = numpy.concatenate([form_keys(doc) for doc in docs])
            spelt = self._remembered(keys.tolist(), docs[0].vocab.strings)
            if (gaps := self.derived.get("gaps")) is None:
                gaps = self.derived["gaps"] = self.table.take(self.table.look_up(names, grow=False))
            return torch.from_numpy(spelt + gaps.take(read(docs), 0))
        before = self.table.look_up(names, grow=self.training)[read(docs)]
        types, tokens = word_types(docs)
        spelling = self._rows(_cached_spelling(word[: features.LONGEST]) for word in types)[tokens]
        if self.training and self.dropout.p:
            spelling = self.table.hide(spelling, self.rare_dropout * self.dropout.p, self.dropout.p / 2)
        vectors = self.table(numpy.concatenate([spelling, before[:, None]], 1))
        if self.static is not None:
            static = static_vectors(docs[0].vocab, types, self.static.in_features).to(vectors.device)
            vectors = vectors + self.static(self.dropout(static[beside(vectors, tokens)]))
        return vectors

    def _rows(self, spellings: Iterable[tuple[str, ...]]) -> Ints:
        """[words, PER_WORD]"""
        names = itertools.chain.from_iterable(spellings)
        return self.table.look_up(names, grow=self.training).reshape(-1, features.PER_WORD)

    def _remembered(self, keys: list[int], strings: StringStore) -> numpy.ndarray:
        """[tokens, width]: the sum of each word's spelling features, which is worked out once for a type."""
        known = self.derived.get("words")
        if known is None or len(known) > _REMEMBERED:
            known = self.derived["words"] = {}  # not emptied, since another thread may be reading it
        if new := list(set(keys).difference(known)):
            sums = self.table.take(self._rows(features.spelling(strings[key]) for key in new).T).sum(0)
            known.update(zip(new, map(numpy.ndarray.tobytes, sums), strict=True))
        return numpy.frombuffer(b"".join(map(known.__getitem__, keys)), numpy.float32).reshape(len(keys), -1)
