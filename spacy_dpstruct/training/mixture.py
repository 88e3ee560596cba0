"""A corpus reader that streams several corpora in stated shares, such as gold and a teacher's annotations."""

import heapq
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from spacy.language import Language
from spacy.training import Example
from spacy.util import minibatch, registry

from ..annotations.words import Words
from ..components.pipe import StructuredPipe
from ..progress import progress

Reader = Callable[[Language], Iterable[Example]]


@registry.readers("spacy_dpstruct.Mixture.v1")
def make_mixture(corpora: dict[str, Any], shares: dict[str, float]) -> Reader:
    """Read several corpora in stated shares, such as gold and a teacher's annotations.

    An epoch ends when every corpus has been read, and a corpus that ends earlier starts again. Set
    `training.max_epochs = -1` to stream the examples; otherwise spaCy holds the whole mixture in memory.

    Args:
        corpora: The readers, by any names.
        shares: Each corpus's share of the words, by the same names. The shares need not add up to 1.

    Examples:
        ```ini
        [corpora.train]
        @readers = "spacy_dpstruct.Mixture.v1"
        shares = {"gold": 0.25, "taught": 0.75}

        [corpora.train.corpora]
        gold = {"@readers": "spacy_dpstruct.Corpus.v1", "path": "train.spacy", "shuffle": true}
        taught = {"@readers": "spacy_dpstruct.Corpus.v1", "path": "taught", "shuffle": true}
        ```
    """
    if set(corpora) != set(shares):
        raise ValueError(f"`shares` must name just the corpora, which are {', '.join(corpora)}.")
    if not shares or min(shares.values()) < 0 or not max(shares.values()):
        raise ValueError(f"`shares` cannot be negative, and one must be above 0: {shares}.")
    readers = {name: reader for name, reader in corpora.items() if shares[name]}

    def read(nlp: Language) -> Iterator[Example]:
        if nlp.config["training"].get("max_epochs") == -1:
            _survey(nlp, readers)
        else:
            warnings.warn(
                "spaCy holds the whole mixture in memory, unless training.max_epochs is -1.", stacklevel=2
            )
        return _mix(nlp, readers, shares)

    return read


def _survey(nlp: Language, readers: dict[str, Reader]) -> None:
    """Show untrained components the whole corpus, once. Of a stream, spaCy shows them 100 examples."""
    pipes = [pipe for _, pipe in nlp.pipeline if isinstance(pipe, StructuredPipe)]
    pipes = [pipe for pipe in pipes if not (pipe.shim.built or pipe.cfg.get("idle") or pipe.survey.whole)]
    for name, reader in readers.items() if pipes else ():
        for examples in minibatch(progress(reader(nlp), f"Finding the labels of {name}", unit=" Docs"), 200):
            references = Words([example.reference for example in examples])
            for pipe in pipes:
                pipe.survey.add(pipe.task, references)
    for pipe in pipes:
        pipe.survey.whole = lambda: (example for reader in readers.values() for example in reader(nlp))


def _mix(nlp: Language, readers: dict[str, Reader], shares: dict[str, float]) -> Iterator[Example]:
    streams = {name: iter(reader(nlp)) for name, reader in readers.items()}
    unfinished = set(readers)
    turns = [(0.0, name) for name in sorted(readers)]  # a heap of the words so far, over the share
    while True:
        done, name = turns[0]
        if (example := next(streams[name], None)) is None:
            if not done:
                raise ValueError(f"The corpus {name!r} of the mixture is empty.")
            unfinished.discard(name)
            if not unfinished:
                return
            streams[name] = iter(readers[name](nlp))
            example = next(streams[name])
        heapq.heapreplace(turns, (done + max(len(example), 1) / shares[name], name))
        yield example
