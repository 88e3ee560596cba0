"""Embeddings of whole segments, from a lexicon."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy
import torch
from spacy.training.initialize import read_vectors
from spacy.util import registry
from torch import Tensor, nn

from ..batch import SentenceBatch
from ..features.feature_table import FeatureTable
from ..features.phrases import Phrases, joined
from ..shim import Prepared
from ..storage import from_json_tensor, to_json_tensor
from .segment_parts import Representation


@registry.misc("spacy_dpstruct.SegmentEmbed.v1")
def make_segment_embed(
    width: int = 32, vectors: str | None = None, rare_dropout: float = 3.0
) -> Representation:
    """Represent a segment by one vector for its whole text, if that text is in a lexicon.

    By default the lexicon is the training set's segments, and their vectors are learnt.

    Args:
        width: The size of a segment's vector.
        vectors: A word2vec text file of that width, with `_` between a phrase's words. Its phrases are then
            the lexicon, and their vectors stay fixed.
        rare_dropout: Training hides a segment that occurs this many times half the time, so that the model
            cannot just memorise the training set's segments.

    Examples:
        ```ini
        [components.ner.model.scorer.representations.whole]
        @misc = "spacy_dpstruct.SegmentEmbed.v1"
        width = 32
        ```
    """
    return functools.partial(SegmentEmbed, width=width, path=vectors, rare_dropout=rare_dropout)


class SegmentEmbed(Prepared):
    """A `Representation` [words, W, hidden] that is zero for a segment outside the lexicon."""

    def __init__(
        self, *, hidden: int, max_width: int, width: int, path: str | None, rare_dropout: float
    ) -> None:
        super().__init__()
        self.path, self.rare_dropout = path, rare_dropout
        self.table = FeatureTable(width, 2**31, rate_scale=0.0 if path else 20.0)
        self.project = nn.Linear(width, hidden)  # its bias says that a segment is in the lexicon
        self.counts: dict[str, int] = {}
        self.phrases = Phrases()
        self.register_load_state_dict_post_hook(SegmentEmbed._index)

    def prepare(self, segments: Callable[[], Iterable[str]]) -> None:
        if self.path is None:
            self.counts = dict(Counter(map(joined, segments())))
            self.table.look_up(self.counts, grow=True)
        else:
            vectors, keys, _ = read_vectors(Path(self.path).expanduser(), 0)
            if vectors.shape[1] != self.project.in_features:
                raise ValueError(f"The vectors in {self.path} need width = {vectors.shape[1]} in the config.")
            rows = self.table.look_up((joined(key.replace("_", "")) for key in keys), grow=True)
            scaled = nn.functional.normalize(torch.from_numpy(vectors)) * vectors.shape[1] ** 0.5 / 2
            self.table.vectors[rows] = scaled.to(self.table.vectors)
            self.table.vectors[0] = 0.0
        self._index()

    def _index(self, *_: Any) -> None:
        self.phrases = Phrases(self.table.rows)

    def forward(self, words: Tensor, width: int, batch: SentenceBatch) -> Tensor:
        found = list(self.phrases.find(batch.column("word").tolist(), width))
        if self.training and self.counts:
            # Else every gold segment would be in the lexicon, and the model would only memorise them.
            chances = torch.rand(len(found)).tolist()
            rare, counts = self.rare_dropout, self.counts
            found = [f for f, x in zip(found, chances, strict=True) if x * (rare + counts[f[2]]) >= rare]
        cells = words.new_zeros(len(words) * width, words.shape[1])
        if found:
            places = batch.tensor(numpy.array([start * width + end - start - 1 for start, end, _ in found]))
            rows = self.table.look_up((text for *_, text in found), grow=False)
            cells = cells.index_copy(0, places, self.project(self.table(rows[:, None])))
        return cells.unflatten(0, (-1, width))

    def get_extra_state(self) -> Any:
        return to_json_tensor(self.counts)

    def set_extra_state(self, state: Any) -> None:
        self.counts = from_json_tensor(state)
