"""Arc and bracket scorers other than the biaffine ones."""

from typing import Any

import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import PairScores, SentenceBatch
from ..linear import output_layer
from ..structured import PartScorer, scorer_layer
from .arc_terms import Term
from .pairs import PairLabels, Siblings, with_edge


@registry.architectures("spacy_dpstruct.ComposedArcScorer.v1")
def build_composed_arc_scorer(
    terms: dict[str, Any],
    siblings: int = 0,
    label_hidden: int = 96,
    label_terms: dict[str, Any] | None = None,
) -> Model:
    """Score each dependency arc as a sum of terms, such as `ArcMLP.v1` and `SparseArcs.v1`.

    A chosen arc is labelled from its length and the vectors of its two ends, which is enough on a BiLSTM or a
    transformer. Where the vectors know nothing of their context, put a term under `label_terms` too.

    Args:
        terms: The terms, as `@misc` sections with any names. There must be at least one.
        siblings: The rank of a trilinear score for adjacent siblings. 0 leaves that score out.
        label_hidden: The hidden size of the MLP that labels the chosen arcs.
        label_terms: More terms, with weights of their own. Each adds a score for every label of the chosen
            arcs.

    Examples:
        ```ini
        [components.parser.model.scorer]
        @architectures = "spacy_dpstruct.ComposedArcScorer.v1"

        [components.parser.model.scorer.terms]
        neural = {"@misc": "spacy_dpstruct.ArcMLP.v1"}
        sparse = {"@misc": "spacy_dpstruct.SparseArcs.v1"}
        ```
    """
    if not terms:
        raise ValueError("ComposedArcScorer needs at least one term.")
    return scorer_layer(
        ComposedArcScorer,
        terms=terms,
        siblings=siblings,
        label_hidden=label_hidden,
        label_terms=label_terms or {},
    )


@registry.architectures("spacy_dpstruct.SpanDifferenceScorer.v1")
def build_span_difference_scorer(hidden: int = 96, label_hidden: int = 96) -> Model:
    """Score brackets by MLPs over the differences of a BiLSTM's states at a span's two ends.

    Args:
        hidden: The hidden size of the MLP that scores a bracket.
        label_hidden: The hidden size of the MLP that labels the chosen brackets.

    Examples:
        ```ini
        [components.cky_parser.model.scorer]
        @architectures = "spacy_dpstruct.SpanDifferenceScorer.v1"
        hidden = 96
        ```
    """
    return scorer_layer(SpanDifferenceScorer, hidden=hidden, label_hidden=label_hidden)


class ComposedArcScorer(PairLabels, PartScorer):
    """Words [words, inputs] to arc scores [B, T + 1, T + 1], as the sum of its terms."""

    def __init__(
        self,
        *,
        inputs: int,
        outputs: int,
        terms: dict[str, Term],
        siblings: int,
        label_hidden: int,
        label_terms: dict[str, Term],
    ) -> None:
        super().__init__()
        self.root = nn.Parameter(torch.randn(inputs))
        self.terms = nn.ModuleDict({name: make(inputs=inputs) for name, make in terms.items()})
        self.siblings = Siblings(inputs, siblings) if siblings else None
        self.for_labels = nn.Linear(inputs, 2 * label_hidden)
        self.add_label_layers(outputs, label_hidden)
        self.label_terms: Any = nn.ModuleDict(
            {name: make(inputs=inputs, labels=outputs) for name, make in label_terms.items()}
        )

    def cells(self, length: int) -> int:
        return (length + 1) ** 2 * max(16, (length + 1) // 4 if self.siblings else 0)

    def forward(self, words: Tensor, batch: SentenceBatch) -> PairScores:
        nodes = with_edge(words, self.root, batch, leading=True)
        padded = batch.pad(nodes, 1)
        potentials: Any = sum(term(padded, batch) for term in self.terms.values())
        siblings = self.siblings(words, batch) if self.siblings else None
        of_ends = self.labeller(self.for_labels(nodes), batch)
        others = [term.labeller(padded, batch) for term in self.label_terms.values()]
        return PairScores(
            potentials, lambda *cells: sum((each(*cells) for each in others), of_ends(*cells)), siblings
        )


class SpanDifferenceScorer(PartScorer):
    """MLPs over the differences of a BiLSTM's states at a span's two ends (Stern, Andreas and Klein 2017)."""

    def __init__(self, *, inputs: int, outputs: int, hidden: int, label_hidden: int) -> None:
        super().__init__()
        self.sizes = [hidden, label_hidden]
        self.edges = nn.Parameter(torch.randn(2, inputs) / 2)
        self.project = nn.Linear(inputs, hidden + label_hidden, bias=False)
        self.bias = nn.Parameter(torch.zeros(hidden + label_hidden))
        self.bracket = output_layer(hidden, 1)
        self.label = output_layer(label_hidden, outputs)

    def cells(self, length: int) -> int:
        return 16 * (length + 1) ** 2

    def forward(self, words: Tensor, batch: SentenceBatch) -> PairScores:
        half = words.shape[1] // 2
        # A gap has the forward state of the word before it, and the backward state of the word after it.
        onwards = with_edge(words[:, :half], self.edges[0, :half], batch, leading=True)
        backwards = with_edge(words[:, half:], self.edges[1, half:], batch, leading=False)
        gaps = batch.pad(self.project(torch.cat([onwards, -backwards], 1)), 1)
        (ends, label_ends), (starts, label_starts) = (
            each.split(self.sizes, -1) for each in (gaps + self.bias, gaps)
        )

        def labels(*cells: Any) -> Tensor:
            sentence, i, j = map(batch.tensor, cells)
            return self.label((label_ends[sentence, j] - label_starts[sentence, i]).relu())

        return PairScores(self.bracket((ends[:, None] - starts[:, :, None]).relu_())[..., 0], labels)
