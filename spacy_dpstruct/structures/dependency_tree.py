"""Projective dependency trees."""

from torch import Tensor

from ._checks import Lengths, check_scores
from ._structure import Structure


class DependencyTree(Structure):
    """A CRF over projective trees. One structure is each word's head, `[B, T]`; 0 is the root.

    arcs: `[B, T+1, T+1]`, indexed by dependent and head. Words count from 1.
    lengths: `[B]`, without the root; T by default.
    single_root: whether exactly one word attaches to the root.
    """

    _name = "eisner"

    def __init__(self, arcs: Tensor, lengths: Lengths = None, *, single_root: bool = True) -> None:
        check_scores("arcs", arcs, "[B, T+1, T+1]", 3)
        batch, size, heads = arcs.shape
        if size != heads:
            raise ValueError(f"arcs must have shape [B, T+1, T+1], not {list(arcs.shape)}")
        super().__init__((arcs,), lengths, size - 1, (batch, size - 1), single_root=bool(single_root))
