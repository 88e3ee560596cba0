"""Corpus files to Docs and back."""

from .json_writer import to_record
from .reading import read_corpus
from .source import CorpusError
from .texts import stream_docs
from .writing import format_corpus

__all__ = ["CorpusError", "format_corpus", "read_corpus", "stream_docs", "to_record"]
