"""A hidden Markov model, estimated by counting. Its scores are log-probabilities."""

from collections import Counter
from collections.abc import Iterable

import numpy
import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor

from ..batch import SentenceBatch, SequenceScores
from ..features.columns import SPELLINGS
from ..features.feature_table import FeatureTable
from ..structured import PartScorer, scorer_layer

_UNKNOWN = "unknown"


@registry.architectures("spacy_dpstruct.HMMScorer.v1")
def build_hmm_scorer(smoothing: float = 0.01) -> Model:
    """Score tags by a hidden Markov model, whose probabilities are counted when training starts.

    The model has start, transition, stop and emission probabilities. An unseen word is emitted as its shape
    and suffix, which are counted on the words that occur once. Use it with `NoEncoder.v1`.

    Args:
        smoothing: A number above 0 that is added to every count.

    Examples:
        ```ini
        [components.tagger.model.scorer]
        @architectures = "spacy_dpstruct.HMMScorer.v1"
        smoothing = 0.01
        ```
    """
    if not smoothing > 0:
        raise ValueError(f"smoothing must be above 0, not {smoothing}.")
    return scorer_layer(HMMScorer, smoothing=smoothing)


def _symbols(word: str) -> list[str]:
    """What a word is emitted as: the first of these that training has counted."""
    shape = SPELLINGS["short_shape"](word)
    return [f"word={word}", f"suffix={shape} {word[-2:].lower()}", f"shape={shape}", _UNKNOWN]


class HMMScorer(PartScorer):
    """A word that occurs once is counted as its classes too, so those words stand for the unseen ones."""

    log_steps: Tensor  # row 0 is the start, and column 0 the stop

    def __init__(self, *, inputs: int, outputs: int, smoothing: float) -> None:
        super().__init__()
        self.smoothing = smoothing
        self.table = FeatureTable(outputs, 2**31, rate_scale=0.0)
        self.register_buffer("log_steps", torch.zeros(outputs + 1, outputs + 1))

    def estimate(self, sentences: Iterable[tuple[list[str], list[int]]]) -> None:
        """From each sentence's words and tags. A tag of -1 is unknown, and is not counted."""
        steps = numpy.full(self.log_steps.shape, self.smoothing)
        pairs: Counter[tuple[str, int]] = Counter()
        for words, tags in sentences:
            pairs.update(pair for pair in zip(words, tags, strict=True) if pair[1] >= 0)
            states = numpy.array([0, *(tag + 1 if tag >= 0 else -1 for tag in tags), 0])
            known = (states[:-1] >= 0) & (states[1:] >= 0)
            numpy.add.at(steps, (states[:-1][known], states[1:][known]), 1)
        totals: Counter[str] = Counter()
        for (word, _), count in pairs.items():
            totals[word] += count
        emitted = [(_UNKNOWN, 0, 0)] + [
            (symbol, tag, count)
            for (word, tag), count in pairs.items()
            for symbol in _symbols(word)[: None if totals[word] == 1 else 1]
        ]
        symbols, emitters, counts = zip(*emitted, strict=True)
        rows = self.table.look_up(symbols, grow=True)
        emissions = numpy.full((len(self.table.rows), len(steps) - 1), self.smoothing)
        numpy.add.at(emissions, (rows, numpy.array(emitters)), counts)
        steps[0, 0] = 1e-30  # no sentence is empty
        self.log_steps.copy_(torch.from_numpy(numpy.log(steps / steps.sum(1, keepdims=True))))
        self.table.vectors[1 : len(emissions)].copy_(
            torch.from_numpy(numpy.log(emissions[1:] / emissions[1:].sum(0)))
        )

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        known = self.table.rows
        rows = [
            known.get(f"word={word}") or next((known[s] for s in _symbols(word) if s in known), 0)
            for word in batch.column("word")
        ]
        steps = self.log_steps
        return SequenceScores(
            batch.pad(self.table(numpy.array(rows)[:, None])), steps[1:, 1:], steps[0, 1:], steps[1:, 0]
        )
