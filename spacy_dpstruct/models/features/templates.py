"""Feature templates, such as `lower[-1]|tag[0]`: columns at offsets from a word, joined."""

import re
from collections.abc import Callable, Sequence

import numpy
from torch import nn

from ..rows import Ints, ranges
from .columns import ANNOTATIONS, SPELLINGS, Texts, is_column
from .gazetteer import Gazetteer

_TERM = re.compile(r"\s*([^\[\]|]+?)\s*(?:\[\s*([-+]?\d+)\s*\])?\s*")


def parse_template(template: str) -> list[tuple[str, int]]:
    terms = []
    for text in template.split("|"):
        match = _TERM.fullmatch(text)
        if not match or not (is_column(match[1]) or match[1] == "gazetteer"):
            raise ValueError(
                f"Cannot read {text!r} in the template {template!r}. A template is like lower[-1]|tag, with "
                f"the columns {', '.join([*SPELLINGS, *ANNOTATIONS])}, spans:KEY and gazetteer."
            )
        terms.append((match[1], int(match[2] or 0)))
    return terms


class Templates(nn.Module):
    def __init__(self, templates: Sequence[str], gazetteer: str | None) -> None:
        super().__init__()
        self.terms = {template: parse_template(template) for template in templates}
        self.gazetteer = Gazetteer(gazetteer)
        self._names = {name for terms in self.terms.values() for name, _ in terms}
        if gazetteer and "gazetteer" not in self._names:
            raise ValueError("There is a gazetteer, but no template reads the column `gazetteer`.")

    def forward(self, column: Callable[[str], Texts], lengths: Ints) -> list[Texts]:
        """Each template's feature for each word of sequences that lie end to end."""
        columns = {name: column(name) for name in self._names - {"gazetteer"}}
        if "gazetteer" in self._names:
            columns["gazetteer"] = self.gazetteer(column("word"), lengths)
        before = ranges(numpy.zeros_like(lengths), lengths)
        after = lengths.repeat(lengths) - 1 - before

        def shifted(name: str, offset: int) -> Texts:
            if not offset:
                return columns[name]
            values = numpy.roll(columns[name], -offset)
            values[(before < -offset) | (after < offset)] = "<s>" if offset < 0 else "</s>"
            return values

        features = []
        for template, (first, *others) in self.terms.items():
            values = f"{template}=" + shifted(*first)
            for term in others:
                values = values + "|" + shifted(*term)
            features.append(values)
        return features
