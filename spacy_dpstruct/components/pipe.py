"""The one trainable pipe, from which every component derives."""

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc, Span
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.util import logger, minibatch
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate
from thinc.types import Floats2d
from torch import Tensor

from ..annotations import confidences
from ..annotations.constraints import Note
from ..annotations.excerpts import excerpt
from ..annotations.getters import register_confidences
from ..annotations.marginals import write_marginals
from ..annotations.parts import Parts
from ..annotations.targets import Target
from ..annotations.words import Words
from ..models.rows import as_array
from ..models.shim import ModuleShim, shim_of
from ..tasks.chunks import ChunkedDocs
from ..tasks.labels import Labels
from ..tasks.settings import Settings
from ..tasks.task import AnyTask, ScoredBatch
from ..tasks.thresholds import Thresholding
from . import alternatives, by_word, decoding, learning, saving
from .config_checks import check_training_config, fit_score_weights
from .decoding import Prediction
from .encoding import CARRIED, Encoding
from .gold import Gold, read_gold
from .survey import Survey, gold_texts

GetExamples = Callable[[], Iterable[Example]]


class StructuredPipe(TrainablePipe):
    """A component that has a `Target`, a `Task` and a model.

    The target says how the annotation lies on a Doc, and the task which structure is put on the model's
    scores. A subclass chooses the task. This class holds spaCy's interface and all the state. The modules
    beside it are given what they need, and know nothing of the pipe.

    scorer: spaCy's name for the function that evaluates the component. The model's is `part_scorer`.
    nlp: the pipeline that builds the component, in which a listener finds its encoder.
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
        nlp: Language | None = None,
    ) -> None:
        self.vocab, self.model, self.name, self.scorer = vocab, model, name, scorer
        self.target, self.settings = target, settings
        self.encoding, self.part_scorer = Encoding(model, nlp), model.get_ref("scorer")
        self.cfg: dict[str, Any] = {
            "format": saving.FORMAT,
            "target": target.name,
            "labels": list(target.fixed_labels),
        }
        self.saves_marginals = False  # as a teacher
        self.survey = Survey()
        self._has_given_labels = False  # `initialize` got a list of labels, to which training keeps
        self._warned: set[Note] = set()
        self.refresh_task()
        for setting, allowed in (("loss", self.task.losses), ("decoding", self.task.decodings)):
            if (value := getattr(settings, setting)) not in allowed:
                raise ValueError(
                    f"The {setting} of {name!r} must be one of {', '.join(allowed)}, not {value!r}."
                )
        if target.name not in ("ents", "spans", "trees") and (
            settings.entity_rate or settings.incorrect_spans_key
        ):
            raise ValueError("entity_rate and incorrect_spans_key apply only to the targets ents and spans.")
        if settings.threshold is not None:
            self._thresholding("threshold")
        register_confidences()

    def make_task(self, labels: Labels) -> AnyTask:
        """Return the task for these labels. Every subclass writes this."""
        raise NotImplementedError

    def refresh_task(self) -> None:
        """Make a new task, after the labels or the model's sizes have changed."""
        self.task = self.make_task(Labels(self.vocab, self.labels))

    def _thresholding(self, wanted_for: str) -> Thresholding[Any]:
        if self.target.name in ("ents", "spans") and isinstance(self.task, Thresholding):
            return self.task
        raise ValueError(
            f"{wanted_for} applies only to the targets ents and spans, with a task that offers thresholds. "
            f"{self.name!r} has the target {self.target.name}."
        )

    @property
    def shim(self) -> ModuleShim:
        """The holder of the model's `PartScorer`."""
        return shim_of(self.part_scorer)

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
        """Add a label, at any time, and return 1 if it is new.

        A trained component keeps its predictions until it is trained further.

        Args:
            label: The label's name.

        Examples:
            >>> import spacy
            >>> spacy.blank("en").add_pipe("crf_tagger").add_label("NN")
            1
        """
        if not self._add_labels([label]):
            return 0
        if self.cfg.get("idle"):
            self.build_part_scorer(widest=0)
        elif self.shim.built:
            self.shim.add_outputs(self.task.outputs)
        return 1

    def _add_labels(self, labels: Iterable[str]) -> bool:
        """Add labels without changing the model, and tell whether any of them was new."""
        known = dict.fromkeys(self.labels)
        for label in labels:
            if not isinstance(label, str) or not label:
                raise ValueError(f"A label must be a string that is not empty, not {label!r}.")
            known[self.target.checked_label(self.vocab, label)] = None
        if len(known) == len(self.labels):
            return False
        self.cfg["labels"] = list(known)
        self.refresh_task()
        return True

    def _learn_new_labels(self, examples: list[Example]) -> bool:
        """Add the gold's labels that a trained component lacks, and tell whether it took any."""
        gold = self.target.read(Words([example.reference for example in examples]))
        if not self.is_resizable or not (new := sorted(self.task.labels_in(gold).difference(self.labels))):
            return False
        logger.info("%r learns the new labels %s.", self.name, ", ".join(new))
        return any([self.add_label(label) for label in new])

    def set_output(self, nO: int) -> None:
        raise NotImplementedError(
            f"{self.name!r} does not support set_output: its outputs follow its labels. Call add_label."
        )

    # Training

    def initialize(
        self, get_examples: GetExamples, *, nlp: Language | None = None, labels: list[str] | None = None
    ) -> None:
        """Take the labels from the examples, unless they are given, and make new weights."""
        method = f"{type(self).__name__}.initialize"
        # Only the first example, because spaCy's check would read the whole corpus once more.
        first = list(itertools.islice(get_examples() or (), 1)) if callable(get_examples) else []
        validate_get_examples(first.copy if callable(get_examples) else get_examples, method)
        if nlp is not None:
            check_training_config(nlp, self.model)
            ours = {name: pipe.target for name, pipe in nlp.components if isinstance(pipe, StructuredPipe)}
            fit_score_weights(nlp, ours)
        sample: list[Doc] = []
        for examples in minibatch(get_examples(), 1000):
            validate_examples(examples, method)
            self.survey.add(self.task, Words([example.reference for example in examples]))
            sample += [example.predicted for example in examples if len(example.predicted)][
                : 10 - len(sample)
            ]
        survey, self.survey = self.survey, Survey()
        self._add_labels(sorted(survey.labels) if labels is None else labels)
        self.cfg.pop("temperature", None)
        self._has_given_labels = labels is not None
        self.encoding.connect(self.name, nlp)
        self.model.initialize(X=sample or [Doc(self.vocab, ["x"])])
        if self.labels:
            self.build_part_scorer(survey.widest)
            self.prepare_part_scorer(survey.whole or get_examples)
            return
        # A config for several layers should serve a corpus that lacks one, as many treebanks lack XPOS.
        problem = f"{self.name!r} has no labels: the training data has no {self.target.description}."
        if nlp is None or not any(
            isinstance(pipe, StructuredPipe) and pipe is not self for _, pipe in nlp.pipeline
        ):
            raise ValueError(f"{problem} Train on a corpus that has them, or call add_label first.")
        warnings.warn(f"{problem} It will leave Docs as they are.", stacklevel=2)
        self.cfg["idle"] = True

    def build_part_scorer(self, widest: int) -> None:
        """Give the model's `PartScorer` new weights. widest: the widest span in the training data."""
        self.cfg.pop("idle", None)
        self.shim.build(inputs=self.model.get_ref("tok2vec").get_dim("nO"), **self.task.sizes(widest))
        self.refresh_task()

    def prepare_part_scorer(self, get_examples: GetExamples) -> None:
        """Let a new `PartScorer` read what it needs of the corpus before training, such as a lexicon."""
        self.shim.prepare(lambda: gold_texts(self.target, get_examples()))

    def read_gold(self, examples: list[Example]) -> Gold:
        """Return what the examples teach, over the words of their predicted Docs."""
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
        if not any(len(example.predicted) for example in examples):
            return losses
        gold = self.read_gold(examples)
        has_new_labels = gold.chunked.constraints.notes[Note.NEW_LABEL]
        if has_new_labels and not self._has_given_labels and self._learn_new_labels(examples):
            gold = self.read_gold(examples)
        encoded, backprop = self.encoding.begin_update(gold.chunked.words.docs, self.cfg, drop)
        with learning.without_subnormals():
            loss, gradient = self.differentiate(examples, gold, encoded, trains=True)
            backprop(gradient)  # even with no gold: the last listener's call is what trains a shared encoder
        self.encoding.check(gold.chunked.words, encoded, self.name)
        # Crossing arcs are ordinary in a treebank; `spacy dpstruct debug` counts them.
        for note in set(notes := +gold.chunked.constraints.notes) - self._warned - {Note.LIFTED}:
            self._warned.add(note)
            warnings.warn(
                f"The gold for {self.name!r} has {note.value} ({notes[note]} in this batch). "
                "This is said once; `spacy dpstruct debug` counts them in a corpus.",
                stacklevel=2,
            )
        losses[self.name] += loss
        if sgd not in (None, False):
            self.finish_update(sgd)
        return losses

    def get_loss(self, examples: Iterable[Example], scores: Floats2d | Prediction) -> tuple[float, Floats2d]:
        """Return the loss, and its gradient for the tokens' vectors [tokens, width]. No weight gets one.

        scores: those vectors, from `model.predict`, or the result of `predict`.
        """
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.get_loss")
        gold = self.read_gold(examples)
        if isinstance(scores, Prediction):
            scores = as_array(self.encoding.predict(gold.chunked.words, self.name))
        set_dropout_rate(self.model, 0.0)
        return self.differentiate(examples, gold, scores, trains=False)

    def differentiate(
        self, examples: list[Example], gold: Gold, encoded: Floats2d, *, trains: bool
    ) -> tuple[float, Floats2d]:
        """Return the loss of the examples' gold, and its gradient for their token vectors `encoded`."""
        return learning.differentiate(self.task, self.part_scorer, gold, encoded, trains=trains)

    def rehearse(
        self, examples: Iterable[Example], *, losses: dict[str, float] | None = None, **_: Any
    ) -> dict[str, float]:
        # No error, since `nlp.rehearse` calls every component, and spaCy's own should still rehearse.
        warnings.warn(
            f"{self.name!r} does not support rehearse, and learns nothing from it. To add entity types "
            "and keep the old ones, use `spacy dpstruct adapt`. Otherwise mix in text that it has annotated "
            "with `spacy dpstruct annotate --marginals`.",
            stacklevel=2,
        )
        return {} if losses is None else losses

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return super().score(examples, **{**self.target.options, **kwargs})

    # Prediction

    def read_presets(self, docs: list[Doc]) -> ChunkedDocs:
        """Cut the Docs into chunks, with their own annotations as constraints."""
        return decoding.read_presets(self.task, Words(docs), self.name)

    def scored_batches(
        self, chunked: ChunkedDocs, vectors: Tensor | None = None
    ) -> Iterator[ScoredBatch[Any]]:
        """Encode the Docs now, unless their vectors are given, and score their chunks batch by batch."""
        # Not lazily, under inference mode: the encoder may be anyone's, and may keep tensors to train with.
        if vectors is None and (vectors := chunked.vectors) is None:
            vectors = self.encoding.predict(chunked.words, self.name)
        return decoding.scored_batches(self.task, self.part_scorer, chunked, vectors, self.temperature)

    def predict(self, docs: Iterable[Doc]) -> Prediction | None:
        if not (docs := list(docs)) or self.cfg.get("idle"):
            return None
        chunked, teaches = self.read_presets(docs), self.saves_marginals and bool(self.task.marginals_kind)
        if not teaches and by_word.applies(self.task, self.part_scorer, chunked):
            vectors = self.encoding.predict(chunked.words, self.name)
            parts = by_word.decode(self.task, self.part_scorer, chunked, vectors, self.temperature, self.name)
            return Prediction(chunked, parts)
        batches = self.scored_batches(chunked)
        parts, marginals = decoding.decode(self.task, chunked, batches, self.name, teaches=teaches)
        return Prediction(chunked, self.assemble(chunked, parts), marginals)

    def assemble(self, chunked: ChunkedDocs, parts: Parts) -> Parts:
        """Return the parts of whole Docs in order, given the decoded parts of their chunks."""
        return self.task.join(chunked, decoding.with_presets(self.target, chunked.presets, parts), self.name)

    def set_annotations(self, docs: Iterable[Doc], prediction: Prediction | None) -> None:
        if prediction is None:
            return
        chunked, parts, marginals = prediction
        words = prediction.words_of(list(docs))
        confidences.record(self.name, self.target, words, parts)
        self.target.write(words, parts, chunked.chunks.sentence_starts, overwrite=self.settings.overwrite)
        if marginals is not None and self.task.marginals_kind:
            write_marginals(words, self.target.layer, self.task.marginals_kind, marginals)

    def annotated(self, docs: list[Doc], prediction: Prediction | None) -> list[Doc]:
        """Write the prediction and return the Docs, which are new ones only if their tokens change."""
        self.set_annotations(docs, prediction)
        return docs

    def own_parts(self, words: Words) -> Parts:
        """Return the parts on annotated Docs that this component predicted, with their confidences."""
        parts = self.target.read(words).parts
        parts = parts[confidences.authored_by(self.name, self.target, words, parts)]
        parts["confidence"] = confidences.read_confidences(self.target, words, parts)
        return parts

    def kbest(self, sentence: Doc | Span, k: int) -> list[tuple[Doc, float]]:
        """Return the k likeliest analyses, best first, as annotated copies with their probabilities.

        The parsers rank trees without their labels, and give each part its likeliest label.

        Args:
            sentence: A Doc, or a Span. A Span is read in the context of its Doc, so a component with its
                own encoder reads the whole Doc on each call.
            k: The most analyses to return. There are fewer when fewer exist.

        Examples:
            >>> import spacy
            >>> nlp = spacy.load("en_dpstruct_core_sm")
            >>> (best, probability), _ = nlp.get_pipe("ner").kbest(nlp("They flew to Lisbon."), 2)
            >>> best.ents, probability > 0.9
            ((Lisbon,), True)
        """
        if not isinstance(sentence, Doc | Span):
            raise TypeError(f"kbest takes a Doc or a Span, such as nlp(text), not {type(sentence).__name__}.")
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}.")
        span, doc = (sentence[:], sentence) if isinstance(sentence, Doc) else (sentence, excerpt(sentence))
        chunked = self.read_presets([doc])
        vectors = self.encoding.predict(Words([span.doc]), self.name)[span.start : span.end]
        analyses = []
        for parts, p in alternatives.kbest(
            self.task, chunked, self.scored_batches(chunked, vectors), k, self.name
        ):
            prediction = Prediction(chunked, self.assemble(chunked, parts))
            analyses.append((self.annotated([doc.copy()], prediction)[0], p))
        return analyses

    def candidates(self, doc: Doc, min_probability: float = 0.01) -> list[tuple[Span, float]]:
        """Return every labelled span that is at least so likely, predicted or not, likeliest first.

        Only a component with the target `ents` or `spans` offers this. Each Span comes with its probability.

        Args:
            doc: The Doc to look in. It is not changed.
            min_probability: The least probability of a span that is returned.

        Examples:
            >>> import spacy
            >>> nlp = spacy.load("en_dpstruct_core_sm")
            >>> [span.label_ for span, _ in nlp.get_pipe("ner").candidates(nlp("They flew to Lisbon."), 0.2)]
            ['GPE']
        """
        task = self._thresholding("candidates")
        if not isinstance(doc, Doc):
            raise TypeError(f"candidates takes a Doc, such as nlp(text), not {type(doc).__name__}.")
        if not 0 <= min_probability <= 1:
            raise ValueError(f"min_probability must be from 0 to 1, not {min_probability}.")
        chunked = self.read_presets([doc])
        return alternatives.candidates(
            task, self.target, chunked, self.scored_batches(chunked), min_probability
        )

    def entropy(self, doc: Doc) -> list[tuple[Span, float]]:
        """Return each sentence with the entropy, in nats, of its analyses.

        The parsers leave labels out. A component for roles gives a value for each predicate.

        Args:
            doc: The Doc, after the components that come before this one.

        Examples:
            >>> import spacy
            >>> nlp = spacy.load("en_dpstruct_core_sm")
            >>> [(span, nats < 1) for span, nats in nlp.get_pipe("parser").entropy(nlp("The ferry left."))]
            [(The ferry left., True)]
        """
        chunked = self.read_presets([doc])
        firsts = numpy.flatnonzero(chunked.chunks.sentence_starts)
        totals = numpy.add.reduceat(self.chunk_entropies(chunked), chunked.chunks.of_word[firsts]).clip(
            min=0.0
        )
        edges = [0, *chunked.words.tokens[firsts[1:]].tolist(), len(doc)]
        return [(doc[edges[i] : edges[i + 1]], total) for i, total in enumerate(totals.tolist())]

    def chunk_entropies(self, chunked: ChunkedDocs) -> numpy.ndarray:
        """Return the entropy of each chunk that `read_presets` has made."""
        return alternatives.chunk_entropies(chunked, self.scored_batches(chunked))

    # Saving

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with self.encoding.saving(self.cfg):
            return super().to_bytes(exclude=exclude)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        with self.encoding.saving(self.cfg, Path(path).parent):
            super().to_disk(path, exclude=exclude)

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._load(super().from_bytes, bytes_data, exclude)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self._load(super().from_disk, Path(path), exclude)

    def _load(self, read: Callable[..., Any], source: Path | bytes, exclude: Iterable[str]) -> Self:
        """Read the `cfg` first, since it says whether the weights can be read, and into which layers."""
        path = source if isinstance(source, Path) else None
        if self.cfg.pop(CARRIED, None):
            self.encoding.replace(self.encoding.listener)
        with saving.loading(self.name, path / "cfg" if path else "the bytes"):
            read(source, exclude=[*exclude, "model"])
            saving.check_cfg(self.cfg, self.target.name)
            self.cfg["format"] = saving.FORMAT
            if "temperature" in self.cfg:
                self.temperature = self.cfg["temperature"]  # which checks it
        self.encoding.connect(self.name)
        self.encoding.restore(self.cfg, self.vocab, path.parent if path else None)
        with saving.loading(self.name, path / "model" if path else "the bytes"):
            read(source, exclude=[*exclude, "cfg", "vocab"])
            self.refresh_task()
            if self.shim.built and self.shim.cfg["outputs"] != self.task.outputs:
                raise ValueError("its labels do not match its weights")
        self._has_given_labels = False
        return self
