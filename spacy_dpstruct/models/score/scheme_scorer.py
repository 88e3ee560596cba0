"""Scores for BILUO tags from a head with a tagging scheme of its own, as an imported checkpoint has."""

import torch
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..batch import SentenceBatch, SequenceScores
from ..structured import PartScorer, scorer_layer
from .tag_scorer import Transitions

# The head's outputs are O, and then these tags for each label.
SCHEME_TAGS = {"iob2": "BI", "iob1": "BI", "biluo": "BILU"}
# The tag of the scheme that stands for each of B, I, L and U.
_READS = {"iob2": "BIIB", "iob1": "IIII", "biluo": "BILU"}
ACTIVATIONS = {"gelu": nn.GELU, "relu": nn.ReLU, "silu": nn.SiLU, "tanh": nn.Tanh}


@registry.architectures("spacy_dpstruct.SchemeScorer.v1")
def build_scheme_scorer(scheme: str, activation: str | None = None, norm_eps: float = 1e-5) -> Model:
    """Score entities by the head of a fine-tuned checkpoint. `spacy dpstruct import` writes this layer.

    A set of entities scores the sum of its tags' logits, and only the sequences that are legal in the
    checkpoint's scheme count. Transitions start at zero, and further training learns them.

    Args:
        scheme: The head's tags: `"iob2"`, where B starts every span; `"iob1"`, where B starts only a span
            that directly follows one with the same label; or `"biluo"`.
        activation: `"gelu"`, `"relu"`, `"silu"` or `"tanh"`. If it is set, a dense layer, this activation and
            a layer norm come before the head, as in ModernBERT.
        norm_eps: The epsilon of that layer norm.

    Examples:
        ```ini
        [components.ner.model.scorer]
        @architectures = "spacy_dpstruct.SchemeScorer.v1"
        scheme = "iob2"
        ```
    """
    if activation is not None and activation not in ACTIVATIONS:
        raise ValueError(f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}.")
    if scheme not in SCHEME_TAGS:
        raise ValueError(f"scheme must be one of {', '.join(SCHEME_TAGS)}, not {scheme!r}.")
    return scorer_layer(SchemeScorer, scheme=scheme, activation=activation, norm_eps=norm_eps)


class SchemeScorer(PartScorer):
    """Words [words, inputs] to emissions [B, T, C] that share the logits of the scheme's tags.

    A set of spans has one legal sequence in the scheme and one in BILUO, and both get the same sum.
    The transitions start at zero.
    """

    def __init__(
        self, *, inputs: int, outputs: int, scheme: str, activation: str | None, norm_eps: float
    ) -> None:
        super().__init__()
        self.scheme, tags, labels = scheme, SCHEME_TAGS[scheme], outputs // 4
        self.hidden = nn.Sequential()
        if activation is not None:
            self.hidden.extend(
                [nn.Linear(inputs, inputs), ACTIVATIONS[activation](), nn.LayerNorm(inputs, norm_eps)]
            )
        self.head = nn.Linear(inputs, 1 + len(tags) * labels)
        self.transitions = Transitions(outputs)
        self.columns = [0] + [
            1 + len(tags) * n + tags.index(t) for n in range(labels) for t in _READS[scheme]
        ]

    def forward(self, words: Tensor, batch: SentenceBatch) -> SequenceScores:
        logits = batch.pad(self.head(self.hidden(words)))
        scores = self.transitions(logits[..., self.columns])
        if self.scheme != "iob1":
            return scores
        # A span's first word reads B in the place of I only after the end of a span with the same label.
        extra = logits[:, 1:, 1::2] - logits[:, 1:, 2::2]  # [B, T - 1, labels]
        steps = logits.new_zeros(*extra.shape[:2], *scores.transitions.shape)
        begin = 1 + 4 * torch.arange(extra.shape[2], device=logits.device)
        for closing in (begin + 2, begin + 3):
            for opening in (begin, begin + 3):
                steps[:, :, closing, opening] = extra
        return scores._replace(transitions=scores.transitions + steps)
