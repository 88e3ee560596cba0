"""Binary trees of a grammar, with rules anchored to the words."""

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from ._checks import Lengths, beside, check_scores, check_tree_words
from ._structure import Structure


class RuleTree(Structure):
    """One structure is rows of start, end and symbol in preorder, `[B, 2T-1, 3]`. Its kernels run on the CPU.

    spans: `[B, T+1, T+1, S]`, by start, end and symbol. Any symbol may be the root or cover one word.
    anchors: `[B, T+1, 3, R]`: the score of each rule for starting, splitting and ending at each gap.
    rules: `[R, 3]`: distinct rows of parent, left and right symbol, sorted by parent.
    """

    _name = "rules"

    def __init__(self, spans: Tensor, lengths: Lengths = None, *, anchors: Tensor, rules: ArrayLike) -> None:
        check_scores("spans", spans, "[B, T+1, T+1, S]", 4)
        check_tree_words(spans)
        batch, size, ends, symbols = spans.shape
        table = np.array(rules, dtype=np.int64).reshape(-1, 3)
        if size != ends or ((table < 0) | (table >= int(symbols))).any() or (np.diff(table[:, 0]) < 0).any():
            raise ValueError("spans must be square, and rules must hold its symbols, sorted by parent")
        scores = spans, beside(spans, "anchors", anchors, (batch, size, 3, len(table)))
        super().__init__(scores, lengths, size - 1, (batch, max(2 * size - 3, 0), 3), rules=table)
