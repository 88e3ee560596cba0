"""`eisner_parser`, `mst_parser` and `cky_parser`."""

from collections.abc import Iterable

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import minibatch

from ..annotations.words import Words
from ..models.structured import offered_by
from ..pipeline.noun_chunks import suit_noun_chunks
from ..tasks.arcs import ProjectiveTreeTask, SpanningTreeTask
from ..tasks.brackets import BracketTask
from ..tasks.labels import Labels
from ..tasks.nested import NestedSpanTask
from ..tasks.rules import RuleTask
from .decoding import Prediction
from .pipe import GetExamples, StructuredPipe


class DependencyParser(StructuredPipe):
    """A parser that writes heads, and gives its Docs the noun chunks that suit its labels."""

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        docs = list(docs)
        super().set_annotations(docs, prediction)
        for doc in docs:
            suit_noun_chunks(doc, self.labels)


class EisnerParser(DependencyParser):
    """A CRF over projective dependency trees."""

    def make_task(self, labels: Labels) -> ProjectiveTreeTask:
        return ProjectiveTreeTask(self.target, labels, self.settings)

    def kbest(self, sentence: Doc | Span, k: int) -> list[tuple[Doc, float]]:
        """Projective trees that are restored to the same tree count as one, so there may be fewer than k."""
        merged: dict[tuple[int, ...], tuple[Doc, float]] = {}
        for doc, probability in super().kbest(sentence, k):
            first, total = merged.get(heads := tuple(token.head.i for token in doc), (doc, 0.0))
            merged[heads] = first, total + probability
        return sorted(merged.values(), key=lambda analysis: -analysis[1])


class MSTParser(DependencyParser):
    """A CRF over all dependency trees, whose arcs may cross."""

    def make_task(self, labels: Labels) -> SpanningTreeTask:
        return SpanningTreeTask(self.target, labels, self.settings)


class CKYParser(StructuredPipe):
    """A CRF over constituency trees: brackets first, and then their labels."""

    def make_task(self, labels: Labels) -> BracketTask:
        return BracketTask(self.target, labels, self.settings)


class NestedSpanParser(StructuredPipe):
    """`cky_parser` with the target "spans": a CRF over all sets of labelled spans that do not cross."""

    @property
    def max_width(self) -> int | None:
        """The widest span that can be predicted, in words. None until the training data has settled it."""
        return self.cfg.get("max_width", self.settings.max_width)

    def make_task(self, labels: Labels) -> NestedSpanTask:
        if offered_by(self.model) == "rules" or self.settings.decoding != "best":
            raise ValueError(
                f"{self.name!r} finds nested spans, and so takes neither a scorer of rules nor min_risk "
                "decoding. threshold = 0.5 gives the spans of least risk."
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
