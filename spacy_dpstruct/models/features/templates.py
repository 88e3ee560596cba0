"""Feature templates, such as `lower[-1]|tag[0]`: columns at offsets from a word, joined."""

import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy
from torch import nn

from ..rows import Ints, offsets_of, ranges
from ..shim import Prepared
from ..storage import from_json_tensor, to_json_tensor
from .columns import ANNOTATIONS, SPELLINGS, Texts, is_column, mark_span
from .phrases import Phrases, read_phrases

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
    """Turns columns into one feature string for each template and word."""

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


class Gazetteer(Prepared):
    """A user's word lists as a column. They are read when training starts, and saved with the weights."""

    def __init__(self, path: str | None) -> None:
        super().__init__()
        self.path = path
        self.lists: dict[str, Phrases] = {}

    def prepare(self, _: Any) -> None:
        if self.path is None:
            return
        path = Path(self.path).expanduser()
        files = sorted(path.glob("[!.]*.txt")) if path.is_dir() else [path]
        if not files or not files[0].exists():
            raise ValueError(f"The gazetteer {path} is no file, and no folder of .txt files.")
        self.lists = {file.stem: Phrases(map(str.lower, read_phrases(file))) for file in files}

    def forward(self, words: Texts, lengths: Ints) -> Texts:
        """For each word, its place in the longest phrase of each list that covers it."""
        lower = [word.lower() for word in words]
        values = numpy.full(len(words), "", dtype=object)
        for name, phrases in self.lists.items():
            tags = numpy.full(len(words), "", dtype=object)
            for first, last in itertools.pairwise(offsets_of(lengths).tolist()):
                for start, end in phrases.find_longest(lower[first:last]):
                    mark_span(tags, first + start, first + end, f"{name};")
            values += tags
        return values

    def get_extra_state(self) -> Any:
        return to_json_tensor({name: phrases.sorted for name, phrases in self.lists.items()})

    def set_extra_state(self, state: Any) -> None:
        self.lists = {name: Phrases(phrases) for name, phrases in from_json_tensor(state).items()}
