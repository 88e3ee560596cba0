"""What a component needs to know of its training data before its model can be built."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from spacy.training import Example
from spacy.util import minibatch

from ..annotations.marginals import read_marginals
from ..annotations.targets import Target
from ..annotations.words import Words
from ..tasks.task import AnyTask
from .gold import labels_taught


@dataclass
class Survey:
    """The labels and the widest span that a task finds in training data, gold or taught."""

    labels: set[str] = field(default_factory=set)
    widest: int = 0
    # All of a streamed corpus, of which spaCy passes only 100 examples, once a reader has added its labels.
    whole: Callable[[], Iterable[Example]] | None = None

    def add(self, task: AnyTask, references: Words) -> None:
        gold = task.target.read(references)
        self.labels |= task.labels_in(gold)
        self.widest = max(self.widest, task.target.widest(references, gold.parts))
        if marginals := read_marginals(references, task.target.layer, task.marginals_kind)[0]:
            soft = marginals.soft_labels
            self.labels |= labels_taught(task, soft)
            self.widest = max(self.widest, int((soft["last"] - soft["first"]).max(initial=0)) + 1)


def gold_texts(target: Target, examples: Iterable[Example]) -> Iterator[str]:
    """Yield the words of each gold part, joined by spaces."""
    for batch in minibatch(examples, 1000):
        words = Words([example.reference for example in batch])
        texts = words.columns["word"][words.tokens].tolist()
        for start, end in zip(*target.extent(target.read(words).parts), strict=True):
            yield " ".join(texts[start:end])
