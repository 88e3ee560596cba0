"""Penn Treebank bracket notation, read and written."""

import re
from collections.abc import Iterable, Iterator

from .flat import ESCAPES, INCOMPLETE, UNKNOWN_TAG, FlatTree, TreeBuilder, find_crossing, preorder_key, walk

# A no-break or ideographic space between other characters belongs to the word.
_PIECE = re.compile(r"[()]|[^\s()]+(?:[^\S \t\r\n]+[^\s()]+)*")
_WHITESPACE = re.compile(r"\s+")
_ESCAPE_ALL = str.maketrans(ESCAPES)
_ESCAPE_ROUND = str.maketrans({character: ESCAPES[character] for character in "()"})


class NotationError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class TreeReader:
    """Reads trees a line at a time; a tree may take many lines, and a line may hold many trees."""

    def __init__(self, *, spaces_in_words: bool = False) -> None:
        self._spaces_in_words = spaces_in_words
        self._builder = TreeBuilder()
        # What follows the last "(": a phrase's label, or a tag and a word. The next bracket tells which.
        self._atoms: list[str] | None = None
        self.first_line = 0

    @property
    def is_inside_tree(self) -> bool:
        return self._atoms is not None or self._builder.depth > 0

    def feed(self, text: str, line: int) -> Iterator[FlatTree]:
        """The trees that end on this line."""
        for piece in _PIECE.findall(text):
            if piece == "(" and not self.is_inside_tree:
                self.first_line = line
            try:
                self._take(piece)
            except ValueError as error:
                began = f" (the tree starts on line {self.first_line})" if 0 < self.first_line < line else ""
                raise NotationError(line, f"{error}{began}") from None
            if not self.is_inside_tree:
                yield self._builder.finish()
                self._builder = TreeBuilder()

    def finish(self) -> None:
        if self.is_inside_tree:
            missing = self._builder.depth + (self._atoms is not None)
            raise NotationError(
                self.first_line, f"the tree that starts here is never closed: {missing} ')' missing"
            )

    def _take(self, piece: str) -> None:
        atoms = self._atoms
        if piece == "(":
            if atoms is not None:
                if len(atoms) > 1:
                    raise ValueError(
                        f"the word {atoms[1]!r} needs a ')' after it, or a (TAG word) node of its own"
                    )
                self._builder.open(atoms[0] if atoms else "")
            self._atoms = []
        elif piece != ")":
            if atoms is None:
                place = "has no (TAG word) node of its own" if self.is_inside_tree else "is outside any tree"
                raise ValueError(f"{piece!r} {place}")
            atoms.append(piece)
        elif atoms is None:
            self._builder.close()
        elif len(atoms) == 2 or (len(atoms) > 2 and self._spaces_in_words):
            self._builder.add_word(atoms[0], " ".join(atoms[1:]))
            self._atoms = None
        else:
            cause = "a bracket as a word is -LRB- or -RRB-"
            if len(atoms) > 2:
                cause = "the word holds a space, so join its parts with _ or give each a tag"
            raise ValueError(f"expected (TAG word), found ({' '.join(atoms)}); {cause}")


def format_tree(tree: FlatTree, wrapper: str | None = None) -> str:
    """The tree on one line. Without a wrapper, TOP is added only where no node covers the sentence."""
    if not tree.words:
        return ""
    brackets = tree.brackets
    if tree.incomplete:
        brackets = _with_marks(tree, tree.incomplete)
        if find_crossing(brackets):
            brackets = _with_marks(tree, [(0, len(tree.words))])
    if wrapper is not None or not tree.is_rooted():
        brackets = [(0, len(tree.words), wrapper or "TOP"), *brackets]
    pieces = []
    for event, index in walk(brackets, len(tree.words)):
        if event == "open":
            pieces.append(f" ({_escape(brackets[index][2], _ESCAPE_ROUND)}")
        elif event == "word":
            tag = _escape(tree.tags[index] or UNKNOWN_TAG, _ESCAPE_ROUND)
            word = escape_word(tree.words[index])
            gap = " " if word.endswith("\\") else ""  # or NLTK would take the bracket as escaped
            pieces.append(f" ({tag} {word}{gap})")
        else:
            pieces.append(")")
    return "".join(pieces)[1:]


def escape_word(word: str) -> str:
    return _escape(word, _ESCAPE_ALL)


def _with_marks(tree: FlatTree, stretches: Iterable[tuple[int, int]]) -> list[tuple[int, int, str]]:
    return sorted(tree.brackets + [(start, end, INCOMPLETE) for start, end in stretches], key=preorder_key)


def _escape(text: str, table: dict[int, str]) -> str:
    return _WHITESPACE.sub("_", text.translate(table))
