"""Files with a word on each line and an empty line between sentences."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spacy.parts_of_speech import IDS as UNIVERSAL_POS

from ..trees.flat import known_tag
from .sentence import Sentence, document_name, space_between_sentences, spaces_from_text
from .source import CorpusError, Line, read_blocks
from .span_tags import decode_tags, encode_tags, is_span_tag

_DOCSTART = re.compile(r"[ \t]*(?:(?i:-+doc[-_]?start-*)|DOCSTART-*)(?:\s|$)")
_METADATA = re.compile(r"# *(?:newdoc\b|newpar\b|[\w.]+(?: id)? = )")
# Only ASCII blanks part columns: an ideographic or no-break space can be a word, or part of one.
_FIELD = re.compile(r"[^ \t]+")
_ADVICE = "; --columns says what each column holds"


@dataclass
class _Block:
    starts_document: bool = False
    comments: list[str] = field(default_factory=list)
    rows: list[tuple[int, list[str]]] = field(default_factory=list)

    def column(self, index: int) -> list[Line]:
        return [(number, fields[index]) for number, fields in self.rows]


def parse_columns(columns: str) -> list[str]:
    """The names in a --columns value, with the default key given to `spans`."""
    names = [name.strip() for name in columns.split(",")]
    names = ["spans:sc" if name == "spans" else name for name in names]
    for name in names:
        if name not in ("word", "tag", "pos", "ents", "_") and not group_key(name):
            raise ValueError(f"--columns takes word, tag, pos, ents, spans, spans:KEY and _, not {name!r}")
        if name != "_" and names.count(name) > 1:
            raise ValueError(f"--columns names {name!r} twice")
    if "word" not in names:
        raise ValueError("--columns must include word")
    return names


def group_key(name: str) -> str:
    """The span group that a column fills, or ""."""
    return name.removeprefix("spans:") if name.startswith("spans:") else ""


def check_pos(path: Path, line: int, tag: str) -> str:
    """A universal POS tag, or "" for an unknown one."""
    if tag in ("_", "?"):
        return ""
    if tag not in UNIVERSAL_POS:
        cause = f"{tag!r} is not a universal POS tag such as NOUN; other tag sets go in the tag (XPOS) column"
        raise CorpusError(path, line, cause)
    return tag


def read_columns(path: Path, encoding: str, names: Sequence[str] | None) -> list[Sentence]:
    paragraphs = list(read_blocks(path, encoding))
    layout = _Layout(path, [line for paragraph in paragraphs for line in paragraph], names)
    blocks = list(_split_blocks(paragraphs, layout))
    if names is None and layout.width > 2 and _is_numbered(blocks):
        cause = f"the first column numbers the words{_ADVICE}, as in --columns _,word,ents"
        raise CorpusError(path, blocks[0].rows[0][0], cause)
    sentences = [_read_words(path, block, layout.names) for block in blocks]
    space_between_sentences(sentences)
    for index in layout.span_columns:
        layers = decode_tags(path, [block.column(index) for block in blocks], _ADVICE)
        for sentence, layer in zip(sentences, layers, strict=True):
            if key := group_key(layout.names[index]):
                sentence.groups[key] = layer
            else:
                sentence.ents = layer
    return sentences


class _Layout:
    """How many columns a file has, what they hold, and how its lines divide into them."""

    def __init__(self, path: Path, lines: Sequence[Line], names: Sequence[str] | None) -> None:
        self.path = path
        lines = [line for line in lines if not _DOCSTART.match(line[1]) and not _METADATA.match(line[1])]
        plain = [line for line in lines if not line[1].lstrip().startswith("#")]
        sample = plain or [line for line in lines if "\t" in line[1]]
        widths = Counter(len(_split(text)) for _, text in sample)
        blank_widths = {len(_FIELD.findall(text)) for _, text in sample}
        # Spaces that divide every line alike part columns, even beside tabs; otherwise they are inside words.
        if len(blank_widths) == 1 and len(sample) > 2:
            widths = Counter(blank_widths)
        self.width = max(widths, key=lambda width: (widths[width], width), default=len(names or "_"))
        if names is None:
            if self.width == 1 and sample:
                cause = "expected a word, a tab or spaces, and a span tag; for words alone, --columns word"
                raise CorpusError(path, sample[0][0], cause)
            names = ["word", *["_"] * (self.width - 2), "ents"]
        elif len(names) > self.width:
            raise CorpusError(
                path, sample[0][0], f"--columns names {len(names)} columns, but there are {self.width}"
            )
        self.names = names
        self.span_columns = [index for index, name in enumerate(names) if name == "ents" or group_key(name)]
        self._has_tabs = any("\t" in text for _, text in sample)
        self._last_values = {_split(text)[-1] for _, text in plain}

    def fields(self, text: str) -> list[str] | None:
        fields = _split(text)
        if len(fields) != self.width:
            fields = _FIELD.findall(text)
        if len(fields) != self.width:
            fields = text.split("\t")  # an empty cell, or a space as a word
        return fields if len(fields) == self.width else None

    def is_comment(self, number: int, text: str, inside_sentence: bool) -> bool:
        """Tells a comment from a row whose word is `#` or a hashtag."""
        text = text.strip(" \t")
        if not text.startswith("#"):
            return False
        fields = self.fields(text)
        if fields is None:
            return not inside_sentence or (text.startswith("# ") and "\t" not in text)
        if _METADATA.match(text) and "\t" not in text:
            return True
        if "\t" in text or (inside_sentence and not self._has_tabs):
            return False
        if self.span_columns:
            tags = [fields[index] for index in self.span_columns]
            return not all(is_span_tag(tag) or tag in self._last_values for tag in tags)
        if self._has_tabs or self.names[0] != "word":
            return True
        if fields[0] != "#" or fields[-1] == "#" or fields[-1] in self._last_values:
            return False
        raise CorpusError(
            self.path, number, "this may be a comment or the word '#'; part the columns with tabs"
        )


def _split(text: str) -> list[str]:
    if "\t" not in text:
        return _FIELD.findall(text)
    return [cell for cell in (cell.strip(" ") for cell in text.split("\t")) if cell]


def _split_blocks(paragraphs: Sequence[Sequence[Line]], layout: _Layout) -> Iterator[_Block]:
    block = _Block()
    for paragraph in paragraphs:
        for number, text in paragraph:
            if _DOCSTART.match(text):
                if block.rows:
                    yield block
                    block = _Block()
                block.starts_document = True
            elif layout.is_comment(number, text, bool(block.rows)):
                block.comments.append(text.strip())
            elif fields := layout.fields(text):
                block.rows.append((number, fields))
            else:
                cause = f"expected {layout.width} columns, as on most lines, but found {len(_split(text))}"
                if "\t" not in text and len(_split(text)) > layout.width:
                    cause += "; a word can hold a space only where tabs part the columns"
                raise CorpusError(layout.path, number, cause)
        if block.rows:
            yield block
            block = _Block()


def _is_numbered(blocks: Sequence[_Block]) -> bool:
    """Whether the first column counts up, so that reading it as words would give nonsense without a sign."""
    for block in blocks:
        cells = [fields[0] for _, fields in block.rows]
        if not cells[0].isdecimal() or cells != [str(int(cells[0]) + step) for step in range(len(cells))]:
            return False
    return any(len(block.rows) > 1 for block in blocks)


def _read_words(path: Path, block: _Block, names: Sequence[str]) -> Sentence:
    words = []
    for number, word in block.column(names.index("word")):
        if not word:
            raise CorpusError(path, number, "the word is missing")
        words.append(word)
    sentence = Sentence(words, spaces_from_text(block.comments, words))
    sentence.starts_document = block.starts_document or document_name(block.comments) is not None
    if "tag" in names:
        cells = block.column(names.index("tag"))
        sentence.tags = [known_tag(tag, word) for (_, tag), word in zip(cells, words, strict=True)]
    if "pos" in names:
        sentence.pos = [check_pos(path, number, tag) for number, tag in block.column(names.index("pos"))]
    return sentence


def write_columns(sentences: Sequence[Sentence], names: Sequence[str]) -> Iterator[str]:
    has_documents = sum(sentence.starts_document for sentence in sentences) > 1
    for sentence in sentences:
        if has_documents and sentence.starts_document:
            yield "\t".join("-DOCSTART-" if index == 0 else "O" for index in range(len(names)))
            yield ""
        for cells in zip(*(_column(sentence, name) for name in names), strict=True):
            yield "\t".join(cells)
        yield ""


def _column(sentence: Sentence, name: str) -> list[str]:
    if name == "ents":
        return encode_tags(sentence.ents, sentence.words)
    if key := group_key(name):
        return encode_tags(sentence.groups.get(key), sentence.words)
    values = {"word": sentence.words, "tag": sentence.tags, "pos": sentence.pos}.get(name)
    return [value or "_" for value in values or [""] * len(sentence.words)]
