"""Binary trees of labelled spans."""

import operator

from torch import Tensor

from ._checks import Lengths, check_scores, check_tree_words
from ._structure import Structure


class ConstituencyTree(Structure):
    """A CRF over binary trees. One structure is its spans in preorder: start, end, label, `[B, 2T-1, 3]`.

    spans: `[B, T+1, T+1, C]`, indexed by start, end and label.
    lengths: `[B]`; T by default.
    null_label: the label of a span that is no constituent. A left child wider than one word cannot have it,
        which leaves each n-ary tree exactly one derivation, the right-branching one.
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
