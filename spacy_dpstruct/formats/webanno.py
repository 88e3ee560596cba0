"""WebAnno TSV 3, which INCEpTION exports: a token on each line, and a column for each feature of a layer."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .passages import TWO_UTF16_UNITS, Passage, to_characters
from .source import Line, Source

HEADER = "#FORMAT=WebAnno TSV"

_ID = re.compile(r"([0-9]+)-[0-9]+(\.[0-9]+)?")
_OFFSETS = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_ENTRY = re.compile(r"(?:\\.|[^\\|])+")  # one of a cell's stacked annotations
_NUMBERED = re.compile(r"(.*)\[([0-9]+)\]")
_STARS = re.compile(r"(?:\*(?:\[[0-9]+\])?\|?)+")
_ESCAPE = re.compile(r"\\([\\\[\]|_;*tnr]|->)")
# The built-in layers that describe words and sentences, and the entity layer's link to a knowledge base.
_NOT_LABELS = re.compile(
    r".*\.dkpro\.core\.api\.(?:lexmorph|segmentation|syntax|transform)\..*|.*\.NamedEntity\.identifier"
)


class _Row(NamedTuple):
    line: int
    sentence: str
    is_part: bool  # of the token above
    start: int
    end: int
    word: str
    cells: list[str]


def read_webanno(source: Source, lines: Iterable[Line] | None = None) -> list[Passage]:
    """Return the file as one text, with its own tokens and sentences.

    lines: the file's lines, if they have been read already.
    """
    columns: list[str] = []  # each as LAYER.FEATURE, or "" where it can hold no span's label
    rows: list[_Row] = []
    for number, text in source.lines() if lines is None else lines:
        if text.startswith(("#T_SP=", "#T_CH=", "#T_RL=")):
            columns += _read_layer(source, text.strip(" \t"))
        elif text.startswith(HEADER) and rows:
            raise source.error(number, "a second document starts here; give a folder with a file for each")
        elif text.strip() and not text.startswith("#"):
            rows.append(_read_row(source, number, text, len(columns)))
    if not rows:
        return []
    passage = Passage(source, rows[0].line, "", identity=HEADER)
    places = list(_lay_out(passage, rows))
    column = _choose_column(source, columns, rows)
    passage.is_annotated = column is not None
    if column is None:
        source.note(None, "there is no such layer of spans, which leaves the text unannotated")
    else:
        _add_spans(passage, rows, places, column, columns[column])
    return [passage]


def _read_layer(source: Source, declaration: str) -> list[str]:
    layer, *features = declaration[len("#T_SP=") :].split("|")
    if not declaration.startswith("#T_SP="):
        source.note_unread(f"the layer {layer.rpartition('.')[2]}")
        return [""] * max(len(features), 1)
    columns = [f"{layer}.{feature}" for feature in features or [""]]
    for index, feature in enumerate(features):
        if feature.startswith("ROLE_"):  # a slot takes two columns: its roles, and their targets
            columns[index : index + 2] = ["", ""]
    return columns


def _read_row(source: Source, number: int, text: str, width: int) -> _Row:
    divided = text.split("\t" if "\t" in text.strip() else " ")
    cells = [cell.strip(" ") for cell in divided if cell.strip(" ")]
    name, offsets = _ID.fullmatch(cells[0]), _OFFSETS.fullmatch("".join(cells[1:2]))
    if not name or not offsets or len(cells) != 3 + width:
        cause = f"expected an id such as 1-2, offsets such as 4-8, a word and the header's {width} column(s)"
        raise source.error(number, cause)
    start, end = map(int, offsets.groups())
    return _Row(number, name[1], bool(name[2]), start, end, _unescape(cells[2]), cells[3:])


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda match: {"t": "\t", "n": "\n", "r": "\r"}.get(match[1], match[1]), text)


def _lay_out(passage: Passage, rows: Sequence[_Row]) -> Iterator[tuple[int, int]]:
    """Give the passage its text, tokens and sentences, and yield each row's characters in that text."""
    start, end, token = 0, 0, None
    for row in rows:
        if row.is_part and token is not None and token.start <= row.start <= row.end <= token.end:
            convert = to_characters(token.word, TWO_UTF16_UNITS)
            yield start + convert(row.start - token.start), start + convert(row.end - token.start)
            continue
        # Java counts UTF-16 units, and other programs that write these files count characters.
        lengths = len(row.word), len(row.word.encode("utf-16-le")) // 2
        if row.is_part or row.end - row.start not in lengths or (token and row.start < token.end):
            raise passage.source.error(row.line, f"the offsets {row.start}-{row.end} do not fit {row.word!r}")
        if token is not None:
            passage.spaces.append(row.start > token.end)
            start = end + passage.spaces[-1]
        if token is None or row.sentence != token.sentence:
            passage.sentence_starts.add(start)
        token, end = row, start + len(row.word)
        passage.words.append(row.word)
        yield start, end
    passage.spaces.append(False)
    passage.text = "".join(
        word + " " * space for word, space in zip(passage.words, passage.spaces, strict=True)
    )


def _choose_column(source: Source, columns: Sequence[str], rows: Sequence[_Row]) -> int | None:
    """Return the column with the spans' labels: the one that --spans-field names, or else the only one."""
    names = {index: ".".join(name.split(".")[-2:]).rstrip(".") for index, name in enumerate(columns) if name}
    if (wanted := source.options.spans_field) is None:
        fitting = [index for index in names if not _NOT_LABELS.fullmatch(columns[index])]
    else:
        fitting = [index for index, name in names.items() if wanted in (name, *name.split("."))]
        fitting = [index for index in fitting if not _NOT_LABELS.fullmatch(columns[index])] or fitting
    filled = [index for index in fitting if any(_has_label(row.cells[index], columns[index]) for row in rows)]
    source.notes.layers |= dict.fromkeys(names[index] for index in filled)
    if len(source.notes.layers) > 1 and not source.options.without_gold:
        choices = " or ".join(f"--spans-field {name}" for name in source.notes.layers)
        source.refuse(None, f"there are several layers of spans; {choices} reads one")
    chosen = next(iter(filled or fitting), None)
    for index in names.keys() - {chosen}:
        source.note_unread(names[index])
    return chosen


def _has_label(cell: str, column: str) -> bool:
    # A feature that nobody filled in is a star, but so is every span of a layer without features.
    return cell != "_" and (column.endswith(".") or not _STARS.fullmatch(cell))


def _add_spans(
    passage: Passage, rows: Sequence[_Row], places: Sequence[tuple[int, int]], column: int, name: str
) -> None:
    # An annotation over several rows has a number, and any other is known by its row.
    mentions: dict[tuple[str, int | str], dict[int, tuple[int, int]]] = defaultdict(dict)
    token = 0
    for index, row in enumerate(rows):
        token = token if row.is_part else index
        for entry in _ENTRY.findall(row.cells[column]) if row.cells[column] != "_" else ():
            match = _NUMBERED.fullmatch(entry)
            if row.is_part and row.start == rows[token].start:
                # A token's row may repeat the annotation of the part that it starts with.
                mentions[(match[1], match[2]) if match else (entry, token)].pop(token, None)
            mentions[(match[1], match[2]) if match else (entry, index)][index] = places[index]
    layer, _, feature = name.rpartition(".")
    for (value, _), pieces in mentions.items():
        if not pieces:
            continue
        starts, ends = zip(*pieces.values(), strict=True)
        line, start, end = rows[min(pieces)].line, min(starts), max(ends)
        if value == "*" and feature:
            passage.unknown.append((start, end))
            passage.source.note(line, "with a span that has no label, so that its words are unknown")
            continue
        label = _unescape(value) if feature else layer.rpartition(".")[2]
        with passage.source.at(line):
            passage.spans.append(span := passage.checked_span(start, end, label, line))
        passage.span_lines[span] = line
