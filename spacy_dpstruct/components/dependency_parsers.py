"""`eisner_parser` and `mst_parser`."""

from collections.abc import Iterable
from typing import Any

from spacy.tokens import Doc, Span
from spacy.training import Example
from thinc.api import Model
from thinc.types import Floats2d

from ..annotations import confidences
from ..annotations.parts import in_order
from ..annotations.sentences import read_starts
from ..annotations.targets.tokens import SentenceStarts
from ..annotations.words import Words
from ..models.shim import shim_of
from ..pipeline.noun_chunks import suit_noun_chunks
from ..tasks.arcs import ProjectiveTreeTask, SpanningTreeTask
from ..tasks.chain import ChainTask
from ..tasks.chunks import ChunkedDocs
from ..tasks.labels import Labels
from ..tasks.settings import Settings
from . import by_word, decoding, learning
from .decoding import Prediction
from .gold import Gold, read_gold
from .pipe import StructuredPipe


class DependencyParser(StructuredPipe):
    """A parser that writes heads, and gives its Docs the noun chunks that suit its labels.

    If its model has a `sentence_scorer`, it first tags sentence starts as `crf_tagger` would.
    """

    @property
    def sentence_scorer(self) -> Model | None:
        return self.model.get_ref("sentence_scorer") if self.model.has_ref("sentence_scorer") else None

    def refresh_task(self) -> None:
        super().refresh_task()
        settings = Settings(confidence=self.settings.confidence, hard_breaks=self.settings.hard_breaks)
        self._sentences = ChainTask(
            SentenceStarts(), Labels(self.vocab, SentenceStarts.fixed_labels), settings
        )

    def build_part_scorer(self, widest: int) -> None:
        super().build_part_scorer(widest)
        self.cfg.pop("sentence_temperature", None)
        if (layer := self.sentence_scorer) is not None:
            shim_of(layer).build(inputs=self.shim.cfg["inputs"], outputs=self._sentences.outputs)

    def differentiate(
        self, examples: list[Example], gold: Gold, encoded: Floats2d, *, trains: bool
    ) -> tuple[float, Floats2d]:
        loss, gradient = super().differentiate(examples, gold, encoded, trains=trains)
        if (layer := self.sentence_scorer) is None:
            return loss, gradient
        gold = read_gold(self._sentences, examples, self.name)
        own_loss, own_gradient = learning.differentiate(self._sentences, layer, gold, encoded, trains=trains)
        return loss + own_loss, gradient + own_gradient

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        scores = super().score(examples := list(examples), **kwargs)
        if self.sentence_scorer is None:
            return scores
        return scores | super().score(examples, **kwargs | self._sentences.target.options)

    def read_presets(self, docs: list[Doc]) -> ChunkedDocs:
        words = Words(docs)
        if (layer := self.sentence_scorer) is None or read_starts(words).all():
            return decoding.read_presets(self.task, words, self.name)
        task, temperature = self._sentences, self.cfg.get("sentence_temperature", self.temperature)
        whole = decoding.read_presets(task, words, self.name)
        vectors = self.encoding.predict(words, self.name)
        if by_word.applies(task, layer, whole):
            tags = by_word.decode(task, layer, whole, vectors, temperature, self.name)
        else:
            batches = decoding.scored_batches(task, layer, whole, vectors, temperature)
            tags, _ = decoding.decode(task, whole, batches, self.name, teaches=False)
            tags = in_order(decoding.with_presets(task.target, whole.presets, tags))
        chunked = decoding.read_presets(self.task, words, self.name, tags["label"] == SentenceStarts.START)
        return chunked._replace(sentence_tags=tags, vectors=vectors)

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        docs = list(docs)
        super().set_annotations(docs, prediction)
        if prediction is not None and (tags := prediction.chunked.sentence_tags) is not None:
            confidences.record(self.name, self._sentences.target, prediction.words_of(docs), tags)
        for doc in docs:
            suit_noun_chunks(doc, self.labels)


class EisnerParser(DependencyParser):
    """A CRF over projective dependency trees."""

    def make_task(self, labels: Labels) -> ProjectiveTreeTask:
        return ProjectiveTreeTask(self.target, labels, self.settings)

    def kbest(self, sentence: Doc | Span, k: int) -> list[tuple[Doc, float]]:
        """Return the k likeliest trees, or fewer where several projective ones are restored to one tree."""
        merged: dict[tuple[int, ...], tuple[Doc, float]] = {}
        for doc, probability in super().kbest(sentence, k):
            first, total = merged.get(heads := tuple(token.head.i for token in doc), (doc, 0.0))
            merged[heads] = first, total + probability
        return sorted(merged.values(), key=lambda analysis: -analysis[1])


class MSTParser(DependencyParser):
    """A CRF over all dependency trees, whose arcs may cross."""

    def make_task(self, labels: Labels) -> SpanningTreeTask:
        return SpanningTreeTask(self.target, labels, self.settings)
