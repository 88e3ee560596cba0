"""The life of a component apart from inference: its labels, its initialisation, and saving it."""

import contextlib
import functools
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.util import minibatch
from spacy.vocab import Vocab
from thinc.api import Model

from .._compat import prepare_for_workers
from ..annotations.extensions import register_confidences
from ..annotations.parts import Known
from ..annotations.targets import Target, make_target
from ..annotations.words import Words
from ..models.shim import ModuleShim, shim_of
from ..tasks.labels import Labels
from .settings import Settings

FORMAT = 1


def _first_example(get_examples: Callable[[], Iterable[Example]]) -> list[Example]:
    return list(itertools.islice(get_examples() or (), 1))


class LabelledPipe(TrainablePipe):
    targets: ClassVar[tuple[str, ...]]
    losses: ClassVar[tuple[str, ...]] = ("likelihood", "margin")

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        settings: Settings,
        *,
        target: str,
        spans_key: str = "",
        scorer: Callable[..., dict[str, Any]] | None = None,
    ) -> None:
        if settings.loss not in self.losses:
            raise ValueError(
                f"The loss of {name!r} must be one of {', '.join(self.losses)}, not {settings.loss!r}."
            )
        self.vocab, self.model, self.name, self.scorer = vocab, model, name, scorer
        self._settings = settings
        self._target: Target = make_target(target, spans_key)
        if target not in ("ents", "spans", "trees") and (
            settings.entity_rate or settings.incorrect_spans_key
        ):
            raise ValueError("entity_rate and incorrect_spans_key apply only to the targets ents and spans.")
        self._scorer_options = {"target": target, "spans_key": spans_key}
        self.cfg: dict[str, Any] = {
            "format": FORMAT,
            "target": target,
            "labels": list(self._target.fixed_labels),
        }
        self._index_labels()
        register_confidences()
        prepare_for_workers()

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    @property
    def label_data(self) -> tuple[str, ...]:
        return self.labels

    @property
    def temperature(self) -> float:
        """Scores are divided by this before they become probabilities. Setting it overrides the config's."""
        return self.cfg.get("temperature", self._settings.temperature)

    @temperature.setter
    def temperature(self, value: float) -> None:
        if not value > 0:
            raise ValueError(f"temperature must be above 0, not {value}.")
        self.cfg["temperature"] = float(value)

    @property
    def is_resizable(self) -> bool:
        return True

    def add_label(self, label: str) -> int:
        """Add a label, at any time. A trained component keeps its predictions until it is trained further."""
        if not self._add_labels([label]):
            return 0
        if self.cfg.get("idle"):
            self._build(0)
        elif self._shim.built:
            self._shim.add_outputs(self._outputs())
        return 1

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        # Not spaCy's check of the whole corpus, which would read it once more.
        method = f"{type(self).__name__}.initialize"
        first = functools.partial(_first_example, get_examples)
        validate_get_examples(first if callable(get_examples) else get_examples, method)
        found: set[str] = set()
        sample: list[Doc] = []
        widest = 0
        for examples in minibatch(get_examples(), 1000):
            validate_examples(examples, method)
            words = Words([example.reference for example in examples])
            gold = self._target.read(words)
            found |= self._labels_in(gold)
            widest = max(widest, self._widest_in(words, gold))
            sample += [example.predicted for example in examples if len(example.predicted)][
                : 10 - len(sample)
            ]
        self._add_labels(sorted(found) if labels is None else labels)
        self.cfg.pop("temperature", None)
        self.model.initialize(X=sample or [Doc(self.vocab, ["x"])])
        if self.labels:
            self._build(widest)
            self._prepare(get_examples)
            return
        # A config for several layers should serve a corpus that lacks one, as many treebanks lack XPOS.
        problem = f"{self.name!r} has no labels: the training data has no {self._target.description}."
        if nlp is None or not any(
            isinstance(pipe, LabelledPipe) and pipe is not self for _, pipe in nlp.pipeline
        ):
            raise ValueError(f"{problem} Train on a corpus that has them, or call add_label first.")
        warnings.warn(f"{problem} It will leave Docs as they are.", stacklevel=2)
        self.cfg["idle"] = True

    def _prepare(self, get_examples: Callable[[], Iterable[Example]]) -> None:
        self._shim.prepare(lambda: self._gold_texts(get_examples()))

    def _gold_texts(self, examples: Iterable[Example]) -> Iterator[str]:
        for batch in minibatch(examples, 1000):
            words = Words([example.reference for example in batch])
            texts = words.columns["word"][words.tokens].tolist()
            for start, end in zip(*self._target.extent(self._target.read(words).parts), strict=True):
                yield " ".join(texts[start:end])

    def _build(self, widest: int) -> None:
        self.cfg.pop("idle", None)
        inputs = self.model.get_ref("tok2vec").get_dim("nO")
        self._shim.build(inputs=inputs, outputs=self._outputs(), **self._other_sizes(widest))

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        return super().score(examples, **{**self._scorer_options, **kwargs})

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> "LabelledPipe":
        with self._loading("the bytes"):
            return super().from_bytes(bytes_data, exclude=exclude)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> "LabelledPipe":
        with self._loading(str(path)):
            return super().from_disk(path, exclude=exclude)

    @contextlib.contextmanager
    def _loading(self, source: str) -> Iterator[None]:
        try:
            try:
                yield
            finally:  # also when the weights failed to load, because this is then the cause
                if self.cfg["format"] != FORMAT:
                    raise ValueError(
                        f"its format is {self.cfg['format']}, so it needs a newer spacy_dpstruct"
                    )
            if self.cfg["target"] != self._scorer_options["target"]:
                raise ValueError(f"it was trained for the target {self.cfg['target']!r}")
            self._index_labels()
            if self._shim.built and self._shim.cfg["outputs"] != self._outputs():
                raise ValueError("its labels do not match its weights")
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(f"Cannot load the component {self.name!r} from {source}: {error}") from error

    @property
    def _shim(self) -> ModuleShim:
        return shim_of(self.model.get_ref("scorer"))

    def _add_labels(self, labels: Iterable[str]) -> bool:
        known = dict.fromkeys(self.labels)
        for label in labels:
            if not isinstance(label, str) or not label:
                raise ValueError(f"A label must be a string that is not empty, not {label!r}.")
            known[self._target.checked_label(self.vocab, label)] = None
        if len(known) == len(self.labels):
            return False
        self.cfg["labels"] = list(known)
        self._index_labels()
        return True

    def _index_labels(self) -> None:
        self._labels = Labels(self.vocab, self.labels)

    def _labels_in(self, gold: Known) -> set[str]:
        return {self.vocab.strings[key] for key in set(gold.parts["label"].tolist()) if key}

    def _widest_in(self, words: Words, gold: Known) -> int:
        return int((gold.parts["second"] - gold.parts["first"]).max(initial=0))

    def _outputs(self) -> int:
        """How many scores the scorer gives a part. A new label's scores come last."""
        return len(self._labels)

    def _other_sizes(self, widest: int) -> dict[str, int]:
        """Further sizes of the scorer, given the widest span in the training data."""
        return {}
