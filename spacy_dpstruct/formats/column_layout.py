"""What the columns of a file hold, and how its lines divide into rows and sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .source import CorpusError, Line
from .span_tags import is_span_tag

ADVICE = "; --columns says what each column holds"
REST = "..."  # after the last name: so are all the remaining columns

_NAMES = ("word", "tag", "pos", "ents", "sent", "misc", "_")
_DOCSTART = re.compile(r"[ \t]*(?:(?i:-+doc[-_]?start-*)|DOCSTART-*)(?:\s|$)")
_METADATA = re.compile(r"# *(?:newdoc\b|newpar\b|[\w.:]+(?: id)? = )")
# Only ASCII blanks part columns: an ideographic or no-break space can be a word, or part of one.
_FIELD = re.compile(r"[^ \t]+")


@dataclass
class Block:
    """The lines between two empty ones."""

    starts_document: bool = False
    comments: list[str] = field(default_factory=list)
    rows: list[tuple[int, list[str]]] = field(default_factory=list)

    def column(self, index: int) -> list[Line]:
        return [(number, fields[index]) for number, fields in self.rows]


def parse_columns(columns: str) -> list[str]:
    """The names in a --columns value, with the default key given to `spans`. The last may be REST."""
    names = [name.strip() for name in columns.removesuffix(REST).split(",")]
    names = ["spans:sc" if name == "spans" else name for name in names]
    for name in names:
        if name not in _NAMES and not group_key(name):
            raise ValueError(f"--columns takes spans, spans:KEY, {', '.join(_NAMES)}, not {name!r}")
        if name in _NAMES and name != "_" and names.count(name) > 1:
            hint = "; several layers go into one span group, as in word,spans,spans" if name == "ents" else ""
            raise ValueError(f"--columns names {name!r} twice{hint}")
    if "word" not in names:
        raise ValueError("--columns must include word")
    if not columns.endswith(REST):
        return names
    if names[-1] != "_" and not group_key(names[-1]):
        raise ValueError(f"in --columns, only spans, spans:KEY and _ can be followed by {REST}")
    return [*names, REST]


def group_key(name: str) -> str:
    """The span group that a column fills, or ""."""
    return name.removeprefix("spans:") if name.startswith("spans:") else ""


class Layout:
    """How many columns a file has, what they hold, and how its lines divide into them."""

    def __init__(self, path: Path, lines: Sequence[Line], names: Sequence[str] | None) -> None:
        self.path, self.is_named = path, names is not None
        self._ignores_rest = list(names or ())[-2:] == ["_", REST]
        lines = [line for line in lines if not _DOCSTART.match(line[1]) and not _METADATA.match(line[1])]
        plain = [line for line in lines if not line[1].lstrip().startswith("#")]
        sample = plain or [line for line in lines if "\t" in line[1]]
        widths = Counter(len(_split(text)) for _, text in sample)
        blank_widths = {len(_FIELD.findall(text)) for _, text in sample}
        # Spaces that divide every line alike part columns, even beside tabs; otherwise they are inside words.
        if len(blank_widths) == 1 and len(sample) > 2:
            widths = Counter(blank_widths)
        self.width = max(widths, key=lambda width: (widths[width], width), default=len(names or "_"))
        self._has_tabs = any("\t" in text for _, text in sample)
        if names is None:
            if self.width == 1 and sample:
                cause = "expected a word, a tab or spaces, and a span tag; for words alone, --columns word"
                raise CorpusError(path, sample[0][0], cause)
            names = ["word", *["_"] * (self.width - 2), "ents"]
        elif list(names[-2:]) == ["_", REST]:
            names = names[:-2]
        elif names[-1] == REST:
            names = [*names[:-1], *[names[-2]] * (self.width + 1 - len(names))]
        if len(names) > self.width and self._has_tabs:  # a column may be empty on most lines
            self.width = max(widths)
        if len(names) > self.width and sample:
            cause = f"--columns names {len(names)} columns, but there are {self.width}"
            if self.width == 1:
                cause += "; only tabs or spaces part columns, not commas or semicolons"
            raise CorpusError(path, sample[0][0], cause)
        self.names = names
        self.span_columns = [index for index, name in enumerate(names) if name == "ents" or group_key(name)]
        self._last_values = {_split(text)[-1] for _, text in plain}

    def is_declined(self, index: int) -> bool:
        """Whether --columns says, with `_`, that this unread column is to be left out."""
        return self.is_named and (index < len(self.names) or self._ignores_rest)

    def blocks(self, paragraphs: Sequence[Sequence[Line]]) -> Iterator[Block]:
        block = Block()
        for paragraph in paragraphs:
            for number, text in paragraph:
                if _DOCSTART.match(text):
                    if block.rows:
                        yield block
                        block = Block()
                    block.starts_document = True
                elif self._is_comment(number, text, bool(block.rows)):
                    block.comments.append(text.strip())
                else:
                    block.rows.append((number, self._row(number, text)))
            if block.rows:
                yield block
                block = Block()

    def _row(self, number: int, text: str) -> list[str]:
        if fields := self._fields(text) or self._uneven_fields(text):
            return fields
        found = len(_split(text))
        cause = f"expected {self.width} columns, as on most lines, but found {found}"
        if found > self.width and "\t" not in text:
            cause += "; a word or a label can hold a space only where tabs part the columns"
        elif found > self.width:
            cause += f"{ADVICE}, as in _,word,ents, and cells past its last name are ignored"
        raise CorpusError(self.path, number, cause)

    def _fields(self, text: str) -> list[str] | None:
        fields = _split(text)
        if len(fields) != self.width:
            fields = _FIELD.findall(text)
        if len(fields) != self.width:
            fields = text.split("\t")  # an empty cell, or a space as a word
        return fields if len(fields) == self.width else None

    def _uneven_fields(self, text: str) -> list[str] | None:
        """A row of another width than most, if it has all the columns that were named."""
        fields = [cell.strip(" ") for cell in text.rstrip(" \t").split("\t")]
        if not self.is_named or "\t" not in text or len(fields) < len(self.names):
            return None
        # A short row may lack any of its cells. A span tag in its place shows that it lacks a later one.
        return fields if len(fields) >= self.width or self._has_span_tags(fields) else None

    def _has_span_tags(self, fields: Sequence[str]) -> bool:
        return bool(self.span_columns) and all(is_span_tag(fields[index]) for index in self.span_columns)

    def _is_comment(self, number: int, text: str, inside_sentence: bool) -> bool:
        """Tells a comment from a row whose word is `#` or a hashtag."""
        text = text.strip(" \t")
        if not text.startswith("#"):
            return False
        fields = self._fields(text)
        if fields is None:
            if (uneven := self._uneven_fields(text)) and self._has_span_tags(uneven):
                return False
            return not inside_sentence or (text.startswith("# ") and "\t" not in text)
        if _METADATA.match(text) and "\t" not in text:
            return True
        if "\t" in text if self._has_tabs else inside_sentence:
            return False
        if self.span_columns:
            tags = [fields[index] for index in self.span_columns]
            return not all(is_span_tag(tag) or tag in self._last_values for tag in tags)
        if self._has_tabs or self.names[0] != "word":
            return True
        if "\t" in text:
            return text.startswith("# ")
        if fields[0] != "#" or fields[-1] == "#" or fields[-1] in self._last_values:
            return False
        raise CorpusError(
            self.path, number, "this may be a comment or the word '#'; part the columns with tabs"
        )


def _split(text: str) -> list[str]:
    if "\t" not in text:
        return _FIELD.findall(text)
    return [cell for cell in (cell.strip(" ") for cell in text.split("\t")) if cell]
