"""Dependency trees whose arcs may cross."""

from types import ModuleType

from torch import Tensor

from . import _head_search
from ._checks import Lengths, check_arcs
from ._structure import Structure


class SpanningTree(Structure):
    """A CRF over all dependency trees, projective or not. One structure is each word's head, `[B, T]`.

    arcs: `[B, T+1, T+1]`, indexed by dependent and head. Words count from 1, and 0 is the root.
    lengths: `[B]`, without the root; T by default.
    single_root: whether exactly one word attaches to the root.
    """

    _name = "spanning"

    def __init__(self, arcs: Tensor, lengths: Lengths = None, *, single_root: bool = True) -> None:
        batch, size = check_arcs(arcs)
        super().__init__((arcs,), lengths, size - 1, (batch, size - 1), single_root=bool(single_root))

    def _search(self) -> ModuleType:
        return _head_search
