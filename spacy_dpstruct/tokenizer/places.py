"""The rules that propose where a token might end, and the features by which the model chooses.

A text is divided into stretches without whitespace, and a stretch into pieces: runs of letters, runs of
digits, and single other characters. A token may end only between two pieces. Saved models hold the features.
"""

import functools
import re
import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "IDEOGRAPHIC")
_JOINER = "\u200d"
_FOLDED = str.maketrans("‘’“”\u00a0\u202f123456789", "''\"\"  000000000")
_ADDRESS = re.compile(r"[\w.]@\w|://|www\.")
_LAST_WORD = re.compile(r"\b\w[\w.]*$")
_PIECE = re.compile(r" ?(?:[aA][aAmj]*|0+m*|.[mj]*)")
_EMOJI = r"(?:ff?|e)(?:m|j[ef]?)*"
_LONGEST = 24  # characters of a piece that a feature holds
_REACH = 6  # pieces on each side of a place that a feature may hold


class _Classes(dict[int, str]):
    """Maps each character to a letter for its class, so that the rules can be regular expressions.

    a, A: a letter. h: a letter of a script without spaces. 0: a digit. m: a mark that belongs to the
    character before it. j: the joiner. e: an emoji. f: half a flag. p: any other sign. n: whitespace, except
    for the spaces that a token may hold.
    """

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character.isspace():
            found = " " if character in " \u00a0\u202f" else "n"
        elif category[0] == "M" or 0x1F3FB <= code <= 0x1F3FF or character in "\u00ad\u200c":
            found = "m"
        elif category[0] == "L":
            is_unspaced = unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS)
            found = "h" if is_unspaced else "A" if character.isupper() else "a"
        elif category == "So" and code >= 0x2600:
            found = "f" if 0x1F1E6 <= code <= 0x1F1FF else "e"
        else:
            found = "0" if category == "Nd" else "j" if character == _JOINER else "p"
        self[code] = found
        return found


_CLASSES = _Classes()


def classes_of(text: str) -> str:
    return text.translate(_CLASSES)


def folded(text: str) -> str:
    """Return a text of the same length in lower case, with straight quotation marks and one digit."""
    lower = text.lower()
    if lower.isalpha() and len(lower) == len(text):  # as most words are
        return lower
    return (lower if len(lower) == len(text) else text).translate(_FOLDED)


class Place(NamedTuple):
    """Where a token might end."""

    offset: int
    features: list[str]  # for a token's end here
    pair_features: list[str]  # for an end both here and at the place before


class Rules(NamedTuple):
    """What the rules need to know of a language."""

    unspaced: bool = False  # a token may end between any two letters of a script without spaces
    joins: tuple[str, ...] = ()  # the classes on both sides of a space that a token may hold, as in "00"
    exceptions: Collection[str] = frozenset()  # abbreviations and emoticons that spaCy keeps whole, folded

    def stretches(self, text: str) -> Iterator[tuple[int, int, str | None]]:
        """Yield the start and end of each stretch, and the class of what comes next if it has any places.

        What comes next tells whether a full stop ends the sentence. An emoji is always a stretch.
        """
        classes = self._classes(text)
        for match in _stretch_pattern(self.joins).finditer(classes):
            start, end = match.span()
            yield start, end, None if match.lastindex else classes[end : end + _LONGEST].lstrip(" ")[:1]

    def _classes(self, text: str) -> str:
        return classes_of(text) if self.unspaced else classes_of(text).replace("h", "a")

    def places(self, stretch: str, coming: str) -> list[Place]:
        """Return the places of a stretch, with offsets from its start."""
        classes, whole = self._classes(stretch), folded(stretch)
        spans = [match.span() for match in _PIECE.finditer(classes)]
        pieces = [whole[start:end][-_LONGEST:] for start, end in spans]
        shapes = [_shape(whole[start:end], classes[start:end]) for start, end in spans]
        kind = "@" * bool(_ADDRESS.search(whole))
        if kind:  # the model must not keep anyone's address
            pieces = list(shapes)
        pieces, shapes = ["^", "^", *pieces, "$", "$"], ["^", "^", *shapes, "$", "$"]
        kinds = "^^" + "".join(classes[start] for start, _ in spans) + "$$"  # these cover unseen signs
        places = []
        for at, (offset, _) in enumerate(spans[1:], 3):
            far_left, left, right, far_right = pieces[at - 2 : at + 2]
            far_left_shape, left_shape, right_shape, far_right_shape = shapes[at - 2 : at + 2]
            low, high = max(1, at - _REACH), at + _REACH
            shape = f"{left_shape}|{right_shape}"
            features = [
                "a",
                f"b{kind}{shape}",
                f"c{far_left_shape} {shape}",
                f"d{shape} {far_right_shape}",
                f"e{far_left_shape} {shape} {far_right_shape}",
                f"f{left}|{right_shape}",
                f"g{left_shape}|{right}",
                f"h{left}|{right}",
                f"i{far_left} {left}|{right}",
                f"j{left}|{right} {far_right}",
                f"k{far_left} {left}|{right_shape}",
                f"l{left_shape}|{right} {far_right}",
                f"m{left}|{right} {far_right_shape}",
                f"n{far_left} {left}|{right} {far_right}",
                f"o{left[-2:]}|{right_shape}",
                f"p{left_shape}|{right[:2]}",
                f"q{min(len(left), 6)}{shape}{min(len(right), 6)} {far_right_shape}",
                f"r{''.join(shapes[low:at])}|{''.join(shapes[at:high])}",
                f"s{''.join(pieces[low:at])}|{right}",
                f"t{left}|{''.join(pieces[at:high])}",
                f"v{kind}{right_shape} {far_right_shape}",
                f"F{kinds[at - 1 : at + 1]}",
                f"G{kinds[at - 2 : at + 2]}",
                f"E{whole in self.exceptions}",
            ]
            if right == ".":
                word = _LAST_WORD.search("".join(pieces[low : at + 1]))
                is_known = word is not None and word[0] in self.exceptions
                features += [f"w{is_known} {far_right_shape} {coming}", f"x{is_known} {min(len(left), 4)}"]
            if far_right == "$":
                features += [f"y{far_left_shape} {shape} {coming}", f"z{left}|{right} {coming}"]
            pairs = [f"B{left_shape}", f"C{far_left_shape} {shape}", f"D{kind}{left}"] if at > 3 else []
            places.append(Place(offset, features, pairs))
        return places


def _shape(piece: str, classes: str) -> str:
    """Return a sign itself, or else the classes of the piece's first two characters."""
    return piece if classes[-1] == "p" else classes[:2]


@functools.cache
def _stretch_pattern(joins: tuple[str, ...]) -> re.Pattern[str]:
    """Return the pattern of a stretch. Its group matches those that are one piece, as most words are."""
    spaces = "|".join(f"(?<={left}) (?={right})" for left, right in map(_escaped, joins)) or "(?!)"
    return re.compile(rf"({_EMOJI}|[aA][aAmj]*+(?![^ nef]|{spaces}))|[^ nef]++(?:(?:{spaces})[^ nef]++)*+")


def _escaped(classes: str) -> list[str]:
    return list(map(re.escape, classes))
