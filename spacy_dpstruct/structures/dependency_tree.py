"""Projective dependency trees."""

from torch import Tensor

from ._checks import Lengths, beside, check_arcs
from ._structure import Structure


class DependencyTree(Structure):
    """A distribution over the projective dependency trees of each sentence, by Eisner's algorithm.

    In a projective tree no two arcs cross. A batch of structures holds each word's head, where 0 is the
    root. It is padded with -1, and has the shape `[B, T]`. Time grows as T³. In float32, each thread's chart
    takes about 72 T² bytes, or 84 T² with siblings.

    Args:
        arcs: The score of each arc, indexed by sentence, dependent and head. Words count from 1, and 0 is the
            root. The root's row and the diagonal are ignored. T is at most 2,048.
            Shape: `[B, T+1, T+1]`.
        lengths: The number of words in each sentence without the root, as a tensor or a list. The default
            is T.
            Shape: `[B]`.
        siblings: Second-order scores, indexed by sentence, dependent, head and inner sibling. A word's inner
            sibling is its head's next child on the way from the word to the head, so the first child on each
            side has none. The root's children are siblings too.
            Shape: `[B, T+1, T+1, T+1]`.
        single_root: Whether exactly one word attaches to the root.

    Examples:
        >>> import torch
        >>> from spacy_dpstruct.structures import DependencyTree
        >>> arcs = torch.zeros(1, 4, 4)  # the root, and "Owls hunt mice"
        >>> arcs[0, 1, 2] = arcs[0, 2, 0] = arcs[0, 3, 2] = 1.0
        >>> DependencyTree(arcs).argmax()
        tensor([[2, 0, 2]])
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
