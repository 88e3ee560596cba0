"""The text of a converted treebank as it was written: with its multiword tokens and its paragraphs.

A converted Doc has the treebank's words as its text, "de le" for "du", and keeps the rest in its record.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from spacy.tokens import Doc, Span

from ..multiwords import mark_multiwords, share_characters
from .sentence import SOURCE_KEY, Multiword, Sentence, checksum

_RANGE = re.compile(r"(\d+)-(\d+)\t([^\t]*)")
_NEW_PARAGRAPH = re.compile(r"#\s*new(par|doc)\b")
_LAYERS: list[Any] = ["LEMMA", "TAG", "POS", "MORPH", "HEAD", "DEP", "SENT_START"]
_LAYERS += ["ENT_IOB", "ENT_TYPE", "ENT_KB_ID", "ENT_ID"]


class WrittenToken(NamedTuple):
    text: str
    words: range  # in its sentence
    has_space: bool


def records_of(doc: Doc) -> Sequence[dict[str, Any]]:
    """Return what CoNLL-U said of each sentence, if the Doc came from there and still has those words."""
    source = doc.user_data.get(SOURCE_KEY, {})
    is_current = source.get("conllu") and source["checksum"] == checksum([token.text for token in doc])
    return source["conllu"] if is_current else ()


def starts_paragraph(record: dict[str, Any]) -> bool:
    return any(map(_NEW_PARAGRAPH.match, record["comments"]))


def _multiwords_in(record: dict[str, Any]) -> Iterator[Multiword]:
    for _, line in record["others"]:
        if match := _RANGE.match(line):
            yield Multiword(int(match[1]) - 1, int(match[2]), match[3])


def written_tokens(sentence: Sentence) -> Iterator[WrittenToken]:
    multiwords = sentence.multiwords if sentence.conllu is None else _multiwords_in(sentence.conllu)
    by_start, start = {multiword.start: multiword for multiword in multiwords}, 0
    while start < len(sentence.words):
        _, end, text = by_start.get(start, (start, start + 1, sentence.words[start]))
        yield WrittenToken(text, range(start, end), sentence.spaces is None or sentence.spaces[end - 1])
        start = end


def written_text(sentences: Iterable[Sentence]) -> str:
    """Return the sentences' raw text, with a blank line before each paragraph but the first."""
    pieces: list[str] = []
    for sentence in sentences:
        if pieces and sentence.conllu is not None and starts_paragraph(sentence.conllu):
            pieces[-1] = "\n\n"
        for token in written_tokens(sentence):
            pieces += token.text, " " * token.has_space
    return "".join(pieces)


def as_written(doc: Doc) -> Doc:
    """Return the Doc with its multiword tokens as the learnt tokenizer makes them. It has as many Tokens."""
    multiwords, offset = [], 0
    for record in () if doc.has_unknown_spaces else records_of(doc):
        multiwords += [(offset + start, offset + end, text) for start, end, text in _multiwords_in(record)]
        offset += len(record["misc"])
    if not multiwords:
        return doc
    words, spaces = [token.text for token in doc], [bool(token.whitespace_) for token in doc]
    marks = []
    for start, end, text in multiwords:
        forms, has_space = words[start:end], spaces[end - 1]
        if len(forms) == len(text) + 1 and has_space:
            text, has_space = f"{text} ", False
        if shares := share_characters(text, forms):
            words[start:end], spaces[start:end] = shares, [*[False] * (len(forms) - 1), has_space]
            marks.append((start, forms))
    written = Doc(doc.vocab, words, spaces)
    written.from_array(_LAYERS, doc.to_array(_LAYERS))  # type: ignore[arg-type]
    for key, group in doc.spans.items():
        written.spans[key] = [
            Span(written, each.start, each.end, each.label, kb_id=each.kb_id) for each in group
        ]
    written.cats, is_same_text = doc.cats, written.text == doc.text
    for key, value in doc.user_data.items():
        # What is kept by its offset, such as a teacher's marginals, would lie on other words.
        if is_same_text or not (isinstance(key, tuple) and isinstance(key[2:3] and key[2], int)):
            written.user_data[key] = value
    mark_multiwords(written, marks)
    return written
