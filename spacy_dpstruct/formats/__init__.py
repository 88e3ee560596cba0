"""Corpus files to Docs and back."""

from .corpus import format_corpus, read_corpus
from .json_writer import to_record
from .source import CorpusError
from .texts import stream_docs

__all__ = ["CorpusError", "format_corpus", "read_corpus", "stream_docs", "to_record"]
