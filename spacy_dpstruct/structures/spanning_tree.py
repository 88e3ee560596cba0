"""Dependency trees whose arcs may cross."""

from types import ModuleType

from torch import Tensor

from . import _head_search
from ._checks import Lengths, check_arcs
from ._structure import Structure


class SpanningTree(Structure):
    """A distribution over all dependency trees of each sentence, including those whose arcs cross.

    A batch of structures holds each word's head, where 0 is the root. It is padded with -1, and has the
    shape `[B, T]`. The best tree takes T² time. Sums take T³ time, and about 40 T² bytes for each thread.
    `kbest` takes up to T³ for each of the k trees, and `sample` T⁴ for each draw. Marginals have an absolute
    error near 1e-15, so smaller ones may be noise.

    Args:
        arcs: The score of each arc, indexed by sentence, dependent and head. Words count from 1, and 0 is the
            root. The root's row and the diagonal are ignored. T is at most 2,048.
            Shape: `[B, T+1, T+1]`.
        lengths: The number of words in each sentence without the root, as a tensor or a list. The default
            is T.
            Shape: `[B]`.
        single_root: Whether exactly one word attaches to the root.

    Examples:
        >>> import torch
        >>> from spacy_dpstruct.structures import SpanningTree
        >>> arcs = torch.zeros(1, 4, 4)
        >>> arcs[0, 1, 3] = arcs[0, 2, 0] = arcs[0, 3, 2] = 1.0  # the first arc crosses the second
        >>> SpanningTree(arcs).argmax()
        tensor([[3, 0, 2]])
    """

    _name = "spanning"

    def __init__(self, arcs: Tensor, lengths: Lengths = None, *, single_root: bool = True) -> None:
        batch, size = check_arcs(arcs)
        super().__init__((arcs,), lengths, size - 1, (batch, size - 1), single_root=bool(single_root))

    def _search(self) -> ModuleType:
        return _head_search
