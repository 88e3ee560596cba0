"""spaCy's attribute ruler, which matches each kind of token only once.

spaCy's own tries every pattern at every token. With the rules of `en_core_web_sm`, that takes longer than our
encoder.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.matcher import Matcher
from spacy.pipeline import AttributeRuler
from spacy.strings import get_string_id
from spacy.tokens import Doc

Match = tuple[int, int, int, int]  # the rule's number, its key, and the start and end of the tokens

_TEXTS = ("ORTH", "LOWER", "NORM", "TAG", "POS", "DEP", "LEMMA")
_FLAGS = ("IS_SPACE", "IS_PUNCT", "IS_ALPHA", "IS_DIGIT")
_REMEMBERED = 2**15  # kinds of token, before the ruler starts again


@Language.factory(
    "cached_attribute_ruler",
    default_config={"validate": False, "scorer": {"@scorers": "spacy.attribute_ruler_scorer.v1"}},
)
def make_cached_attribute_ruler(
    nlp: Language, name: str, validate: bool, scorer: Callable | None
) -> "CachedAttributeRuler":
    return CachedAttributeRuler(nlp.vocab, name, validate=validate, scorer=scorer)


class CachedAttributeRuler(AttributeRuler):
    """An `AttributeRuler` with the same rules, files and results."""

    _index: "_Index | None" = None

    def match(self, doc: Doc) -> list[Match]:
        index = self._index
        if index is None or index.matcher is not self.matcher or index.rules != len(self.matcher):
            index = self._index = _Index(self.matcher, len(self.attrs))
        return index.match(doc)


class _Index:
    """Rules that only compare one token's attributes with listed values, and a Matcher for all the others.

    Tokens are of one kind if they differ only in values that no such rule lists.
    """

    def __init__(self, matcher: Matcher, count: int) -> None:
        self.matcher, self.rules = matcher, len(matcher)
        self.simple, self.others = (
            Matcher(matcher.vocab, validate=False),
            Matcher(matcher.vocab, validate=False),
        )
        self.numbers = {get_string_id(str(number)): number for number in range(count)}
        self.listed: dict[str, set[int]] = defaultdict(set, LOWER=set(), TAG=set())
        self.kinds: dict[tuple[int, ...], list[tuple[int, int]]] = {}
        self.cues: set[int] | None = set()  # the other patterns match only in a Doc with one of these words
        for key in filter(matcher.has_key, self.numbers):
            for pattern in matcher.get(key)[1]:
                listed = {name: _listed(name, test) for name, test in pattern[0].items()}
                if len(pattern) > 1 or not all(listed.values()):
                    self.others.add(key, [pattern])
                    cue = _needed_word(pattern)
                    self.cues = None if cue is None or self.cues is None else self.cues | {cue}
                    continue
                self.simple.add(key, [pattern])
                for name, values in listed.items():
                    self.listed[name] |= values

    def match(self, doc: Doc) -> list[Match]:
        if len(self.kinds) > _REMEMBERED:
            self.kinds = {}
        values = dict(zip(self.listed, doc.to_array([*self.listed]).T.tolist(), strict=True))
        has_cue = self.cues is None or not self.cues.isdisjoint(values["LOWER"])
        kinds, matches = self.kinds, self._run(self.others, doc) if has_cue else []
        columns = (
            [each if each in listed else -1 for each in values[name]] for name, listed in self.listed.items()
        )
        for i, kind in enumerate(zip(*columns, strict=True)):
            if (rules := kinds.get(kind)) is None:
                found = self._run(self.simple, doc[i : i + 1]) if len(self.simple) else []
                rules = kinds[kind] = [match[:2] for match in found]
            for number, key in rules:
                matches.append((number, key, i, i + 1))
        return sorted(matches)

    def _run(self, matcher: Matcher, tokens: Any) -> list[Match]:
        found: Any = matcher(tokens, allow_missing=True)
        return [(self.numbers[key], key, start, end) for key, start, end in found]


def _needed_word(pattern: list[dict[str, Any]]) -> int | None:
    """Return the key of a lower-case word without which the pattern cannot match, if it names one."""
    words = (token.get("LOWER") for token in pattern if "OP" not in map(str.upper, map(str, token)))
    return next((get_string_id(word) for word in words if isinstance(word, str)), None)


def _listed(name: str, test: Any) -> set[int]:
    """Return the values that a pattern compares an attribute with, or none if it tests anything else."""
    if name in _FLAGS and isinstance(test, bool):
        return {0, 1}
    if isinstance(test, dict) and test.keys() <= {"IN", "NOT_IN"}:
        texts = [text for each in test.values() for text in each]
    else:
        texts = [test]
    is_plain = name in _TEXTS and all(isinstance(text, str) for text in texts)
    return set(map(get_string_id, texts)) if is_plain else set()
