"""The trees, roles and entities in PropBank's column files, and the join of its skeletons with UD's words."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path, PurePosixPath

from ..trees.flat import TRACE_TAG, Bracket, TreeBuilder
from .conllu import read_conllu
from .role_columns import read_entities, read_frames
from .sentence import Sentence, SpanLayer, document_name
from .source import CorpusError, Source

_NO_WORD = "[WORD]"
_TREE_CELL = re.compile(r"((?:\([^()*]*)*)\*(\)*)")


def read_propbank(source: Source) -> Iterator[Sentence]:
    previous = None
    for line, document, sentence in _read_trees(source):
        if set(sentence.words) == {_NO_WORD}:
            raise CorpusError(
                source.path, line, "this is a skeleton without words; give UD's file with --words"
            )
        sentence.starts_document, previous = document != previous, document
        yield sentence


def join_skeletons(sources: Sequence[Source], treebank: Source) -> list[Sentence]:
    """The skeletons' trees over the treebank's words: documents matched by name, sentences by position."""
    documents: dict[str, list[Sentence]] = defaultdict(list)
    name = ""
    for sentence in read_conllu(treebank):
        if sentence.starts_document and sentence.conllu is not None:
            name = document_name(sentence.conllu["comments"]) or ""
        documents[name].append(sentence)
    skeletons: dict[str, list[Sentence]] = defaultdict(list)
    for source in sources:
        for _, document, sentence in _read_trees(source):
            if (name := _treebank_name(document)) in documents:
                skeletons[name].append(sentence)
    if not skeletons:
        raise CorpusError(
            treebank.path, None, "no `# newdoc id = GENRE-NAME` here matches a skeleton's GENRE/00/NAME.xml"
        )
    joined = []
    for name, sentences in documents.items():
        if len(skeletons[name]) != len(sentences):
            continue
        is_first = True
        for tree, sentence in zip(skeletons[name], sentences, strict=True):
            if len(tree.words) == len(sentence.words):
                tree.words, tree.spaces = sentence.words, sentence.spaces
                tree.starts_document, is_first = is_first, False
                joined.append(tree)
    total = sum(map(len, documents.values()))
    if len(joined) < total:
        warnings.warn(
            f"{treebank.path}: left out {total - len(joined)} of {total} sentences, which have no skeleton "
            "or whose skeleton has another number of sentences or words",
            stacklevel=2,
        )
    return joined


def _treebank_name(document: str) -> str:
    parts = PurePosixPath(document).parts
    return f"{parts[-3]}-{parts[-1].removesuffix('.xml')}" if len(parts) >= 3 else document


def _read_trees(source: Source) -> Iterator[tuple[int, str, Sentence]]:
    """Each sentence, after its first line and the name of its document."""
    path = source.path
    for block in source.blocks():
        lines = [line for line in block if not line[1].lstrip().startswith("#")]
        if lines:
            rows = [(number, re.findall(r"[^ \t]+", text)) for number, text in lines]
            sentence = _read_tree(path, rows)
            if sentence.words:
                _read_spans(source, rows, sentence)
                yield lines[0][0], lines[0][1].split()[0], sentence


def _read_spans(source: Source, rows: Sequence[tuple[int, list[str]]], sentence: Sentence) -> None:
    # The tree has dropped its -NONE- words, so the spans must too.
    before = list(accumulate((cells[4] != TRACE_TAG for _, cells in rows), initial=0))

    def moved(spans: Sequence[Bracket]) -> list[Bracket]:
        return [(before[a], before[b], label) for a, b, label in spans if before[a] < before[b]]

    if (frames := read_frames(source.path, rows)) is not None:
        sentence.frames = [moved(frame) for frame in frames if moved(frame[:1])]
    if (entities := read_entities(source.path, rows)) is not None:
        sentence.ents = SpanLayer(moved(entities))
        source.note_unread("senses, speakers and coreference")


def _read_tree(path: Path, lines: Sequence[tuple[int, list[str]]]) -> Sentence:
    builder = TreeBuilder()
    number = lines[0][0]
    try:
        for index, (number, cells) in enumerate(lines):  # noqa: B007  the handler reports the line
            if len(cells) < 6:
                raise ValueError(
                    f"expected the columns document, part, number, word, tag, tree; found {len(cells)}"
                )
            if cells[2] != str(index):
                raise ValueError(f"expected the word number {index} in the third column, found {cells[2]!r}")
            if not (match := _TREE_CELL.fullmatch(cells[5])):
                raise ValueError(
                    f"the sixth column must be a piece of a tree such as (NP* or *)), not {cells[5]!r}"
                )
            for label in match[1].split("(")[1:]:
                builder.open(label)
            if not builder.depth:
                raise ValueError(f"the word {cells[3]!r} is outside the tree")
            builder.add_word(cells[4], cells[3])
            for _ in match[2]:
                builder.close()
        return Sentence.from_tree(builder.finish())
    except ValueError as error:
        raise CorpusError(path, number, str(error)) from None
