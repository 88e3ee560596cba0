"""Binary trees of labelled spans."""

import operator

from torch import Tensor

from ._checks import Lengths, check_scores, check_tree_words
from ._structure import Structure


class ConstituencyTree(Structure):
    """A distribution over the binary trees of labelled spans of each sentence, by the CKY algorithm.

    A batch of structures holds a row of start, end and label for each span, in preorder. The end is
    exclusive, and single words are spans too. It is padded with rows of -1, and has the shape
    `[B, 2T-1, 3]`. Time grows as T³. In float32, each thread's chart takes about 32 T² bytes.

    Args:
        spans: The score of each labelled span, indexed by sentence, start, end and label. Cells whose end is
            not after their start are ignored. T is at most 2,048.
            Shape: `[B, T+1, T+1, C]`.
        lengths: The number of words in each sentence, as a tensor or a list. The default is T.
            Shape: `[B]`.
        null_label: The label of a span that is no constituent, if there is such a label. A left child wider
            than one word cannot have it, so each n-ary tree has exactly one derivation, the right-branching
            one. The root and single words may be null. Null rows are returned like any other.

    Examples:
        >>> import torch
        >>> from spacy_dpstruct.structures import ConstituencyTree
        >>> spans = torch.zeros(1, 4, 4, 1)  # "Owls hunt mice", with one label
        >>> spans[0, 1, 3] = 1.0  # "hunt mice"
        >>> ConstituencyTree(spans).argmax()[0].tolist()
        [[0, 3, 0], [0, 1, 0], [1, 3, 0], [1, 2, 0], [2, 3, 0]]
    """

    _name = "cky"

    def __init__(self, spans: Tensor, lengths: Lengths = None, *, null_label: int | None = None) -> None:
        check_scores("spans", spans, "[B, T+1, T+1, C]", 4)
        batch, size, ends, labels = spans.shape
        if size != ends:
            raise ValueError(f"spans must have shape [B, T+1, T+1, C], not {list(spans.shape)}")
        check_tree_words(spans)
        if null_label is not None and not 0 <= null_label < labels:
            raise ValueError(f"null_label must lie between 0 and {labels - 1}, not {null_label}")
        null = -1 if null_label is None else operator.index(null_label)
        super().__init__((spans,), lengths, size - 1, (batch, max(2 * size - 3, 0), 3), null_label=null)
