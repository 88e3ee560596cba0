"""Projective dependency trees."""

from torch import Tensor

from ._checks import Lengths, beside, check_arcs
from ._structure import Structure


class DependencyTree(Structure):
    """A CRF over projective trees. One structure is each word's head, `[B, T]`; 0 is the root.

    arcs: `[B, T+1, T+1]`, indexed by dependent and head. Words count from 1.
    lengths: `[B]`, without the root; T by default.
    siblings: `[B, T+1, T+1, T+1]`, indexed by dependent, head and inner sibling, which is the head's next
        child on the way from the dependent to the head. The first child on each side has none.
    single_root: whether exactly one word attaches to the root.
    """

    _name = "eisner"

    def __init__(
        self,
        arcs: Tensor,
        lengths: Lengths = None,
        *,
        siblings: Tensor | None = None,
        single_root: bool = True,
    ) -> None:
        batch, size = check_arcs(arcs)
        scores = [arcs]
        if siblings is not None:
            self._name = "siblings"
            scores.append(beside(arcs, "siblings", siblings, (batch, size, size, size)))
        super().__init__(tuple(scores), lengths, size - 1, (batch, size - 1), single_root=bool(single_root))
