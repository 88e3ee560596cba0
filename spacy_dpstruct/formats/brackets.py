"""Files of bracketed trees."""

import re
from collections.abc import Iterator, Sequence

from ..trees.notation import NotationError, TreeReader, format_tree
from .sentence import Sentence, document_name
from .source import CorpusError, Source

# Between trees: comments, the Penn Treebank's file headers, NeGra's remarks, the Chinese Treebank's markup.
_COMMENT = re.compile(r"\s*(?:#|\*x\*|%%|<[^()]*$)")


def read_brackets(source: Source) -> Iterator[Sentence]:
    reader = TreeReader()
    starts_document = False
    try:
        for number, text in source.lines():
            if not reader.is_inside_tree and _COMMENT.match(text):
                starts_document |= document_name([text.lstrip()]) is not None
                continue
            for tree in reader.feed(text, number):
                if tree.words:  # a tree can be all traces
                    sentence = Sentence.from_tree(tree)
                    sentence.starts_document, starts_document = starts_document, False
                    yield sentence
        reader.finish()
    except NotationError as error:
        raise CorpusError(source.path, error.line, str(error)) from None


def write_brackets(sentences: Sequence[Sentence]) -> Iterator[str]:
    for sentence in sentences:
        yield format_tree(sentence.to_tree(), "TOP")
