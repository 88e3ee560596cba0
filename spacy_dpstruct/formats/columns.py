"""Files with a word on each line and an empty line between sentences."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from spacy.parts_of_speech import IDS as UNIVERSAL_POS

from ..trees.flat import known_tag, preorder_key
from .column_layout import ADVICE, REST, Block, Layout, group_key, parse_columns
from .passages import Passage
from .sentence import Sentence, SpanLayer, document_name, space_between_sentences, spaces_from_text
from .source import CorpusError, Source
from .span_tags import OUTSIDE, decode_tags, encode_tags, is_entity_layer, is_span_tag, span_labels
from .webanno import HEADER, read_webanno

_WORD_HEADINGS = re.compile(r"(?i)(?:word|token|tok|form|text)s?")
_TAG_HEADINGS = re.compile(r"(?i)(?:\w+_)?(?:tag|[ux]?pos|label|ner?|entit(?:y|ie)|lemma|iob|bio)s?")
_NO_SPACE = re.compile(r"\b(?:SpaceAfter=No|NoSpaceAfter)\b")
_SENTENCE_END = "EndOfSentence"


def check_pos(path: Path, line: int, tag: str) -> str:
    """A universal POS tag, or "" for an unknown one."""
    if tag in ("_", "?"):
        return ""
    if tag not in UNIVERSAL_POS:
        cause = f"{tag!r} is not a universal POS tag such as NOUN; other tag sets go in the tag (XPOS) column"
        raise CorpusError(path, line, cause)
    return tag


def read_columns(source: Source) -> Sequence[Sentence | Passage]:
    names = parse_columns(source.options.columns) if source.options.columns else None
    paragraphs = list(source.blocks())
    lines = [line for paragraph in paragraphs for line in paragraph]
    if lines and lines[0][1].startswith(HEADER) and names is None:
        return read_webanno(source, lines)
    layout = Layout(source.path, lines, names)
    blocks = list(layout.blocks(paragraphs))
    if not blocks:
        return []
    _check_header(source, blocks, layout)
    _check_words(source.path, blocks, layout)
    _check_unread(source, blocks, layout)
    blocks = [part for block in blocks for part in _divide(source, block, layout) if part.rows]
    sentences = [_read_words(source.path, block, layout.names) for block in blocks]
    if "misc" not in layout.names:
        space_between_sentences(sentences)
    for index in layout.span_columns:
        layers = decode_tags(source, [block.column(index) for block in blocks], ADVICE)
        key = group_key(layout.names[index])
        for sentence, layer in zip(sentences, layers, strict=True):
            if not key:
                sentence.ents = layer
            elif earlier := sentence.groups.get(key):
                spans = sorted(dict.fromkeys(earlier.spans + layer.spans), key=preorder_key)
                sentence.groups[key] = SpanLayer(spans, sorted({*earlier.unknown, *layer.unknown}))
            else:
                sentence.groups[key] = layer
    return sentences


def _cells(blocks: Sequence[Block], index: int) -> list[str]:
    return [fields[index] if index < len(fields) else "" for block in blocks for _, fields in block.rows]


def _check_header(source: Source, blocks: Sequence[Block], layout: Layout) -> None:
    """A header has a name for words among its cells, and no cell that its column repeats."""
    number, first = blocks[0].rows[0]
    if source.options.header or len(first) < 2 or not any(map(_WORD_HEADINGS.fullmatch, first)):
        return
    others = [index for index, cell in enumerate(first) if not _WORD_HEADINGS.fullmatch(cell)]
    if any(is_span_tag(first[index]) or _cells(blocks, index).count(first[index]) > 1 for index in others):
        return
    cause = f"looks like a header ({' '.join(first[:3])}); --header leaves it out"
    if any(span_labels(_cells(blocks, index)[1:]) for index in layout.span_columns):
        raise CorpusError(source.path, number, f"this line {cause}")
    if any(map(_TAG_HEADINGS.fullmatch, first)):
        source.refuse(number, f"this line {cause}")
    else:
        source.note(None, f"line {number} is read as a word, but {cause}")


def _check_words(path: Path, blocks: Sequence[Block], layout: Layout) -> None:
    """Refuses a first column of numbers, since reading it as words would give nonsense without a sign."""
    if layout.is_named or layout.width < 3:
        return
    if all(map(_counts_up, blocks)) and any(len(block.rows) > 1 for block in blocks):
        cause = f"the first column numbers the words{ADVICE}, as in --columns _,word,ents"
    elif _sentence_ids(_cells(blocks, 0)):
        cause = f"the first column numbers the sentences{ADVICE}, as in --columns sent,word,ents"
    else:
        return
    raise CorpusError(path, blocks[0].rows[0][0], cause)


def _counts_up(block: Block) -> bool:
    cells = _cells([block], 0)
    return cells[0].isdecimal() and cells == [str(int(cells[0]) + step) for step in range(len(cells))]


def _sentence_ids(cells: Sequence[str]) -> list[str]:
    """One id for each run of cells, if all have a digit and most repeat the one above or are empty."""
    runs = [cell for cell, _ in groupby(filter(None, cells))]
    is_ids = cells[0] and 2 * len(runs) <= len(cells) and all(re.search(r"\d", cell) for cell in runs)
    return runs if is_ids else []


def _check_unread(source: Source, blocks: Sequence[Block], layout: Layout) -> None:
    """Refuse unread columns that hold spans or mark sentences, and name the --columns that reads them."""
    width = max(len(fields) for block in blocks for _, fields in block.rows)
    names = [*layout.names, *["_"] * (width - len(layout.names))]
    layers, empty_layers = [], []
    for index in (index for index, name in enumerate(names) if name == "_"):
        cells = _cells(blocks, index)
        is_declined = layout.is_declined(index)
        ids = _sentence_ids(cells)
        if not is_declined and is_entity_layer(cells):
            layers.append(index)
        elif "sent" not in names and len(set(ids)) == len(ids) > len(blocks):
            advice = _advise(layout.names, {index: "sent"})
            # Between empty lines, a column that --columns leaves out may count lines or pages.
            report = source.note if is_declined and len(blocks) > 1 else source.refuse
            report(None, f"column {index + 1} numbers the sentences, but is not read; {advice} reads it")
        elif not is_declined and any(_SENTENCE_END in cell for cell in cells):
            advice = _advise(layout.names, {index: "misc"})
            source.refuse(None, f"column {index + 1} marks sentence ends, but is not read; {advice} reads it")
        elif len(set(cells)) > 1:
            source.note_unread(f"column {index + 1}", filter(None, cells))
        elif cells[0] == OUTSIDE and not is_declined:
            empty_layers.append(index)  # in other files of the corpus it may have spans
    if layers and not source.options.without_gold:
        alone = _advise(layout.names, {}) + f",_{REST}" * (width > len(layout.names))
        both = _advise(layout.names, dict.fromkeys([*layers, *empty_layers, *layout.span_columns], "spans"))
        places = " and ".join(f"column {index + 1}" for index in layers)
        cause = f"the span tags in {places} are not read; {alone} leaves them out"
        if layout.span_columns:
            source.refuse(None, f"{cause}, and {both} reads all layers into one span group")
        else:
            source.note(None, f"{cause}, and {both} reads them")


def _advise(names: Sequence[str], changes: dict[int, str]) -> str:
    columns = dict(enumerate(names)) | changes
    advice = ",".join(columns.get(index, "_") for index in range(max(columns) + 1))
    return "--columns " + re.sub(r"(,spans){3,}$", f",spans{REST}", advice)


def _divide(source: Source, block: Block, layout: Layout) -> Iterator[Block]:
    """The block's sentences, as its `sent` and `misc` columns mark them, without rows that lack a word."""
    word, sent, misc = (
        layout.names.index(name) if name in layout.names else None for name in ("word", "sent", "misc")
    )
    part, current, has_ended = Block(block.starts_document, block.comments), "", False
    for number, fields in block.rows:
        given = fields[sent] if sent is not None else ""
        if has_ended or (part.rows and given and given != current):
            yield part
            part = Block()
        current, has_ended = given or current, misc is not None and _SENTENCE_END in fields[misc]
        if fields[word or 0]:
            part.rows.append((number, fields))
        elif all(fields[index] in (OUTSIDE, source.options.outside) for index in layout.span_columns):
            source.note(number, "left out because the word is missing")
        else:
            raise CorpusError(source.path, number, "the word is missing")
    yield part


def _read_words(path: Path, block: Block, names: Sequence[str]) -> Sentence:
    words = _cells([block], names.index("word"))
    sentence = Sentence(words, spaces_from_text(block.comments, words))
    sentence.starts_document = block.starts_document or document_name(block.comments) is not None
    if "misc" in names:
        sentence.spaces = [not _NO_SPACE.search(cell) for cell in _cells([block], names.index("misc"))]
    if "tag" in names:
        sentence.tags = list(map(known_tag, _cells([block], names.index("tag")), words))
    if "pos" in names:
        sentence.pos = [check_pos(path, number, tag) for number, tag in block.column(names.index("pos"))]
    return sentence


def write_columns(sentences: Sequence[Sentence], names: Sequence[str]) -> Iterator[str]:
    if names[-1] == REST:
        key, names = group_key(names[-2]), names[:-1]
        depth = max((len(_flat_layers(each.groups.get(key))) for each in sentences), default=0)
        names = [*names, *[names[-1]] * (depth - names.count(names[-1]))]
    has_documents = sum(sentence.starts_document for sentence in sentences) > 1
    for number, sentence in enumerate(sentences, start=1):
        if has_documents and sentence.starts_document:
            yield "\t".join("-DOCSTART-" if index == 0 else "O" for index in range(len(names)))
            yield ""
        columns = {name: iter(_columns(sentence, number, name, names.count(name))) for name in set(names)}
        for cells in zip(*(next(columns[name]) for name in names), strict=True):
            yield "\t".join(cells)
        yield ""


def _columns(sentence: Sentence, number: int, name: str, count: int) -> list[list[str]]:
    """The cells of each of the `count` columns that have this name."""
    words, key = sentence.words, group_key(name)
    if name == "ents" or (key and key not in sentence.groups):
        return [encode_tags(None if key else sentence.ents, words)] * count
    if key:
        layers = _flat_layers(sentence.groups[key]) + [[]] * count
        # The last column takes what is left, and refuses it if it overlaps.
        layers[count - 1 :] = [[span for layer in layers[count - 1 :] for span in layer]]
        return [encode_tags(SpanLayer(spans, sentence.groups[key].unknown), words) for spans in layers]
    values = {
        "word": words,
        "tag": sentence.tags,
        "pos": sentence.pos,
        "sent": [str(number)] * len(words),
        "misc": ["" if space else "SpaceAfter=No" for space in sentence.spaces or ()],
    }.get(name)
    return [[value or "_" for value in values or [""] * len(words)]] * count


def _flat_layers(group: SpanLayer | None) -> list[list[tuple[int, int, str]]]:
    """The spans in as few layers without overlaps as can hold them, the outermost first."""
    layers: list[list[tuple[int, int, str]]] = []
    for span in sorted(group.spans if group else (), key=preorder_key):
        if layer := next((layer for layer in layers if layer[-1][1] <= span[0]), None):
            layer.append(span)
        else:
            layers.append([span])
    return layers
