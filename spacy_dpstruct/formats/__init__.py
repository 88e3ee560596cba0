"""Corpus files to Docs and back."""

from .reading import read_corpus
from .source import CorpusError

__all__ = ["CorpusError", "read_corpus"]
