"""What every format reads into and writes from."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..trees.flat import Bracket, FlatTree

# In `doc.user_data`: what a file said that a Doc has no place for.
SOURCE_KEY = "dpstruct_source"
# In `doc.user_data`: a text's file and line, and under "fields" the rest of its JSON record.
ORIGIN_KEY = "dpstruct_origin"
ROOT_LABEL = "ROOT"

_NEW_DOCUMENT = re.compile(r"#\s*newdoc\b(?:\s*id\s*=\s*(.*))?")
_TEXT = re.compile(r"#\s*text\s*=(.*)")


@dataclass
class SpanLayer:
    """Labelled spans, and the stretches of words where others may be missing."""

    spans: list[Bracket] = field(default_factory=list)
    unknown: list[tuple[int, int]] = field(default_factory=list)


class Multiword(NamedTuple):
    """A token that stands for several words of a sentence."""

    start: int
    end: int
    text: str


@dataclass
class Sentence:
    """A sentence's layers. A layer that is absent is None, and an unknown value in a layer is ""."""

    words: list[str]
    spaces: list[bool] | None = None
    lemmas: list[str] | None = None
    tags: list[str] | None = None
    pos: list[str] | None = None
    morphs: list[str] | None = None  # "_" is the empty analysis
    heads: list[int] | None = None  # indices of words; a root, like a word whose dep is "", has its own
    deps: list[str] | None = None
    ents: SpanLayer | None = None
    groups: dict[str, SpanLayer] = field(default_factory=dict)
    tree: SpanLayer | None = None
    frames: list[list[Bracket]] | None = None  # each is a predicate and then its arguments
    multiwords: list[Multiword] = field(default_factory=list)  # unless `conllu` has them
    starts_document: bool = False
    conllu: dict[str, Any] | None = None  # comments, and the rows and columns that spaCy does not model
    origin: dict[str, Any] | None = None

    @classmethod
    def from_tree(cls, tree: FlatTree) -> "Sentence":
        return cls(tree.words, tags=tree.tags, tree=SpanLayer(tree.brackets, tree.incomplete))

    def without_gold(self) -> "Sentence":
        """The sentence without the layers that the components predict, and would otherwise keep."""
        return Sentence(
            self.words,
            self.spaces,
            self.lemmas,
            starts_document=self.starts_document,
            conllu=self.conllu,
            origin=self.origin,
        )

    def arcs_checksum(self) -> int:
        """Return a number that changes when a head or a relation does."""
        return checksum([*map(str, self.heads or ()), *(self.deps or ())])

    def to_tree(self) -> FlatTree:
        layer = self.tree or SpanLayer(unknown=[(0, len(self.words))])
        return FlatTree(self.words, self.tags or [""] * len(self.words), layer.spans, layer.unknown)


def checksum(words: Sequence[str]) -> int:
    """Tells whether a Doc still has the tokens that its source record describes."""
    return zlib.crc32("\0".join(words).encode())


def document_name(comments: Sequence[str]) -> str | None:
    """The id in a `# newdoc` comment, "" if it has none, and None without such a comment."""
    for comment in comments:
        if match := _NEW_DOCUMENT.match(comment):
            return (match[1] or "").strip()
    return None


def spaces_from_text(comments: Sequence[str], words: Sequence[str]) -> list[bool] | None:
    """Which words a space follows in the `# text` comment, if there is one and it holds just these words."""
    text = next((match[1].strip() for match in map(_TEXT.match, comments) if match), None)
    if text is None:
        return None
    spaces = []
    position = 0
    for word in words:
        if not text.startswith(word, position):
            return None
        position = end = position + len(word)
        while position < len(text) and text[position].isspace():
            position += 1
        spaces.append(position > end)
    return spaces if position == len(text) else None


def space_between_sentences(sentences: Sequence[Sentence]) -> None:
    """`# text` does not say what follows a sentence: a space, unless the script does without them."""
    known = [sentence.spaces for sentence in sentences if sentence.spaces]
    is_spaced = 2 * sum(sum(spaces[:-1]) for spaces in known) >= sum(len(spaces) - 1 for spaces in known)
    for spaces in known:
        spaces[-1] = is_spaced
