"""The one trainable pipe, from which every component derives."""

import itertools
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate
from thinc.types import Floats2d

from .._compat import prepare_for_workers
from ..annotations import confidences
from ..annotations.constraints import Note
from ..annotations.getters import register_confidences
from ..annotations.marginals import write_marginals
from ..annotations.parts import Parts
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.shim import ModuleShim, shim_of
from ..tasks.chunks import ChunkedDocs
from ..tasks.labels import Labels
from ..tasks.settings import Settings
from ..tasks.task import AnyTask
from . import alternatives, decoding, initializing, learning, saving
from .config_checks import check_training_config
from .decoding import Prediction
from .gold import Gold, read_gold


class StructuredPipe(TrainablePipe):
    """A component that has a `Target`, a `Task` and a model.

    The target says how the annotation lies on a Doc, and the task which structure is put on the model's
    scores. A subclass chooses the task. This class holds spaCy's interface, and hands the work to the
    modules beside it.
    """

    task: AnyTask

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        target: Target,
        settings: Settings,
        scorer: Callable[..., dict[str, Any]] | None = None,
    ) -> None:
        self.vocab, self.model, self.name, self.scorer = vocab, model, name, scorer
        self.target, self.settings = target, settings
        self.cfg: dict[str, Any] = {
            "format": saving.FORMAT,
            "target": target.name,
            "labels": list(target.fixed_labels),
        }
        self.saves_marginals = False  # as a teacher
        self.was_loaded = False  # so that no `initialize` will show it the labels of its next corpus
        self.survey = initializing.Survey()
        self.warned: set[Note] = set()
        self.refresh_task()
        if settings.loss not in self.task.losses:
            raise ValueError(
                f"The loss of {name!r} must be one of {', '.join(self.task.losses)}, not {settings.loss!r}."
            )
        if target.name not in ("ents", "spans", "trees") and (
            settings.entity_rate or settings.incorrect_spans_key
        ):
            raise ValueError("entity_rate and incorrect_spans_key apply only to the targets ents and spans.")
        if target.name not in ("ents", "spans") and settings.threshold is not None:
            raise ValueError("threshold applies only to the targets ents and spans.")
        register_confidences()
        prepare_for_workers()

    def make_task(self, labels: Labels) -> AnyTask:
        raise NotImplementedError

    def refresh_task(self) -> None:
        """Call this when the labels or the scorer's sizes have changed."""
        self.task = self.make_task(Labels(self.vocab, self.labels))

    def build_scorer(self, widest: int) -> None:
        """Give the scorer new weights. widest: the widest span in the training data."""
        self.cfg.pop("idle", None)
        self.shim.build(inputs=self.model.get_ref("tok2vec").get_dim("nO"), **self.task.sizes(widest))
        self.refresh_task()

    @property
    def shim(self) -> ModuleShim:
        """The holder of the scorer's module."""
        return shim_of(self.model.get_ref("scorer"))

    @property
    def spacy_meta(self) -> dict[str, Any]:
        """What this component assigns and is scored on, for spaCy's analysis and training."""
        weights = dict(self.target.score_weights)
        return {
            "assigns": list(self.target.assigns),
            "scores": list(weights),
            "default_score_weights": weights,
        }

    @property
    def temperature(self) -> float:
        """Scores are divided by this before they become probabilities. Setting it overrides the config's."""
        return self.cfg.get("temperature", self.settings.temperature)

    @temperature.setter
    def temperature(self, value: float) -> None:
        if not 0 < value < float("inf"):
            raise ValueError(f"temperature must be above 0 and finite, not {value}.")
        self.cfg["temperature"] = float(value)

    # Labels

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    @property
    def label_data(self) -> tuple[str, ...]:
        return self.labels

    @property
    def is_resizable(self) -> bool:
        return True

    def add_label(self, label: str) -> int:
        """Add a label, at any time. A trained component keeps its predictions until it is trained further."""
        if not initializing.add_labels(self, [label]):
            return 0
        if self.cfg.get("idle"):
            self.build_scorer(widest=0)
        elif self.shim.built:
            self.shim.add_outputs(self.task.outputs)
        return 1

    def set_output(self, nO: int) -> None:
        raise NotImplementedError(
            f"{self.name!r} does not support set_output: its outputs follow its labels. Call add_label."
        )

    # Training

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        """Take the labels from the examples, unless they are given, and make new weights."""
        if nlp is not None:
            check_training_config(nlp, self.model)
        initializing.initialize(self, get_examples, labels)
        if self.labels:
            return
        # A config for several layers should serve a corpus that lacks one, as many treebanks lack XPOS.
        problem = f"{self.name!r} has no labels: the training data has no {self.target.description}."
        if nlp is None or not any(
            isinstance(pipe, StructuredPipe) and pipe is not self for _, pipe in nlp.pipeline
        ):
            raise ValueError(f"{problem} Train on a corpus that has them, or call add_label first.")
        warnings.warn(f"{problem} It will leave Docs as they are.", stacklevel=2)
        self.cfg["idle"] = True

    def read_gold(self, examples: list[Example]) -> Gold:
        return read_gold(self.task, examples, self.name)

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Learn from a teacher's marginals or from the gold, summing over what that leaves open."""
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.update")
        if any(len(example.predicted) for example in examples):
            set_dropout_rate(self.model, drop)
            gold = self.read_gold(examples)
            if (
                self.was_loaded
                and gold.docs.constraints.notes[Note.NEW_LABEL]
                and initializing.grow(self, examples)
            ):
                gold = self.read_gold(examples)
            losses[self.name] += learning.backpropagate(self, gold)
            if sgd not in (None, False):
                self.finish_update(sgd)
        return losses

    def get_loss(self, examples: Iterable[Example], scores: Floats2d | Prediction) -> tuple[float, Floats2d]:
        """The loss, and its gradient for the tokens' vectors [tokens, width]. No weight gets a gradient.

        scores: those vectors, from `model.predict`, or the result of `predict`.
        """
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.get_loss")
        docs = [example.predicted for example in examples]
        vectors = self.model.predict(docs) if isinstance(scores, Prediction) else scores
        return learning.loss_and_gradient(self, self.read_gold(examples), vectors)

    def rehearse(
        self, examples: Iterable[Example], *, losses: dict[str, float] | None = None, **_: Any
    ) -> dict[str, float]:
        # No error, since `nlp.rehearse` calls every component, and spaCy's own should still rehearse.
        warnings.warn(
            f"{self.name!r} does not support rehearse, and learns nothing from it. To keep what it knows, "
            "mix in text that it has annotated with `spacy dpstruct annotate --marginals`.",
            stacklevel=2,
        )
        return {} if losses is None else losses

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return super().score(examples, **{**self.target.options, **kwargs})

    # Prediction

    def read_presets(self, docs: list[Doc]) -> ChunkedDocs:
        return decoding.read_presets(self.task, docs, self.name)

    def predict(self, docs: Iterable[Doc]) -> Prediction | None:
        if not (docs := list(docs)) or self.cfg.get("idle"):
            return None
        return decoding.predict(self, self.read_presets(docs))

    def assemble(self, docs: ChunkedDocs, parts: Parts) -> Prediction:
        """The prediction for whole Docs, from the decoded parts of their chunks."""
        parts = decoding.with_presets(self.target, docs, parts)
        return Prediction(docs.words, self.task.join(docs, parts, self.name), docs.chunks.sentence_starts)

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        if prediction is None:
            return
        words, parts, sentence_starts, marginals = prediction
        docs = list(docs)
        if any(doc is not own for doc, own in itertools.zip_longest(docs, words.docs)):
            words = Words(docs)
        confidences.record(self.name, self.target, words, parts)
        self.target.write(words, parts, sentence_starts, overwrite=self.settings.overwrite)
        if marginals is not None and self.task.marginals_kind:
            write_marginals(words, self.target.layer, self.task.marginals_kind, marginals)

    def annotated(self, docs: list[Doc], prediction: Prediction | None) -> list[Doc]:
        """The Docs with the prediction. They are the same objects unless their tokens change."""
        self.set_annotations(docs, prediction)
        return docs

    def own_parts(self, words: Words) -> Parts:
        """The parts on annotated Docs that this component predicted, with their confidences."""
        parts = self.target.read(words).parts
        parts = parts[confidences.authored_by(self.name, self.target, words, parts)]
        parts["confidence"] = confidences.read_confidences(self.target, words, parts)
        return parts

    def kbest(self, sentence: Doc | Span, k: int) -> list[tuple[Doc, float]]:
        """The k likeliest analyses, best first, as annotated copies with their probabilities.

        The parsers rank trees without their labels. A Span is read in the context of its Doc.
        """
        return alternatives.kbest(self, sentence, k)

    def candidates(self, doc: Doc, min_probability: float = 0.01) -> list[tuple[Span, float]]:
        """Every labelled span that is at least so likely, predicted or not, likeliest first."""
        return alternatives.candidates(self, doc, min_probability)

    def entropy(self, doc: Doc) -> list[tuple[Span, float]]:
        """Each sentence with the entropy, in nats, of its analyses. The parsers leave labels out."""
        return alternatives.sentence_entropies(self, doc)

    # Saving

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        with saving.loading(self, "the bytes"):
            return super().from_bytes(bytes_data, exclude=exclude)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        with saving.loading(self, str(path)):
            return super().from_disk(path, exclude=exclude)
