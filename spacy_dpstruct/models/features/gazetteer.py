"""A user's word lists as a feature."""

import itertools
from pathlib import Path
from typing import Any

import numpy
from torch import nn

from ..rows import Ints, offsets_of
from ..shim import from_json_tensor, to_json_tensor
from .columns import Texts, mark_span
from .phrases import Phrases, read_phrases


class Gazetteer(nn.Module):
    """The lists are read when training starts, and saved with the weights."""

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
