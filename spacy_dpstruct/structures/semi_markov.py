"""Labelled segmentations."""

from torch import Tensor

from ._checks import Lengths, beside, check_scores
from ._structure import Structure


class SemiMarkov(Structure):
    """A semi-Markov CRF, which is a distribution over the ways to cut each sentence into labelled segments.

    A batch of structures holds a row of start, end and label for each segment, from left to right. The end
    is exclusive. It is padded with rows of -1, and has the shape `[B, T, 3]`. Time grows as T (W C + C²).

    Args:
        segments: The score of each segment, indexed by sentence, start, width - 1 and label. Segments that
            run past the sentence's end are ignored.
            Shape: `[B, T, W, C]`.
        transitions: The score of the labels of two neighbouring segments, indexed by the previous and the
            next label. The default is zero.
            Shape: `[C, C]`.
        lengths: The number of words in each sentence, as a tensor or a list. The default is T.
            Shape: `[B]`.
        start: The score of each label as a sentence's first. The default is zero.
            Shape: `[C]`.
        end: The score of each label as a sentence's last. The default is zero.
            Shape: `[C]`.

    Examples:
        >>> import torch
        >>> from spacy_dpstruct.structures import SemiMarkov
        >>> segments = torch.zeros(1, 3, 2, 2)
        >>> segments[0, 0, 0, 0] = 1.0  # the first word alone, with label 0
        >>> segments[0, 1, 1, 1] = 1.0  # the next two words, with label 1
        >>> SemiMarkov(segments).argmax().tolist()
        [[[0, 1, 0], [1, 3, 1], [-1, -1, -1]]]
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
