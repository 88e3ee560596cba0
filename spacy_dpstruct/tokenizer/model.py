"""What the tokenizer has learnt, and how that divides a text."""

from typing import Any, NamedTuple

import srsly

from ..multiwords import share_characters
from .chain import best_cuts
from .places import Rules, folded
from .readings import Reading, Readings, choice_place

FORMAT = 1


class Division(NamedTuple):
    """The words of one token."""

    forms: list[str]
    shares: list[str] | None  # each word's characters, if the token has enough
    is_multiword: bool
    is_ambiguous: bool  # in some contexts the token is one word


class Model(NamedTuple):
    """The rules and weights that find tokens, and the tables and weights that divide them into words."""

    rules: Rules
    cut_weights: dict[str, float]
    readings: Readings
    choice_weights: dict[str, float]

    def cuts(self, stretch: str, coming: str) -> list[int]:
        """Return the offsets at which a stretch is cut into tokens. coming: the class of what follows it."""
        places = self.rules.places(stretch, coming)
        chosen = best_cuts(self.cut_weights, places) if places else []
        return [place.offset for place, is_cut in zip(places, chosen, strict=True) if is_cut]

    def division(self, token: str) -> Division | None:
        """Return how a token divides into words, or None if it is always one word."""
        if (reading := self.readings.of(key := folded(token))) is None:
            return None
        forms, is_ambiguous = reading.forms(token), key in self.readings.ambiguous
        return Division(forms, share_characters(token, forms), reading.is_multiword, is_ambiguous)

    def divides(self, tokens: list[str], at: int) -> bool:
        """Tell whether the ambiguous token at this index is several words."""
        return best_cuts(self.choice_weights, [choice_place(tokens, at)])[0]

    def to_bytes(self) -> bytes:
        rules = self.rules._replace(exceptions=sorted(self.rules.exceptions))
        readings = *self.readings[:2], sorted(self.readings.ambiguous)
        return srsly.msgpack_dumps([FORMAT, rules, self.cut_weights, readings, self.choice_weights])

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        version, *fields = srsly.msgpack_loads(data, use_list=False)
        if version != FORMAT:
            raise ValueError(f"its format is {version!r}, and this spacy_dpstruct reads {FORMAT}")
        (unspaced, joins, exceptions), cut_weights, (*tables, ambiguous), choice_weights = fields
        by_token, by_ending = map(_readings, tables)
        rules, readings = (
            Rules(unspaced, joins, frozenset(exceptions)),
            Readings(by_token, by_ending, frozenset(ambiguous)),
        )
        return cls(rules, cut_weights, readings, choice_weights)


def _readings(table: dict[str, Any]) -> dict[str, Reading | None]:
    return {key: fields and Reading(*fields) for key, fields in table.items()}
