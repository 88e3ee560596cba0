"""Files of bracketed trees."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress

from ..trees.flat import FlatTree
from ..trees.notation import NotationError, TreeReader, format_tree
from .sentence import Sentence, document_name
from .source import Source

# Between trees: comments, the Penn Treebank's file headers, NeGra's remarks, the Chinese Treebank's markup.
_COMMENT = re.compile(r"\s*(?:#|\*x\*|%%|<[^()]*$)")
_EMPTY_TREE = re.compile(r"\s*\(\s*(?:TOP|ROOT)?\s*(?:\(\s*\)\s*)?\)\s*")
_FEATURES = re.compile(r"(?<=.)##.*##$")  # SPMRL's, after a tag
_NUMBERED = re.compile(r"([0-9]{1,9})=(.+)")
_EMPTY_ELEMENT = re.compile(r"\*(?:\w+\*)?(?:[-=]\d+)*")


def read_brackets(source: Source) -> Iterator[Sentence]:
    trees = list(_read_trees(source))
    marked = sum(_has_id(tree) or set(tree.tags) == {"CODE"} for _, tree in trees)
    is_historical = source.path.suffix == ".psd" or 2 * marked >= len(trees)
    starts_document = False
    for is_first, tree in trees:
        starts_document |= is_first
        if is_historical:
            source.note_unread("ID and CODE nodes, and empty elements")
            tree = _without_markup(tree)
        if tree.words:  # a tree can be all traces
            sentence = Sentence.from_tree(tree)
            sentence.starts_document, starts_document = starts_document, False
            yield sentence


def _read_trees(source: Source) -> Iterator[tuple[bool, FlatTree]]:
    """Each tree, after whether it starts a document."""
    reader = TreeReader()
    starts_document = False
    try:
        for number, text in source.lines():
            if not reader.is_inside_tree and _COMMENT.match(text):
                starts_document |= document_name([text.lstrip()]) is not None
                continue
            if not reader.is_inside_tree and _EMPTY_TREE.fullmatch(text):
                raise source.error(
                    number,
                    "the tree is empty, as where a parser gave up: expected (TAG word); "
                    f"--skip-lines '^{re.escape(text)}$' leaves such trees out",
                )
            for tree in reader.feed(text, number):
                with source.at(reader.first_line):
                    _remove_positions(tree)
                if any("##" in tag for tag in tree.tags):
                    source.note_unread("features between ## and ##")
                    tree.tags = [_FEATURES.sub("", tag) for tag in tree.tags]
                    tree.brackets = [(a, b, _FEATURES.sub("", label)) for a, b, label in tree.brackets]
                yield starts_document, tree
                starts_document = False
        reader.finish()
    except NotationError as error:
        raise source.error(error.line, str(error)) from None


def _remove_positions(tree: FlatTree) -> None:
    """In disco-dop's discbracket files each leaf is `position=word`, so that a phrase can have gaps."""
    if not tree.words or not _NUMBERED.fullmatch(tree.words[0]):
        return
    leaves = [(int(match[1]), match[2]) for match in map(_NUMBERED.fullmatch, tree.words) if match]
    if sorted(position for position, _ in leaves) != list(range(len(tree.words))):
        return
    if leaves == sorted(leaves):
        tree.words = [word for _, word in leaves]
        return
    cause = "the words are out of order"
    for start, end, label in tree.brackets:
        first, last = min(leaves[start:end]), max(leaves[start:end])
        if last[0] - first[0] >= end - start:
            cause = f"the {label} '{first[1]} ... {last[1]}' is discontinuous"
            break
    raise ValueError(f"this is discbracket, and {cause}, which a Doc's tree cannot express")


def _has_id(tree: FlatTree) -> bool:
    """The Penn historical corpora put an ID beside each tree, under the nameless wrapper."""
    return tree.tags[1:][-1:] == ["ID"] and all(end < len(tree.words) for _, end, _ in tree.brackets)


def _without_markup(tree: FlatTree) -> FlatTree:
    """A historical tree without its ID, its editors' CODE, and its empty elements, which lack -NONE-."""
    is_word = [
        tag not in ("ID", "CODE")
        and not _EMPTY_ELEMENT.fullmatch(word)
        and (word != "0" or tag.startswith(("NUM", "CD")))
        for word, tag in zip(tree.words, tree.tags, strict=True)
    ]
    before = [0, *accumulate(is_word)]
    return FlatTree(
        list(compress(tree.words, is_word)),
        list(compress(tree.tags, is_word)),
        [(before[a], before[b], label) for a, b, label in tree.brackets if before[a] < before[b]],
        [(before[a], before[b]) for a, b in tree.incomplete if before[a] < before[b]],
    )


def write_brackets(sentences: Sequence[Sentence]) -> Iterator[str]:
    for sentence in sentences:
        yield format_tree(sentence.to_tree(), "TOP")
