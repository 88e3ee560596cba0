"""What the offsets of a JSON file count, judged by whether its spans are whole words."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from .json_layouts import Mark, Record
from .passages import TWO_UTF16_UNITS, to_characters
from .source import Source

UNITS = ("characters", "utf16", "bytes")
ADVICE = "; offsets count characters from 0 and ends are exclusive; see --offsets and --inclusive-ends"

# Thai to Hangul, Khmer, and Chinese, Japanese and Korean: there a name often ends between two letters.
_UNSPACED = re.compile(
    "[\u0e00-\u11ff\u1780-\u17ff\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]"
)


def count_in_characters(source: Source, records: Sequence[tuple[int, Record]]) -> None:
    """Give each record's marks offsets in characters, with exclusive ends, or refuse the file.

    records: each with its number in the file.
    """
    options = source.options
    marked = [(number, record) for number, record in records if record.marks]
    for _, record in marked if options.inclusive_ends else ():
        record.marks = _recount(record, "characters", is_inclusive=True)
    units = options.offsets or _guess_units(source, [record for _, record in marked])
    own_units = [units or UNITS[record.counts_utf16] for _, record in marked]
    recounted = [_recount(record, unit) for (_, record), unit in zip(marked, own_units, strict=True)]
    _check_reading(source, marked, own_units, recounted)
    for (number, record), marks in zip(marked, recounted, strict=True):
        if any(-1 in mark[:2] for mark in marks) and units == "bytes":
            raise source.error(number, "an offset in bytes lies inside a character")
        record.marks = marks


def is_quoted(covered: str, quote: str) -> bool:
    # Label Studio writes a line break in a span's text as a backslash and an n.
    return covered.strip() in (quote.strip(), quote.replace("\\n", "\n").strip())


def _guess_units(source: Source, records: Sequence[Record]) -> str | None:
    """Return the units in which more of the spans after an emoji are whole words, or None for a tie."""
    lead, is_surprising = 0, False
    for record in records:
        if TWO_UTF16_UNITS.search(record.text):
            gain = sum(_fits(record.text, mark) for mark in _recount(record, "utf16"))
            gain -= sum(_fits(record.text, mark) for mark in record.marks or ())
            lead, is_surprising = lead + gain, is_surprising or (gain > 0 and not record.counts_utf16)
    if lead > 0 and is_surprising:
        source.note(
            None,
            "the offsets seem to count UTF-16 units, two for an emoji, and are read so; "
            "--offsets utf16 or --offsets characters settles it",
        )
    return None if lead == 0 else UNITS[lead > 0]


def _check_reading(
    source: Source,
    records: Sequence[tuple[int, Record]],
    units: Sequence[str],
    recounted: Sequence[Sequence[Mark]],
) -> None:
    """Refuse offsets that miss the words throughout, and name the options under which they would fit."""
    options = source.options
    spans = [
        (number, record.text, mark)
        for (number, record), marks in zip(records, recounted, strict=True)
        for mark in marks
    ]
    is_wrong = [not _is_possible(text, mark) for _, text, mark in spans]
    if not any(is_wrong):
        return
    number, text, first = spans[is_wrong.index(True)]
    example = f"as {first.start}:{first.end} does with {text[first.start : first.end]!r}"
    cause = f"{sum(is_wrong):,} of {len(spans):,} spans miss their words, {example}"
    for in_bytes, is_inclusive in (False, True), (True, False), (True, True):
        if (in_bytes and options.offsets) or (is_inclusive and options.inclusive_ends):
            continue
        others = (
            mark
            for (_, record), unit in zip(records, units, strict=True)
            for mark in _recount(record, "bytes" if in_bytes else unit, is_inclusive)
        )
        # For each span that this reading moves: whether it was wrong, and whether it then fits.
        moved = [
            (was_wrong, _fits(text, other))
            for (_, text, mark), was_wrong, other in zip(spans, is_wrong, others, strict=True)
            if other != mark
        ]
        mended = moved.count((True, True))
        # One span that stops a letter short may be meant, as a name without its genitive s is.
        if (
            mended > is_inclusive
            and 3 * mended >= len(moved)
            and sum(fits for _, fits in moved) >= 0.9 * len(moved)
        ):
            advice = " ".join(["--offsets bytes"] * in_bytes + ["--inclusive-ends"] * is_inclusive)
            source.refuse(number, f"{cause}; they fit with {advice}")
            return
    if sum(is_wrong) >= 3 and 2 * sum(is_wrong) > len(spans):
        source.refuse(number, f"{cause}; do the offsets count from 1, or were the texts changed afterwards?")


def _recount(record: Record, units: str, is_inclusive: bool = False) -> list[Mark]:
    """Return the record's marks in characters, if its offsets count these units."""
    text, marks = record.text, [mark._replace(end=mark.end + is_inclusive) for mark in record.marks or ()]
    if units == "characters" or text.isascii():
        return marks
    if units == "utf16":
        convert = to_characters(text, TWO_UTF16_UNITS)
    else:
        starts = list(accumulate((len(character.encode()) for character in text), initial=0))

        def convert(offset: int) -> int:
            index = bisect_left(starts, offset)
            return index if index == len(starts) or starts[index] == offset else -1

    return [mark._replace(start=convert(mark.start), end=convert(mark.end)) for mark in marks]


def _is_possible(text: str, mark: Mark) -> bool:
    """Whether the span lies in the text and is what it quotes, or without a quote, cuts no word."""
    if not 0 <= mark.start < mark.end <= len(text):
        return False
    if mark.text is not None:
        return is_quoted(text[mark.start : mark.end], mark.text)
    return not any(
        0 < edge < len(text) and all(map(_is_in_word, text[edge - 1 : edge + 1])) for edge in mark[:2]
    )


def _fits(text: str, mark: Mark) -> bool:
    """Whether the span is possible, and needs no whitespace trimmed from its edges."""
    covered = text[mark.start : mark.end]
    return _is_possible(text, mark) and (mark.text is not None or covered == covered.strip())


def _is_in_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" and not _UNSPACED.match(character)
