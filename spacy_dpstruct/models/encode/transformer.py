"""What a config needs around spacy-transformers. It is imported only when a model is built."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import registry
from thinc.api import Model, chain, get_torch_default_device
from thinc.types import Floats2d, Ragged

from ..rows import offsets_of

_PIECE = re.compile(r"[A-Z]?[a-z]{1,9}|[A-Z]{1,3}|\d{1,2}|[^ ]")
_MAX_PIECES = 1024  # for a model without a limit, as attention takes memory in the square of the length


@registry.architectures("spacy_dpstruct.Transformer.v1")
def build_transformer(
    name: str,
    get_spans: Callable,
    rate_scale: float = 0.05,
    bfloat16: bool = True,
    frozen_layers: int = 0,
    int8: bool = False,
    tokenizer_config: dict[str, Any] | None = None,
    transformer_config: dict[str, Any] | None = None,
) -> Model:
    """The model of spacy-transformers' `transformer` component, made quick to train on a CPU too.

    rate_scale: its learning rate, as a multiple of the optimiser's.
    bfloat16: multiply in bfloat16 where the processor has instructions for it.
    frozen_layers: how many of the lowest layers are not trained. Each saves two thirds of its time.
    int8: predict with 8-bit products on a CPU that has them.
    """
    from spacy_transformers.data_classes import HFObjects
    from spacy_transformers.layers import TransformerModel

    from .transformer_shim import TransformerShim

    # Weights that were saved in half precision would stay so, and lose small updates.
    options = dict(tokenizer_config or {}), {"dtype": "float32", **(transformer_config or {})}
    if any(each.get("trust_remote_code") for each in options):
        raise ValueError(
            "trust_remote_code is not supported, as loading a pipeline must never run its files."
        )
    model = TransformerModel(name, get_spans, *options, grad_scaler_config={})
    objects = HFObjects(None, None, None, *options)
    model.layers[0].shims[0] = TransformerShim(
        objects, rate_scale=rate_scale, bfloat16=bfloat16, frozen_layers=frozen_layers, int8=int8
    )
    model.attrs["get_spans"] = functools.partial(_fitting_windows, model, get_spans)
    model.attrs["replace_listener_cfg"] = _encoder_config
    return model


@registry.architectures("spacy_dpstruct.TransformerEncoder.v1")
def build_transformer_encoder(
    name: str,
    get_spans: Callable,
    pooling: Model,
    grad_factor: float = 1.0,
    rate_scale: float = 0.05,
    bfloat16: bool = True,
    frozen_layers: int = 0,
    int8: bool = False,
    tokenizer_config: dict[str, Any] | None = None,
    transformer_config: dict[str, Any] | None = None,
) -> Model:
    """`Transformer` as the `tok2vec` of one component. `replace_listeners` gives the same layers."""
    from spacy_transformers.layers import split_trf_batch, trfs2arrays

    model = build_transformer(
        name, get_spans, rate_scale, bfloat16, frozen_layers, int8, tokenizer_config, transformer_config
    )
    return chain(chain(model, split_trf_batch()), trfs2arrays(pooling, grad_factor))


# `spacy package` takes a pipeline's requirements from the modules of the functions that its config names.
# A config with this encoder need name nothing else of spacy-transformers', and its factories name us.
build_transformer_encoder.__module__ = "spacy_transformers"


def _encoder_config(transformer: dict[str, Any], listener: dict[str, Any]) -> dict[str, Any]:
    pooling = {key: listener[key] for key in ("pooling", "grad_factor") if key in listener}
    return transformer | pooling | {"@architectures": "spacy_dpstruct.TransformerEncoder.v1"}


def _fitting_windows(model: Any, get_spans: Callable, docs: Iterable[Doc]) -> list[list[Span]]:
    """Halve the windows that have too many word pieces: the words past the limit would get zero vectors."""
    tokenizer = model.tokenizer
    # A single token that is still too long is cut at the tokenizer's limit, which may be unstated. The cut
    # takes the end off every window of the batch, so that is where the padding must be.
    tokenizer.model_max_length = min(tokenizer.model_max_length, _max_pieces(model.transformer.config))
    tokenizer.padding_side = "right"
    limit = tokenizer.model_max_length - tokenizer.num_special_tokens_to_add()

    def fitted(span: Span) -> Iterator[Span]:
        text = span.text
        is_short = len(span) < 2 or len(text.encode("utf8", "replace")) + len(span) <= limit
        if is_short or len(tokenizer.tokenize(text, verbose=False)) <= limit:
            yield span
        else:
            middle, overlap = len(span) // 2, len(span) // 16
            yield from fitted(span[: middle + overlap])
            yield from fitted(span[middle - overlap :])

    return [[part for span in spans for part in fitted(span)] for spans in get_spans(docs)]


def _max_pieces(config: Any) -> int:
    """How many word pieces a model with this Hugging Face config reads at once."""
    positions = getattr(config, "max_position_embeddings", 514)
    if positions is None or positions < 1:  # XLNet's is -1
        return _MAX_PIECES
    return positions - 2  # RoBERTa keeps two for itself


@registry.layers("spacy_dpstruct.first_piece.v1")
def build_first_piece() -> Model[Ragged, Floats2d]:
    """For `pooling`: each token's first word piece, or zeros. `reduce_first` refuses a token without one."""
    return Model("first_piece", _first_piece)


def _first_piece(model: Model, pieces: Ragged, is_train: bool) -> tuple[Floats2d, Callable]:
    lengths, data = pieces.lengths, pieces.data
    filled = lengths > 0
    firsts = (lengths.cumsum() - lengths)[filled]
    vectors: Any = model.ops.alloc2f(len(lengths), data.shape[1])
    vectors[filled] = data[firsts]

    def backprop(gradient: Any) -> Ragged:
        of_pieces: Any = model.ops.alloc2f(*data.shape)
        of_pieces[firsts] = gradient[filled]
        return Ragged(of_pieces, lengths)

    return vectors, backprop


@registry.misc("spacy_dpstruct.word_pieces.v1")
def make_piece_counter() -> Callable[[Example], int]:
    """For the `get_length` of `batch_by_padded`: an estimate of an example's word pieces.

    One web address among short sentences would otherwise pad them all to its length.
    """
    return lambda example: len(_PIECE.findall(example.text)) + 2


@registry.misc("spacy_dpstruct.on_gpu.v1")
def on_gpu() -> bool:
    """For `mixed_precision`, which raises on a CPU: a pipeline trained on a GPU must load anywhere."""
    return get_torch_default_device().type == "cuda"


@registry.misc("spacy_dpstruct.windows.v1")
def make_windows(max_bytes: int = 500, overlap: float = 0.25) -> Callable[[Iterable[Doc]], list[list[Span]]]:
    """For `get_spans`. A word piece holds at least one byte, so at 500 only one huge token can overflow.

    overlap: the share of a window that the next one reads again.
    """
    if max_bytes < 1 or not 0 <= overlap < 1:
        raise ValueError("Windows need max_bytes of at least 1, and an overlap from 0 to below 1.")
    return functools.partial(_windows, max_bytes=max_bytes, overlap=overlap)


def _windows(docs: Iterable[Doc], *, max_bytes: int, overlap: float) -> list[list[Span]]:
    return [list(_cut(doc, max_bytes, overlap)) for doc in docs]


def _cut(doc: Doc, max_bytes: int, overlap: float) -> Iterable[Span]:
    edges = offsets_of([len(token.text_with_ws.encode("utf8", "replace")) for token in doc])
    start = end = 0
    while end < len(doc):
        # Windows of one size leave the least padding, and no stub without context at the end.
        left = edges[-1] - edges[start]
        count = max(1, numpy.ceil((left / max_bytes - overlap) / (1 - overlap)))
        even = edges.searchsorted(edges[start] + left / (count - overlap * (count - 1)))
        longest = edges.searchsorted(edges[start] + max_bytes, "right") - 1
        if longest <= end and start < end:  # the next token does not fit beside the overlap
            start = end
            continue
        end = max(int(min(even, longest)), end + 1)
        yield doc[start:end]
        start = end - int(overlap * (end - start))
