"""Exact distributions over tag sequences, segmentations and trees, on torch tensors."""

from . import _operators  # noqa: F401  (an exported program needs them registered)
from .constituency_tree import ConstituencyTree
from .dependency_tree import DependencyTree
from .linear_chain import LinearChain
from .semi_markov import SemiMarkov
from .spanning_tree import SpanningTree

__all__ = ["ConstituencyTree", "DependencyTree", "LinearChain", "SemiMarkov", "SpanningTree"]
