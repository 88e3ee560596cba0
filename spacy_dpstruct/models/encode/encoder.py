"""Whole `tok2vec` layers: from Docs to an array [tokens, width] for each."""

import weakref
import zlib
from collections.abc import Callable
from typing import Any

import numpy
from spacy.attrs import IS_SPACE
from spacy.tokens import Doc
from spacy.util import registry
from thinc.api import Model
from thinc.types import Floats2d

from ...multiwords import word_mask
from ..rows import split_rows


@registry.architectures("spacy_dpstruct.WordEncoder.v1")
def build_word_encoder(
    embed: Model[list[Doc], list[Floats2d]], encode: Model[list[Floats2d], list[Floats2d]]
) -> Model[list[Doc], list[Floats2d]]:
    """Join an embedding and an encoder into a `tok2vec`, as `spacy.Tok2Vec` does.

    Whitespace tokens are hidden from the encoder, so they get zeros and disturb no neighbour.

    Args:
        embed: The layer that gives each token a vector. Thinc's `concatenate.v1` puts several side by side.
        encode: The layer that reads those vectors in their context.

    Examples:
        ```ini
        [components.tok2vec.model]
        @architectures = "spacy_dpstruct.WordEncoder.v1"

        [components.tok2vec.model.embed]
        @architectures = "spacy_dpstruct.FeatureEmbed.v2"
        width = 128

        [components.tok2vec.model.encode]
        @architectures = "spacy_dpstruct.BiLSTM.v1"
        width = 256
        ```
    """
    return WordEncoder(embed, encode)


class _Outputs(weakref.WeakValueDictionary[int, Any]):
    """Arrays by their `id`, for as long as they live. A pickled copy starts empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Outputs, ()


class WordEncoder(Model):
    """An encoder that can tell its listeners which vectors are its own, and whether it has been saved.

    It keeps track only as the model of a `tok2vec` component, since nested layers get none of these calls.
    """

    def __init__(self, embed: Model, encode: Model) -> None:
        layers, dims = {"embed": embed, "encode": encode}, {"nO": encode.maybe_get_dim("nO")}
        super().__init__(
            "word_encoder", _forward, init=_init, layers=[embed, encode], refs={**layers}, dims=dims
        )
        self.component = "tok2vec"  # for messages
        self.saves, self.checksum = 0, 0  # how often it has been saved, and the CRC-32 of the last bytes
        self._outputs = _Outputs()

    def has_made(self, array: Any) -> bool:
        """Tell whether this very array came from the encoder. Retokenizing or copying a Doc makes another."""
        return id(array) in self._outputs

    def _noted(self, arrays: list[Floats2d]) -> list[Floats2d]:
        for array in arrays:
            self._outputs[id(array)] = array
        return arrays

    def predict(self, X: list[Doc]) -> list[Floats2d]:
        return self._noted(super().predict(X))

    def begin_update(self, X: list[Doc]) -> tuple[list[Floats2d], Callable]:
        self._outputs.clear()  # the weights are about to change
        arrays, backprop = super().begin_update(X)
        return self._noted(arrays), backprop

    def to_bytes(self) -> bytes:
        data = super().to_bytes()
        self.saves, self.checksum = self.saves + 1, zlib.crc32(data)
        return data

    def from_bytes(self, bytes_data: bytes) -> Model:
        self._outputs.clear()
        try:
            return super().from_bytes(bytes_data)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise ValueError(
                f"Cannot load the encoder from the pipeline's file {self.component}/model, which is damaged "
                f"or does not fit the config: {str(error) or type(error).__name__}"
            ) from error


def _init(model: Model, X: list[Doc] | None = None, Y: None = None) -> None:
    embed, encode = model.layers
    embed.initialize(X=X)
    encode.initialize(X=[model.ops.alloc2f(1, embed.get_dim("nO"))])
    model.set_dim("nO", encode.get_dim("nO"))


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    embed, encode = model.layers
    words: dict[int, Any] = {
        i: numpy.flatnonzero(word_mask(doc))
        for i, doc in enumerate(docs)
        if numpy.count_nonzero(doc.to_array(IS_SPACE))
    }

    def without_spaces(arrays: list[Floats2d]) -> list[Floats2d]:
        return [array[words[i]] if i in words else array for i, array in enumerate(arrays)]

    def with_spaces(arrays: list[Floats2d]) -> list[Floats2d]:
        if not words:
            return arrays
        # As views of one array, which each listener can then read without a copy.
        whole = model.ops.alloc2f(sum(map(len, docs)), max(array.shape[-1] for array in arrays))
        pieces = split_rows(whole, map(len, docs))
        for i, (piece, array) in enumerate(zip(pieces, arrays, strict=True)):
            if len(array):
                piece[words.get(i, slice(None))] = array
        return pieces

    if not any(map(len, docs)):  # Thinc's layers lose the width of an empty batch
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in docs], lambda _: []
    embedded, backprop_embed = embed(docs, is_train)
    encoded, backprop_encode = encode(without_spaces(embedded), is_train)

    def backprop(gradients: list[Floats2d]) -> list[Doc]:
        return backprop_embed(with_spaces(backprop_encode(without_spaces(gradients))))

    return with_spaces(encoded), backprop


@registry.architectures("spacy_dpstruct.NoEncoder.v1")
def build_no_encoder() -> Model[list[Doc], list[Floats2d]]:
    """Build a whole `tok2vec` that gives every token one zero, for a scorer that reads the words itself.

    Examples:
        ```ini
        [components.tagger.model.tok2vec]
        @architectures = "spacy_dpstruct.NoEncoder.v1"
        ```
    """
    return Model("no_encoder", _nothing, dims={"nO": 1}, attrs={"may_give_zeros": True})


def _nothing(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    return [model.ops.alloc2f(len(doc), 1) for doc in docs], lambda _: []
