"""Trees as flat lists of brackets in preorder, so that no depth needs recursion."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Bracket = tuple[int, int, str]  # first word, one past the last word, label
Event = tuple[Literal["open", "word", "close"], int]

WRAPPERS = ("", "TOP", "ROOT")
INCOMPLETE = "?"
TRACE_TAG = "-NONE-"
UNKNOWN_TAG = "_"

ESCAPES = {"(": "-LRB-", ")": "-RRB-", "[": "-LSB-", "]": "-RSB-", "{": "-LCB-", "}": "-RCB-"}
_UNESCAPES = {code: character for character, code in ESCAPES.items()} | {"\\/": "/", "\\*": "*"}
_ESCAPED = re.compile("|".join(map(re.escape, _UNESCAPES)))
_FUNCTION_TAGS = re.compile(r"(?<=[^-=])[-=].*")


@dataclass
class FlatTree:
    """One sentence's tree. An unknown tag is the empty string."""

    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    brackets: list[Bracket] = field(default_factory=list)
    incomplete: list[tuple[int, int]] = field(default_factory=list)

    def is_rooted(self) -> bool:
        """Whether one node covers the whole sentence."""
        return len(self.words) == 1 or (bool(self.brackets) and self.brackets[0][:2] == (0, len(self.words)))


class TreeBuilder:
    """Turns a treebank's nodes, given in reading order, into a FlatTree.

    Wrappers, function tags and traces are dropped here, so that every source of trees agrees on them.
    """

    def __init__(self) -> None:
        self._tree = FlatTree()
        self._nodes: list[Bracket] = []
        self._open: list[int] = []

    @property
    def depth(self) -> int:
        return len(self._open)

    def open(self, label: str) -> None:
        if label in WRAPPERS and self._nodes and (self._tree.words or self._nodes[-1][2] not in WRAPPERS):
            node = f"a {label} node" if label else "a bracket without a label"
            raise ValueError(f"{node} inside a tree; is a ')' missing before it?")
        self._open.append(len(self._nodes))
        self._nodes.append((len(self._tree.words), -1, label))

    def add_word(self, tag: str, word: str) -> None:
        if tag == TRACE_TAG:
            return
        self._tree.words.append(unescape(word))
        # -LRB- is a tag's real name, whereas the code inside N-LRB-sg-RRB- only protects a bracket.
        self._tree.tags.append(tag if tag in _UNESCAPES else known_tag(unescape(tag), word))

    def close(self) -> None:
        if not self._open:
            raise ValueError("a ')' that closes nothing")
        position = self._open.pop()
        start, _, label = self._nodes[position]
        self._nodes[position] = (start, len(self._tree.words), label)

    def finish(self) -> FlatTree:
        if self._open:
            raise ValueError(f"the tree is never closed: {len(self._open)} ')' missing")
        for start, end, label in self._nodes:
            if start == end or label in WRAPPERS:
                continue
            if label == INCOMPLETE:
                self._tree.incomplete.append((start, end))
            else:
                bare = label if label.startswith("-") else _FUNCTION_TAGS.sub("", label)
                self._tree.brackets.append((start, end, bare))
        return self._tree


def known_tag(tag: str, word: str) -> str:
    """The tag, or "" where it stands for "unknown". Some tag sets do tag a question mark as itself."""
    return "" if tag == UNKNOWN_TAG or (tag == "?" and word != "?") else tag


def unescape(word: str) -> str:
    return _ESCAPED.sub(lambda match: _UNESCAPES[match[0]], word)


def preorder_key(bracket: Bracket) -> tuple[int, int]:
    return bracket[0], -bracket[1]


def find_crossing(brackets: Iterable[Bracket]) -> tuple[Bracket, Bracket] | None:
    """The first pair that overlaps without nesting, among brackets in preorder."""
    enclosing: list[Bracket] = []
    for bracket in brackets:
        while enclosing and enclosing[-1][1] <= bracket[0]:
            enclosing.pop()
        if enclosing and enclosing[-1][1] < bracket[1]:
            return enclosing[-1], bracket
        enclosing.append(bracket)
    return None


def walk(brackets: Sequence[Bracket], n_words: int) -> Iterator[Event]:
    """The tree in reading order: each event with the index of its bracket or word."""
    enclosing: list[int] = []
    upcoming = 0
    for word in range(n_words):
        while upcoming < len(brackets) and brackets[upcoming][0] == word:
            enclosing.append(upcoming)
            yield "open", upcoming
            upcoming += 1
        yield "word", word
        while enclosing and brackets[enclosing[-1]][1] == word + 1:
            yield "close", enclosing.pop()


def nest(brackets: Sequence[Bracket], leaves: Sequence[Any], make_node: Callable[[str], list[Any]]) -> Any:
    """The tree as nodes that hold their children, under a TOP node if no other covers all the leaves."""
    enclosing: list[list[Any]] = [[]]
    for event, index in walk(brackets, len(leaves)):
        if event == "open":
            node = make_node(brackets[index][2])
            enclosing[-1].append(node)
            enclosing.append(node)
        elif event == "word":
            enclosing[-1].append(leaves[index])
        else:
            enclosing.pop()
    if len(enclosing[0]) == 1:
        return enclosing[0][0]
    top = make_node("TOP")
    top.extend(enclosing[0])
    return top
