"""PropBank's role columns and OntoNotes' entity column, with cells such as (ARG0*, * and *)."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from ..roles import PREDICATE
from ..trees.flat import Bracket
from .source import CorpusError

_CELL = re.compile(r"((?:\([^()*]+)*)(?:\*|(?<=[^()*])(?=\)))(\)*)")  # an entity of one word has no star
_AFTER_TREE, _SENSE, _ENTITIES = 6, 8, 10


def read_frames(path: Path, rows: Sequence[tuple[int, list[str]]]) -> list[list[Bracket]] | None:
    """Each predicate followed by its arguments; None if the rows end with the tree.

    A column of brackets without a V holds entities or nothing, and CoNLL-2012's other columns hold no star.
    """
    width = len(rows[0][1])
    for number, cells in rows:
        if len(cells) != width:
            raise CorpusError(path, number, f"expected {width} columns, as above, but found {len(cells)}")
    if width == _AFTER_TREE:
        return None
    frames = []
    for index in range(_AFTER_TREE, width):
        column = [(number, cells[index]) for number, cells in rows]
        if any(f"({PREDICATE}*" in cell for _, cell in column):
            spans = _read_column(path, column, index + 1, "role")
            predicate = next(span for span in spans if span[2] == PREDICATE)
            spans.remove(predicate)
            frames.append(
                [predicate, *((a, b, "C-V" if label == PREDICATE else label) for a, b, label in spans)]
            )
    return frames


def read_entities(path: Path, rows: Sequence[tuple[int, list[str]]]) -> list[Bracket] | None:
    """CoNLL-2012's eleventh column. PropBank's own files have roles from the ninth on, and no entities."""
    first = rows[0][1]
    if len(first) <= _ENTITIES or _CELL.fullmatch(first[_SENSE]) or not _CELL.fullmatch(first[_ENTITIES]):
        return None
    spans = _read_column(path, [(number, cells[_ENTITIES]) for number, cells in rows], _ENTITIES + 1, "name")
    # OntoNotes has no entities for the Bible ("pivot text"), so there a star does not mean "outside".
    if any(label == PREDICATE for _, _, label in spans) or (first[0].startswith("pt/") and not spans):
        return None
    for (_, end, _), (start, _, _) in pairwise(spans):
        if start < end:
            raise CorpusError(path, rows[start][0], f"the entities in column {_ENTITIES + 1} overlap")
    return spans


def _read_column(path: Path, column: Sequence[tuple[int, str]], place: int, kind: str) -> list[Bracket]:
    spans: list[Bracket] = []
    opened: list[tuple[int, str]] = []
    for index, (number, cell) in enumerate(column):
        if not (match := _CELL.fullmatch(cell)):
            raise CorpusError(
                path, number, f"column {place} must hold a {kind} such as (ARG0* or *), not {cell!r}"
            )
        opened += [(index, label) for label in match[1].split("(")[1:]]
        for _ in match[2]:
            if not opened:
                raise CorpusError(path, number, f"column {place} closes a {kind} that is not open")
            start, label = opened.pop()
            spans.append((start, index + 1, label))
    if opened:
        raise CorpusError(path, column[opened[0][0]][0], f"{opened[0][1]} in column {place} is never closed")
    return sorted(spans)
