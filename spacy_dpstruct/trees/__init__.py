"""Constituency trees on a Doc: benepar's getters, heads, search, NLTK trees and drawings."""

from .drawing import draw
from .getters import register_getters
from .nltk_trees import from_nltk, to_nltk
from .patterns import search
from .storage import NonConstituentException, set_tree

__all__ = [
    "NonConstituentException",
    "draw",
    "from_nltk",
    "register_getters",
    "search",
    "set_tree",
    "to_nltk",
]
