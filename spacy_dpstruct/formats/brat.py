"""brat's standoff files: a text in NAME.txt, and its spans in NAME.ann."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from .passages import TWO_UTF16_UNITS, Passage, to_characters
from .source import CorpusError, Source, read_lines

_SPAN = re.compile(r"T\S*\s+(\S.*?)\s+([0-9]{1,9} +[0-9]{1,9}(?:; *[0-9]{1,9} +[0-9]{1,9})*)(?:\s(.*))?")
_OTHERS = {"R": "relations", "*": "relations", "E": "events", "A": "attributes", "M": "attributes"}
_OTHERS |= {"N": "links", "#": "notes"}
_DISCONTINUOUS = "with a discontinuous span, which is left out, so that its words are unknown"
# What the tool that wrote the offsets may have counted twice: nothing, CRLF line ends, or emoji.
_DOUBLED = (re.compile("(?!)"), re.compile("\n"), TWO_UTF16_UNITS)


class _Mention(NamedTuple):
    line: int
    id: str
    label: str
    fragments: list[tuple[int, int]]
    text: str

    def covered(self, text: str) -> str:
        return " ".join(text[start:end] for start, end in self.fragments)

    def fits(self, text: str) -> bool:
        return not self.text.strip() or self.covered(text).split() == self.text.split()


def read_brat(source: Source) -> list[Passage]:
    if source.path.suffix == ".txt":
        source = replace(source, path=source.path.with_suffix(".ann"))
    mentions = _read_mentions(source)
    text = "\n".join(line for _, line in read_lines(source.path.with_suffix(".txt"), source.encoding))
    passage = Passage(source, 1, text, lines_are_sentences=True, identity=source.path.name)
    if not mentions:  # brat makes an empty .ann for every text, whether or not anyone has opened it
        source.note(
            None, "the text is read as having no spans; remove the files of texts that nobody labelled"
        )
    for mention in _recount(source, mentions, text):
        fragments = sorted(mention.fragments)
        with source.at(mention.line):
            span = passage.checked_span(fragments[0][0], fragments[-1][1], mention.label, mention.line)
        # brat also writes a span in fragments where it only runs over a line's end.
        if any(text[end:start].strip() for (_, end), (start, _) in pairwise(fragments)):
            passage.unknown += fragments
            words = " ... ".join(text[start:end] for start, end in fragments)
            source.note(mention.line, _DISCONTINUOUS, f"{mention.id} ({words})")
        else:
            passage.spans.append(span)
            passage.span_lines[span] = mention.line
    return [passage] if text.strip() else []


def _read_mentions(source: Source) -> list[_Mention]:
    mentions = []
    for number, line in source.lines():
        if match := _SPAN.fullmatch(line.strip()):
            offsets = list(map(int, re.findall("[0-9]+", match[2])))
            fragments = list(zip(offsets[::2], offsets[1::2], strict=True))
            mentions.append(_Mention(number, line.split()[0], match[1], fragments, match[3] or ""))
        elif re.match(r"\s*(?:[REAMN]\S*[0-9]|[*#])", line):
            source.note_unread(_OTHERS[line.lstrip()[0]])
        elif line.strip():
            cause = "expected an id such as T1, a tab, a label with its start and end, a tab and the text"
            raise CorpusError(source.path, number, cause)
    return mentions


def _recount(source: Source, mentions: Sequence[_Mention], text: str) -> list[_Mention]:
    """The mentions with offsets into `text`, which has LF line ends and no byte-order mark.

    Each mention repeats its text, which shows how the offsets were counted.
    """
    misfits = []
    for doubled in _DOUBLED:
        convert = to_characters(text, doubled)
        for mark in (0, 1):
            moved = [
                each._replace(fragments=[(convert(a - mark), convert(b - mark)) for a, b in each.fragments])
                for each in mentions
            ]
            misfits.append([each for each in moved if not each.fits(text)])
            if not misfits[-1]:
                return moved
    wrong = min(misfits, key=len)[0]
    cause = f"{wrong.id} covers {wrong.covered(text)!r}, but says {wrong.text!r}; was the .txt file edited?"
    raise CorpusError(source.path, wrong.line, cause)
