"""Lists of phrases, and where they occur among words."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path


def read_phrases(path: str | Path) -> list[str]:
    """A phrase a line."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"The word list {path} must be saved as UTF-8: {error}") from None
    if any("\0" in line for line in lines):
        raise ValueError(f"The word list {path} must be saved as UTF-8: it holds NUL characters.")
    return [line.strip() for line in lines if line.strip()]


def joined(phrase: str) -> str:
    """Phrases are compared without their spaces, so they match however a tokenizer has divided them."""
    return "".join(phrase.split())


class Phrases:
    """A sorted list of phrases, searched by prefix."""

    def __init__(self, phrases: Iterable[str] = ()) -> None:
        self.sorted = sorted(set(map(joined, phrases)) - {""})

    def find(self, words: Sequence[str], limit: int = 1000) -> Iterator[tuple[int, int, str]]:
        """The start, end and text of every occurrence of at most `limit` words, by start and then end."""
        phrases, count = self.sorted, len(self.sorted)
        for start in range(len(words)):
            text, place = "", 0
            for end in range(start + 1, min(start + limit, len(words)) + 1):
                text += words[end - 1]
                place = bisect.bisect_left(phrases, text, place)
                if place == count or not phrases[place].startswith(text):
                    break
                if phrases[place] == text:
                    yield start, end, text

    def find_longest(self, words: Sequence[str]) -> Iterator[tuple[int, int]]:
        """From left to right, the longest occurrence that does not overlap the one before."""
        taken = 0
        for start, end in {start: end for start, end, _ in self.find(words)}.items():
            if start >= taken:
                yield start, (taken := end)
