"""`cky_parser`, with its two targets."""

from collections import Counter
from collections.abc import Iterable

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ..annotations.words import Words
from ..models.structured import offered_by
from ..tasks.brackets import BracketTask
from ..tasks.labels import Labels
from ..tasks.nested import NestedSpanTask
from ..tasks.parents import Parents, regular_parents
from ..tasks.rules import RuleTask
from .pipe import GetExamples, StructuredPipe


class CKYParser(StructuredPipe):
    """A CRF over constituency trees: brackets first, and then their labels."""

    task: BracketTask

    def make_task(self, labels: Labels) -> BracketTask:
        parents = Parents(self.cfg["parents"]) if "parents" in self.cfg else None
        return BracketTask(self.target, labels, self.settings, parents)

    def prepare_part_scorer(self, get_examples: GetExamples) -> None:
        super().prepare_part_scorer(get_examples)
        self.learn_parents(example.reference for example in get_examples())

    def learn_parents(self, treebank: Iterable[Doc]) -> None:
        """Note which parents each category and tag has in these trees, if decoding is `well_formed`."""
        if self.settings.decoding == "well_formed":
            task = self.task
            pairs = Counter(pair for docs in minibatch(treebank, 1000) for pair in task.pairs_in(Words(docs)))
            self.cfg["parents"] = regular_parents(pairs)
            self.refresh_task()


class NestedSpanParser(StructuredPipe):
    """`cky_parser` with the target "spans": a CRF over all sets of labelled spans that do not cross."""

    @property
    def max_width(self) -> int | None:
        """The widest span that can be predicted, in words. None until the training data has settled it."""
        return self.cfg.get("max_width", self.settings.max_width)

    def make_task(self, labels: Labels) -> NestedSpanTask:
        if offered_by(self.model) == "rules" or self.settings.decoding != "best":
            raise ValueError(
                f"{self.name!r} finds nested spans, and so takes neither a scorer of rules nor another "
                "decoding than best. threshold = 0.5 gives the spans of least risk."
            )
        return NestedSpanTask(self.target, labels, self.settings, self.max_width)

    def build_part_scorer(self, widest: int) -> None:
        self.cfg["max_width"] = self.settings.width_limit(widest)
        super().build_part_scorer(widest)


class RuleParser(StructuredPipe):
    """`cky_parser` with a scorer of rules: a CRF over the labelled trees of a grammar, which it saves."""

    task: RuleTask

    def make_task(self, labels: Labels) -> RuleTask:
        return RuleTask(self.target, labels, self.settings, self.cfg.get("rules", ()))

    @property
    def is_resizable(self) -> bool:
        return False

    def add_label(self, label: str) -> int:
        if self.shim.built and label not in self.labels:
            raise ValueError(
                f"{self.name!r} has its grammar from the training data, and takes no further labels."
            )
        return super().add_label(label)

    def initialize(
        self, get_examples: GetExamples, *, nlp: Language | None = None, labels: list[str] | None = None
    ) -> None:
        rules: set[tuple[str, ...]] = set()
        next(iter(get_examples()), None)  # reading a mixture is what sets `survey.whole`
        for examples in minibatch((self.survey.whole or get_examples)(), 1000):
            rules.update(self.task.rules_in(Words([example.reference for example in examples])))
        self.cfg["rules"] = sorted(map(list, rules))
        self.refresh_task()
        super().initialize(get_examples, nlp=nlp, labels=labels)
