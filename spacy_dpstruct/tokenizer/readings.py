"""Dividing a token into words: by a table of the treebank's tokens, and by its endings for the others."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..multiwords import common_length
from .places import Place, classes_of, folded

_LONGEST_ENDING = 9
_LONGEST_TOKEN = 60
_MARGIN = 2  # the word types that an ending must get right, beyond those that a shorter one does
_RARE_READING = 0.02  # a reading of a token with a smaller share is taken for a slip


class Reading(NamedTuple):
    """A token's words, as a change at its end: "du" loses "u", and gains "e" and the word "le"."""

    removed: int
    added: tuple[str, ...]  # the end of the first word, and the other words
    is_multiword: bool  # and not just tokens that were written together

    @classmethod
    def of(cls, token: str, forms: Sequence[str], is_multiword: bool) -> "Reading":
        kept = common_length(folded(token), folded(forms[0]))
        return cls(len(token) - kept, (folded(forms[0])[kept:], *map(folded, forms[1:])), is_multiword)

    def forms(self, token: str) -> list[str]:
        """Return the words' forms, in the token's case."""
        stem, ending = token[: len(token) - self.removed], token[len(token) - self.removed :]
        if "".join(self.added) == folded(ending):
            forms, end = [], len(token)
            for form in reversed(self.added[1:]):
                forms.append(token[end - len(form) : end])
                end -= len(form)
            return [token[:end], *reversed(forms)]
        first, *others = map(str.upper, self.added) if token.isupper() and len(token) > 1 else self.added
        return [stem + first if stem or not token[0].isupper() else first[0].upper() + first[1:], *others]


class Readings(NamedTuple):
    """The tokens and endings are folded. None says that the token is one word."""

    by_token: dict[str, Reading | None]
    by_ending: dict[str, Reading | None]
    ambiguous: frozenset[str]  # tokens that are sometimes one word, such as French "des"

    def of(self, token: str) -> Reading | None:
        """Return the reading of a folded token, leaving aside its context."""
        return self.by_token[token] if token in self.by_token else _by_ending(self.by_ending, token)


def _by_ending(endings: dict[str, Reading | None], token: str) -> Reading | None:
    for start in range(max(1, len(token) - _LONGEST_ENDING), len(token)):
        if token[start:] in endings:
            return endings[token[start:]]
    return None


def count_readings(tokens: Iterable[tuple[str, Reading | None]]) -> Readings:
    """Learn the tables from a treebank's tokens, each with its reading."""
    counts: dict[str, Counter[Reading | None]] = defaultdict(Counter)
    for token, reading in tokens:
        if len(token) <= _LONGEST_TOKEN and "@" not in token:
            counts[folded(token)][reading] += 1
    usual = {token: seen.most_common(1)[0][0] for token, seen in counts.items()}
    ambiguous = set()
    for token, seen in counts.items():
        divided = next((reading for reading, _ in seen.most_common() if reading), None)
        if divided and min(seen[None], seen[divided]) >= max(3, _RARE_READING * seen.total()):
            ambiguous.add(token)
            usual[token] = divided
    endings = _endings({token: reading for token, reading in usual.items() if token not in ambiguous})
    by_token = {
        token: reading
        for token, reading in usual.items()
        if reading != _by_ending(endings, token) and not (reading and _is_slip(token, reading, counts[token]))
    }
    return Readings(by_token, endings, frozenset(ambiguous))


def _is_slip(token: str, reading: Reading, seen: Counter[Reading | None]) -> bool:
    """Tell whether a reading may come from a writer's missing space or apostrophe, as "car s" does."""
    return seen[reading] < 3 and token.isalpha() and "".join(reading.forms(token)) == token


def _endings(readings: dict[str, Reading | None]) -> dict[str, Reading | None]:
    """Return the endings whose word types mostly go another way than a shorter ending says."""
    votes: dict[str, Counter[Reading | None]] = defaultdict(Counter)
    for token, reading in readings.items():
        for size in range(1, min(len(token) - 1, _LONGEST_ENDING) + 1):
            votes[token[-size:]][reading if reading and reading.removed <= size else None] += 1
    endings: dict[str, Reading | None] = {}
    for ending in sorted(votes, key=len):
        reading, count = votes[ending].most_common(1)[0]
        if count >= _MARGIN + votes[ending][_by_ending(endings, f" {ending}")]:
            endings[ending] = reading
    return endings


def choice_place(tokens: Sequence[str], at: int) -> Place:
    """Return the features for whether the ambiguous token at this index is several words."""
    near = [tokens[index][:30] if 0 <= index < len(tokens) else "" for index in range(at - 2, at + 3)]
    cases = "".join(classes_of(token[:1]) or "$" for token in near[1:4])
    far_left, left, token, right, far_right = ("@" if "@" in each else folded(each) for each in near)
    features = [
        "",
        f"a{cases}",
        f"b{left}",
        f"c{right}",
        f"d{far_left} {left}",
        f"e{far_left}",
        f"f{far_right}",
        f"g{left[-2:]} {right[-1:]}",
        *(f"h{left[-size:]}" for size in range(1, 5)),
        *(f"i{right[-size:]}" for size in range(1, 4)),
    ]
    return Place(
        at, [f"{token} {feature}" for feature in features] + [f" {each}" for each in features[1:4]], []
    )
