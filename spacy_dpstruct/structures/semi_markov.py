"""Labelled segmentations."""

from torch import Tensor

from ._checks import Lengths, beside, check_scores
from ._structure import Structure


class SemiMarkov(Structure):
    """A semi-Markov CRF. One structure is its segments from left to right: start, end, label, `[B, T, 3]`.

    segments: `[B, T, W, C]`, indexed by start, width - 1 and label.
    transitions: `[C, C]`, between the labels of neighbouring segments, `[previous, next]`.
    lengths: `[B]`; T by default.
    start, end: `[C]`, the scores of the first and the last label.
    """

    _name = "semimarkov"

    def __init__(
        self,
        segments: Tensor,
        transitions: Tensor | None = None,
        lengths: Lengths = None,
        *,
        start: Tensor | None = None,
        end: Tensor | None = None,
    ) -> None:
        check_scores("segments", segments, "[B, T, W, C]", 4)
        batch, words, _, labels = segments.shape
        scores = (
            segments,
            beside(segments, "transitions", transitions, (labels, labels)),
            beside(segments, "start", start, (labels,)),
            beside(segments, "end", end, (labels,)),
        )
        super().__init__(scores, lengths, words, (batch, words, 3))
