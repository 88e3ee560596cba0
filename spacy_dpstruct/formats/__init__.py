"""Corpus files to Docs and back."""

from .reading import read_corpus
from .source import CorpusError
from .writing import format_corpus

__all__ = ["CorpusError", "format_corpus", "read_corpus"]
