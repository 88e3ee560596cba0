"""The lines of a CoNLL-U file, divided into sentences and checked for shape."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from .source import CorpusError, Line, Source
from .span_tags import is_span_tag

ENTITY_KEYS = ("NER", "ner", "name")
BARE = ""  # the key of an item in MISC that is only a tag
# What the rows cannot say: UD wants a text for each sentence, and forbids SpaceAfter=No at a document's end.
UNKNOWN_SPACES, NO_FINAL_SPACE = "# spaces = unknown", "# spaces = none at the end"
TREE_COMMENT = re.compile(r"#\s*constituency\s*=")

_COLUMNS: tuple[str, ...] = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_DECLARATION = re.compile(r"\s*#\s*global\.columns\s*=(.*)")  # CoNLL-U Plus
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_SPACE_FOR_BAR = re.compile(r"(?<=SpaceAfter=No) +(?=[^|])| (?=(?:SpaceAfter|NER|ner|NE|name)=)")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")


class Row(NamedTuple):
    line: int
    id: str
    form: str
    lemma: str
    upos: str
    xpos: str
    feats: str
    head: str
    deprel: str
    deps: str
    misc: str

    def misc_value(self, *keys: str) -> str | None:
        return next((value for key, value in misc_items(self.misc) if key in keys), None)


def misc_items(misc: str) -> Iterator[tuple[str | None, str]]:
    """Each key with its value. An item without `=` has the key BARE if it is a span tag, and else None."""
    for item in () if misc == "_" else misc.split("|"):
        key, equals, value = item.partition("=")
        yield (key, value) if equals else (BARE if is_span_tag(item) else None, item)


def entity_keys(record: dict[str, Any]) -> tuple[str, ...]:
    """The keys in MISC from which a sentence's entities were read."""
    return (record["entity_key"],) if "entity_key" in record else ENTITY_KEYS


def without_keys(misc: str, keys: Collection[str], instead: str | None = None) -> str:
    """MISC without these keys. `instead` takes the place of the first of them, or else goes last."""
    items = [] if misc == "_" else misc.split("|")
    is_kept = [key not in keys for key, _ in misc_items(misc)]
    kept = list(compress(items, is_kept))
    if instead is not None:
        kept.insert([*is_kept, False].index(False), instead)
    return "|".join(kept) or "_"


@dataclass
class Block:
    """One sentence's lines."""

    comments: list[Line] = field(default_factory=list)
    words: list[Row] = field(default_factory=list)
    # Multiword tokens and empty nodes, each with the number of words before it.
    others: list[tuple[int, Row]] = field(default_factory=list)
    multiwords: dict[int, tuple[int, Row]] = field(default_factory=dict)  # first word: end, row

    added_keys: Sequence[str] = ()  # the columns of CoNLL-U Plus that were moved into MISC

    def tokens(self) -> Iterator[tuple[Row, list[Row]]]:
        """Each token of the written text, with its words."""
        start = 0
        while start < len(self.words):
            end, token = self.multiwords.get(start, (start + 1, self.words[start]))
            yield token, self.words[start:end]
            start = end


def read_rows(source: Source) -> Iterator[Block]:
    path, block, columns = source.path, Block(), _COLUMNS
    for lines in source.blocks():
        covered = 0
        for number, text in lines:
            if match := _DECLARATION.match(text):
                columns = _read_declaration(source, number, match[1])
                continue
            is_word = columns[0] != "ID" and text.rstrip().count("\t") == len(columns) - 1 > 0
            if text.lstrip().startswith("#") and not is_word:
                block.comments.append((number, text.strip(" \t")))
                continue
            count = len(block.words)
            row = _parse_row(path, number, text, columns, count + 1)
            if row.id == str(count + 1):
                block.words.append(row)
                continue
            if match := _RANGE.fullmatch(row.id):
                first, last = int(match[1]), int(match[2])
                if first != count + 1 or last < first or first <= covered:
                    cause = (
                        f"the multiword token {row.id} must come just before its words, and overlap no other"
                    )
                    raise CorpusError(path, number, cause)
                block.multiwords[count], covered = (last, row), last
            elif not _EMPTY_NODE.fullmatch(row.id):
                hint = "; is the empty line between two sentences missing?" if row.id == "1" else ""
                raise CorpusError(path, number, f"expected the ID {count + 1}, found {row.id!r}{hint}")
            block.others.append((count, row))
        if block.others and (covered > len(block.words) or not block.words):
            row = block.others[-1][1]
            raise CorpusError(path, row.line, f"the sentence ends before the words that {row.id} belongs to")
        # Comments that stand apart go with the next sentence.
        if block.words:
            block.added_keys = [name for name in columns if name not in _COLUMNS]
            yield block
            block = Block()
    for number, comment in block.comments:
        if re.match(r"#\s*(sent_id|text)\s*=", comment):
            raise CorpusError(path, number, "the file ends before this sentence's words")


def _read_declaration(source: Source, number: int, names: str) -> tuple[str, ...]:
    columns = tuple(name.upper() if name.upper() in _COLUMNS else name for name in names.split())
    if "FORM" not in columns or len(set(columns)) < len(columns):
        raise source.error(
            number, "global.columns must name FORM, which holds the words, and no column twice"
        )
    if "DEPREL" in columns and "HEAD" not in columns:
        source.note_unread("DEPREL without HEAD")
    return columns


def _parse_row(path: Path, number: int, text: str, columns: tuple[str, ...], word_id: int) -> Row:
    width, form = len(columns), columns.index("FORM")
    cells = text.strip(" \t").split("\t")
    if len(cells) == width - 1 and text.endswith("\t"):
        cells.append("_")
    if len(cells) != width:
        by_blanks = re.findall(r"[^ \t]+", text)
        # With tabs, a line that lacks a column could reach the width by splitting a word that holds a space.
        if len(by_blanks) != width or (
            len(cells) == width - 1 > 1 and " " in "".join(cells[form:][:1]).strip()
        ):
            found = len(cells) if len(cells) > 1 else len(by_blanks)
            kind = "CoNLL-U" if columns == _COLUMNS else "global.columns"
            raise CorpusError(
                path, number, f"expected the {width} tab-separated columns of {kind}, found {found}"
            )
        cells = by_blanks
    if not cells[form]:
        raise CorpusError(path, number, "the word (FORM) is empty")
    if "" in cells or " " in text:
        cells = [cell.strip(" ") or (cell if index == form else "_") for index, cell in enumerate(cells)]
    if columns != _COLUMNS:
        cells = _usual_cells({"ID": str(word_id)} | dict(zip(columns, cells, strict=True)))
    if " " in cells[9]:
        cells[9] = _SPACE_FOR_BAR.sub("|", cells[9])
    return Row(number, *cells)


def _usual_cells(cells: dict[str, str]) -> list[str]:
    """Return the ten cells of a row of CoNLL-U Plus. Each further column becomes a key of MISC."""
    *usual, misc = (cells.pop(name, "_") for name in _COLUMNS)
    # A star means "no annotation here", which MISC says by lacking the key. UD writes a bar in MISC as \p.
    absent = ("*",) if usual[0].isdecimal() else ("*", "_")
    items = [f"{name}={cell}".replace("|", "\\p") for name, cell in cells.items() if cell not in absent]
    return [*usual, "|".join([misc] * (misc != "_") + items) or "_"]
