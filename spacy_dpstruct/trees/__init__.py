"""Constituency trees on a Doc: benepar's getters, NLTK trees and drawings."""

from .getters import register_getters
from .storage import NonConstituentException, set_tree

__all__ = ["NonConstituentException", "register_getters", "set_tree"]
