"""spaCy's attribute ruler, which matches each kind of token only once.

spaCy's own tries every pattern at every token. With the rules of `en_core_web_sm`, that takes longer than our
encoder.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.matcher import Matcher
from spacy.pipeline import AttributeRuler
from spacy.strings import get_string_id
from spacy.tokens import Doc

from .._compat import token_attribute_setter

Match = tuple[int, int, int, int]  # the rule's number, its key, and the start and end of the tokens

_TEXTS = ("ORTH", "LOWER", "NORM", "TAG", "POS", "DEP", "LEMMA")
_FLAGS = ("IS_SPACE", "IS_PUNCT", "IS_ALPHA", "IS_DIGIT")
_REMEMBERED = 2**15  # kinds of token and words, before the ruler starts again


@Language.factory(
    "cached_attribute_ruler",
    default_config={"validate": False, "scorer": {"@scorers": "spacy.attribute_ruler_scorer.v1"}},
)
def make_cached_attribute_ruler(
    nlp: Language, name: str, validate: bool, scorer: Callable | None
) -> "CachedAttributeRuler":
    """Make a faster `attribute_ruler`, which matches the one-token rules once for each kind of token.

    It is a subclass of spaCy's, with the same files and results. To use it in a saved pipeline, change the
    `factory` in that pipeline's `config.cfg`.

    Args:
        validate: Check each pattern when it is added, as in spaCy.
        scorer: The function that scores the attributes, as in spaCy.

    Examples:
        ```ini
        [components.attribute_ruler]
        factory = "cached_attribute_ruler"
        ```
    """
    return CachedAttributeRuler(nlp.vocab, name, validate=validate, scorer=scorer)


class CachedAttributeRuler(AttributeRuler):
    """An `AttributeRuler` with the same rules, files and results."""

    _index: "_Index | None" = None

    def match(self, doc: Doc) -> list[Match]:
        index = self._index
        if index is None or index.matcher is not self.matcher or index.rules != len(self.matcher):
            index = self._index = _Index(self.matcher, len(self.attrs))
        return index.match(doc)

    def set_annotations(self, doc: Doc, matches: list[Match]) -> None:
        set_attributes = token_attribute_setter()
        for match in matches:
            number, _, start, end = match
            if start < end and self.indices[number] == 0:  # most rules, and they need no Span
                set_attributes(doc[start], self.attrs[number])
            else:
                super().set_annotations(doc, [match])


class _Index:
    """A ruler's patterns in two Matchers, each of which seldom has to run.

    A simple pattern compares one token's attributes with listed values. Tokens are of one kind if they differ
    only in values that no such pattern lists, and each kind is matched once. The other patterns run only on a
    Doc that has all the cues of one: the values that it needs, and words that match its expressions.
    """

    def __init__(self, matcher: Matcher, count: int) -> None:
        self.matcher, self.rules = matcher, len(matcher)
        self.numbers = {get_string_id(str(number)): number for number in range(count)}
        self.simple, self.others = (Matcher(matcher.vocab, validate=False) for _ in range(2))  # type: ignore[attr-defined]
        self.listed: dict[str, set[int]] = defaultdict(set)
        self.kinds: dict[tuple[int, ...], list[tuple[int, int]]] = {}
        self.cues: set[_Cues] = set()
        for key in filter(matcher.has_key, self.numbers):
            for pattern in matcher.get(key)[1]:
                listed = {name: _listed(name, test) for name, test in pattern[0].items()}
                if len(pattern) == 1 and listed and all(listed.values()):
                    self.simple.add(key, [pattern])
                    for name, values in listed.items():
                        self.listed[name] |= values
                else:
                    self.others.add(key, [pattern])
                    self.cues.add(_cues_of(pattern))
        self.cued = {"LOWER", *(name for own in self.cues for name, _ in own.values)}
        self.expressions = {each for own in self.cues for each in own.expressions}
        self.unmatched: set[int] = set()  # lower-case words that match no expression
        self.names = list({"TAG", *self.listed, *self.cued})

    def match(self, doc: Doc) -> list[Match]:
        if len(self.kinds) + len(self.unmatched) > _REMEMBERED:
            self.kinds, self.unmatched = {}, set()
        values = dict(zip(self.names, doc.to_array([*self.names]).T.tolist(), strict=True))
        kinds, matches = self.kinds, self._run(self.others, doc) if self._has_cue(doc, values) else []
        columns = [
            [each if each in own else -1 for each in values[name]] for name, own in self.listed.items()
        ]
        for i, kind in enumerate(zip(*columns, strict=True)):
            if (rules := kinds.get(kind)) is None:
                rules = kinds[kind] = [match[:2] for match in self._run(self.simple, doc[i : i + 1])]
            for number, key in rules:
                matches.append((number, key, i, i + 1))
        return sorted(matches)

    def _has_cue(self, doc: Doc, values: dict[str, list[int]]) -> bool:
        present = {name: set(values[name]) for name in self.cued}
        expressions = [
            own.expressions for own in self.cues if all(key in present[name] for name, key in own.values)
        ]
        unknown = present["LOWER"] - self.unmatched if expressions else set()
        texts = {key: doc.vocab.strings[key] for key in unknown}
        words = {
            key: text for key, text in texts.items() if any(each.search(text) for each in self.expressions)
        }
        self.unmatched.update(unknown.difference(words))
        return any(all(any(map(each.search, words.values())) for each in own) for own in expressions)

    def _run(self, matcher: Matcher, tokens: Any) -> list[Match]:
        found: Any = matcher(tokens, allow_missing=True)
        return [(self.numbers[key], key, start, end) for key, start, end in found]


class _Cues(NamedTuple):
    values: tuple[tuple[str, int], ...]  # each with its attribute
    expressions: tuple[re.Pattern[str], ...]  # on the lower-case words


def _cues_of(pattern: list[dict[str, Any]]) -> _Cues:
    tests = [test for token in pattern if "OP" not in token and "op" not in token for test in token.items()]
    values = [(name, get_string_id(test)) for name, test in tests if name in _TEXTS and isinstance(test, str)]
    sources = [test.get("REGEX") for name, test in tests if name == "LOWER" and isinstance(test, dict)]
    return _Cues(tuple(values), tuple(re.compile(each) for each in sources if isinstance(each, str)))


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
