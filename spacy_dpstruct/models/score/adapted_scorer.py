"""A small scorer of new entity types, on top of a trained scorer of BILUO tags."""

import itertools
from collections.abc import Callable
from typing import Self

import numpy
import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import SentenceBatch, SequenceScores
from ..dropout import Dropout
from ..features import spelling
from ..features.feature_table import FeatureTable
from ..linear import output_layer
from ..shim import shim_of
from ..structured import PartScorer, scorer_layer
from .tag_scorer import Transitions

_WIDTH, _MAX_ROWS, _RATE_SCALE = 32, 100_000, 20.0  # of the table of spelling features


@registry.architectures("spacy_dpstruct.AdaptedScorer.v1")
def build_adapted_scorer(base: Model, base_labels: int, revised: list[int]) -> Model:
    """Add scores for new entity types to a trained scorer. `spacy dpstruct adapt` writes this layer.

    Args:
        base: The scorer of entities that the `crf_tagger` had before.
        base_labels: The number of labels that the base scores. All later labels are new.
        revised: The numbers of the base's labels whose scores this layer corrects.

    Examples:
        ```ini
        [components.ner.model.scorer]
        @architectures = "spacy_dpstruct.AdaptedScorer.v1"
        base = {"@architectures": "spacy_dpstruct.TagScorer.v1"}
        base_labels = 18
        revised = []
        ```
    """
    return scorer_layer(AdaptedScorer, base=shim_of(base).factory, base_labels=base_labels, revised=revised)


class AdaptedScorer(PartScorer):
    """Words [words, inputs] to the base's scores, with more for the new labels and the revised ones.

    Nothing is added to an analysis without those labels. So while the base is frozen, such analyses keep
    their odds against each other, and the base's other labels cannot be forgotten.
    """

    frozen = False  # whether training leaves the base as it is

    def __init__(
        self,
        *,
        inputs: int,
        outputs: int,
        base: Callable[..., nn.Module],
        base_labels: int,
        revised: list[int],
    ) -> None:
        super().__init__()
        old = min(outputs, 1 + 4 * base_labels)
        labels = [*(label for label in revised if label < old // 4), *range(old // 4, outputs // 4)]
        self.tags = numpy.array([1 + 4 * label + role for label in labels for role in range(4)], dtype=int)
        self.in_base = numpy.where(numpy.arange(outputs) < old, numpy.arange(outputs), 0)  # a new tag is O
        self.base, self.base_labels = base(inputs=inputs, outputs=old), base_labels
        self.table = FeatureTable(_WIDTH, _MAX_ROWS, _RATE_SCALE)
        self.dropout = Dropout()
        # A few examples go further when a label's four tags share weights, as do all tags of one role.
        width = inputs + _WIDTH + old
        self.by_tag, self.by_label = output_layer(width, len(self.tags)), output_layer(width, len(labels))
        self.by_role = output_layer(width, 4)
        self.by_label.bias.data[len(revised) :] -= 4  # new labels start out rare
        self.transitions = Transitions(outputs)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.base.train(mode and not self.frozen)
        return self

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.frozen):
            base = self.base(words, batch)
        if self.frozen:  # transitions are the base's own parameters, and not results
            base = base._make(each if each is None else each.detach() for each in base)
        old = base.potentials[tuple(map(batch.tensor, batch.positions()))]
        features = self.dropout(torch.cat([words, self._spelt(batch), 3 * old.softmax(1)], 1))
        added = self.by_label(features)[:, :, None] + self.by_role(features)[:, None]
        # A new tag starts from the total of the old ones, to compete alike with O and with an old entity.
        total = old.logsumexp(1, keepdim=True).expand(-1, len(self.in_base) - old.shape[1])
        emissions = torch.cat([old, total], 1).index_add(
            1, batch.tensor(self.tags), self.by_tag(features) + added.flatten(1)
        )
        return SequenceScores(batch.pad(emissions), *self._steps(base, batch))

    def _spelt(self, batch: SentenceBatch) -> Tensor:
        """Return [words, width]: vectors of the words' spelling, which the encoder may never have seen."""
        features = itertools.chain.from_iterable(map(spelling.spelling, batch.column("word").tolist()))
        rows = self.table.look_up(features, grow=self.training).reshape(-1, spelling.PER_WORD)
        if self.training and self.dropout.p:
            rows = self.table.hide(rows, 5 * self.dropout.p, self.dropout.p / 4)
        return self.table(rows)

    def _steps(self, base: SequenceScores, batch: SentenceBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the transition, start and end scores: the base's, and learnt ones that touch our tags."""
        ours, own = batch.tensor(numpy.isin(numpy.arange(len(self.in_base)), self.tags)), self.transitions
        pairs, start, end = own.pairs * (ours[:, None] | ours), own.start * ours, own.end * ours
        if base.transitions is None:
            return pairs, start, end
        tags, steps = batch.tensor(self.in_base), base.transitions
        if steps.ndim == 3:  # of the second order, where 0 on the first axis is the sentence's start
            steps = torch.cat([steps[:1], steps[1 + tags]])
        steps = steps.index_select(-1, tags).index_select(-2, tags)
        return pairs + steps, start + base.start[tags], end + base.end[tags]
