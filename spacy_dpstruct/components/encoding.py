"""Where a component's token vectors come from: its own encoder, or the shared one that it listens to.

spaCy's listener takes whatever is in `doc.tensor`: zeros if its encoder is disabled, and another encoder's
vectors once it is sourced into another pipeline. So a component remembers the encoder that it was trained
with. If that is a `WordEncoder`, which knows its own vectors, the component can run, train and save it.
"""

import contextlib
import warnings
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from spacy.attrs import ORTH
from spacy.language import Language
from spacy.pipeline.tok2vec import Tok2Vec, Tok2VecListener
from spacy.tokens import Doc
from spacy.ty import ListenedToComponent
from spacy.util import load_config, logger, registry
from spacy.vocab import Vocab
from thinc.api import Model, set_dropout_rate
from thinc.types import Floats2d
from torch import Tensor

from ..annotations.words import Words
from ..models.encode.encoder import WordEncoder
from ..models.rows import as_tensor, split_rows
from ..models.structured import join_docs

CARRIED = "tok2vec"  # the key in a component's `cfg` for the config of an encoder that replaced its listener
# Excluded encoders by vocabulary and folder, so that the listeners of one pipeline share one copy.
_EXCLUDED: "weakref.WeakValueDictionary[tuple[int, Path], Tok2Vec]" = weakref.WeakValueDictionary()


class Encoding:
    """The first layer of a component's model, together with the encoder that this layer may listen to."""

    def __init__(self, model: Model, nlp: Language | None) -> None:
        self.model = model
        self.listener: Any = next((n for n in model.walk() if hasattr(n, "upstream_name")), None)
        self.upstream: Any = None  # the component that runs the encoder
        self.config: dict[str, Any] = {}  # that of the encoder's model
        self._nlp = None if self.listener is None else nlp  # kept only until the pipeline is complete
        self._saves_seen = 0
        for name, pipe in self._nlp.components if self._nlp else ():
            if isinstance(pipe, Tok2Vec) and isinstance(pipe.model, WordEncoder):
                pipe.model.component = name

    def connect(self, component: str, nlp: Language | None = None) -> None:
        """Find the listener's encoder in `nlp`, or else in the pipeline that built the component."""
        nlp, self._nlp = nlp or self._nlp, None
        for name, pipe in nlp.components if nlp and self.listener else ():
            if name == component:
                break
            is_kind = isinstance(pipe, Tok2Vec) == isinstance(self.listener, Tok2VecListener)
            if (
                is_kind
                and isinstance(pipe, ListenedToComponent)
                and self.listener.upstream_name in ("*", name)
            ):
                assert nlp is not None
                self.upstream, self.config = pipe, nlp.get_pipe_config(name)["model"]
                if "${" in str(self.config):
                    self.config = nlp.config.interpolate()["components"][name]["model"]
        if (encoder := self.shared) is not None:
            self._saves_seen = encoder.saves

    @property
    def shared(self) -> WordEncoder | None:
        """The `WordEncoder` that the model listens to, if it listens to one."""
        if self.upstream is not None and self.model.layers[0] is self.listener:
            encoder = self.upstream.model
            return encoder if isinstance(encoder, WordEncoder) else None
        return None

    def predict(self, words: Words, component: str) -> Tensor:
        """Return the Docs' vectors [tokens, width], running the encoder on the Docs that lack them."""
        if not len(words):
            return torch.empty(0)
        if (encoder := self.shared) is not None:
            return as_tensor(_vectors_from(encoder, words.docs))
        vectors = self.model.predict(words.docs)
        if self.upstream is not None and _has_zero_rows(vectors):
            pieces = zip(words.docs, split_rows(vectors, words.doc_sizes), strict=True)
            if lacking := [doc for doc, rows in pieces if len(doc) and not rows.any()]:
                self.upstream.set_annotations(lacking, self.upstream.predict(lacking))
                vectors = self.model.predict(words.docs)
        self.check(words, vectors, component)
        return as_tensor(vectors)

    def begin_update(
        self, docs: Sequence[Doc], cfg: dict[str, Any], drop: float
    ) -> tuple[Floats2d, Callable]:
        """Return the Docs' vectors for training, and the callback for their gradient.

        If the shared encoder has neither learnt from nor annotated this batch, the model takes a copy of it.
        """
        set_dropout_rate(self.model, drop)
        encoder = self.shared
        if encoder is None and CARRIED not in cfg:
            return self.model.begin_update(docs)
        arrays, backprop = _take_batch(self.listener, docs)
        if encoder is not None and arrays and encoder.has_made(arrays[0]):
            return join_docs(arrays), lambda gradient: backprop(split_rows(gradient, map(len, docs)))
        # Another pipeline's encoder may count on this listener: it learns only when its last one answers.
        backprop([0 * array for array in arrays])
        if encoder is not None:
            if all(encoder.has_made(doc.tensor) for doc in docs if len(doc)):  # it is frozen
                return _vectors_from(encoder, docs), lambda _: []
            logger.info("A listener is trained without %r, so it takes its own copy.", self.upstream.name)
            cfg[CARRIED] = self.config
            self.replace(encoder.copy())
            set_dropout_rate(self.model, drop)
        return self.model.begin_update(docs)

    def check(self, words: Words, vectors: Floats2d, component: str) -> None:
        """Refuse vectors that are missing or from another encoder, and warn of single words without any."""
        layer = self.model.layers[0]
        fits = layer is not self.listener or vectors.shape[1] == layer.get_dim("nO")
        if fits and (layer.attrs.get("may_give_zeros") or not _has_zero_rows(vectors)):
            return
        empty = self.model.ops.to_numpy(~vectors.any(1))[words.tokens]
        texts = (words.docs[0].vocab.strings[key] for key in words.of_words(ORTH)[empty].tolist())
        # A transformer has no word piece for characters such as U+200B, and need not have.
        lost = [text for text in texts if any(map(str.isalnum, text))]
        if self.listener is not None and (not fits or (lost and empty.all())):
            name = self.listener.upstream_name.replace("*", self.listener.name.removesuffix("-listener"))
            raise ValueError(
                f"{component!r} got no vectors from the encoder {name!r} that it listens to. Load the "
                f"pipeline without excluding {name!r}. To move the component to another pipeline, first call "
                f'nlp.replace_listeners("{name}", "{component}", ["model.tok2vec"]).'
            )
        if lost:
            warnings.warn(
                f"{component!r} got zero vectors for {len(lost)} words, such as {lost[0][:40]!r}. "
                "A transformer drops what exceeds its limit of word pieces: make its get_spans window "
                "smaller.",
                stacklevel=2,
            )

    def replace(self, layer: Model) -> None:
        """Make `layer` the model's encoder."""
        self.model.layers[0] = layer
        self.model.set_ref("tok2vec", layer)

    @contextlib.contextmanager
    def saving(self, cfg: dict[str, Any], folder: Path | None = None) -> Iterator[None]:
        """Put the shared encoder in the listener's place for this block, unless it has just been saved.

        A pipeline saves its components in order, so an encoder that it has comes before the listeners.
        folder: the pipeline's, if it is saved to disk.
        """
        if (encoder := self.shared) is None:
            yield
            return
        is_saved, self._saves_seen = encoder.saves > self._saves_seen, encoder.saves
        if is_saved and folder is not None:
            file = folder / self.upstream.name / "model"
            is_saved = file.is_file() and zlib.crc32(file.read_bytes()) == encoder.checksum
        if not is_saved:
            cfg[CARRIED] = self.config
            self.replace(encoder)
        try:
            yield
        finally:
            cfg.pop(CARRIED, None)
            self.replace(self.listener)

    def restore(self, cfg: dict[str, Any], vocab: Vocab, folder: Path | None) -> None:
        """Build the encoder that a saved component carries, or load the one that its pipeline excludes."""
        if self.model.layers[0] is not self.listener:
            cfg.pop(CARRIED, None)  # the pipeline's config has the encoder by now
        elif CARRIED in cfg:
            self.replace(_build(cfg[CARRIED]))
        elif self.upstream is None and folder is not None and (folder / "config.cfg").is_file():
            upstream_name = self.listener.upstream_name  # type: ignore[attr-defined]
            saved = load_config(folder / "config.cfg", interpolate=True)["components"]
            names = [name for name, block in saved.items() if block.get("factory") == "tok2vec"]
            names = [name for name in names if upstream_name in ("*", name)]
            if len(names) == 1 and (file := folder / names[0] / "model").is_file():
                self.config, key = saved[names[0]]["model"], (id(vocab), file)
                self.upstream = _EXCLUDED.get(key) or Tok2Vec(
                    vocab, _build(self.config).from_disk(file), names[0]
                )
                _EXCLUDED[key] = self.upstream


def _build(config: dict[str, Any]) -> Model:
    return registry.resolve({"model": config})["model"]


def _vectors_from(encoder: WordEncoder, docs: Sequence[Doc]) -> Floats2d:
    """Return the encoder's vectors for the Docs. They are computed only if `doc.tensor` holds others."""
    arrays: list[Any] = [doc.tensor for doc in docs]
    if lacking := [i for i, array in enumerate(arrays) if not encoder.has_made(array)]:
        for i, array in zip(lacking, encoder.predict([docs[i] for i in lacking]), strict=True):
            # The next listener can use these too, but another encoder's vectors must stay for its listeners.
            if arrays[i] is None or not arrays[i].size:
                docs[i].tensor = array  # type: ignore[assignment]
            arrays[i] = array
    return join_docs(arrays)


def _take_batch(listener: Any, docs: Sequence[Doc]) -> tuple[list[Floats2d], Callable]:
    """Return the vectors and the callback that an encoder has handed the listener for these Docs, if any."""
    try:
        listener.verify_inputs(docs)
    except ValueError:
        return [], lambda _: []
    handed = listener(docs, is_train=True)
    listener.receive(None, None, None)  # or a later batch of the same Docs would get them again
    return handed


def _has_zero_rows(vectors: Floats2d) -> bool:
    """Tell quickly whether any token's vector may be all zeros."""
    return not vectors[:, 0].all()
