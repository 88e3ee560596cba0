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
    """Build the model of spacy-transformers' `transformer` component, made quick to train on a CPU too.

    It needs the extra `transformers`, and has not run on a GPU. The embeddings of word pieces are not
    trained, and `training.dropout` and `use_averages` do not reach the transformer.

    A window with more word pieces than the model takes is halved until it fits, so only a single huge token
    is cut short. A model without a limit, such as XLNet, gets at most 1,024 pieces.

    Args:
        name: The pretrained model: a name on the Hugging Face Hub, or a folder. A saved pipeline holds its
            own copy.
        get_spans: The function that cuts Docs into windows, such as `spacy_dpstruct.windows.v1`.
        rate_scale: The transformer's learning rate, as a multiple of the optimiser's. `spacy dpstruct config`
            writes 0.07. Lower it for a large model, or if the loss stops falling early.
        bfloat16: Multiply in bfloat16 where the processor has instructions for it. The weights stay float32,
            and no loss scale is needed. Turn it off for probabilities that agree closely between machines.
        frozen_layers: How many of the lowest layers are not trained. A frozen layer takes a third of its
            usual time in training.
        int8: Predict with 8-bit products on a CPU that has them; `BiLSTM.v1` lists those. Annotating is
            faster, and a few close decisions change. Training is not affected.
        tokenizer_config: Options for the model's tokenizer, such as `do_lower_case`.
        transformer_config: Changes to the model's own config. `num_hidden_layers = 8` keeps the lowest eight
            layers, for a smaller and quicker pipeline. `trust_remote_code` is refused, because loading a
            pipeline must run no code from its files.

    Examples:
        ```ini
        [components.transformer.model]
        @architectures = "spacy_dpstruct.Transformer.v1"
        name = "FacebookAI/roberta-base"
        frozen_layers = 2
        get_spans = {"@misc": "spacy_dpstruct.windows.v1"}
        ```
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
    """Build a transformer as the `tok2vec` of one component.

    A word segmenter needs its own, because it changes the tokens. `nlp.replace_listeners` gives a listener of
    `Transformer.v1` these same layers.

    Args:
        name: The pretrained model: a name on the Hugging Face Hub, or a folder.
        get_spans: The function that cuts Docs into windows.
        pooling: The layer that makes a token's vector from those of its word pieces, as in a listener.
        grad_factor: A factor on the gradient that reaches the transformer, as in a listener.
        rate_scale: The transformer's learning rate, as a multiple of the optimiser's.
        bfloat16: Multiply in bfloat16 where the processor can, as in `Transformer.v1`.
        frozen_layers: How many of the lowest layers are not trained.
        int8: Predict with 8-bit products where the processor can, as in `Transformer.v1`.
        tokenizer_config: Options for the model's tokenizer.
        transformer_config: Changes to the model's own config.

    Examples:
        ```ini
        [components.words.model.tok2vec]
        @architectures = "spacy_dpstruct.TransformerEncoder.v1"
        name = "google-bert/bert-base-chinese"
        get_spans = {"@misc": "spacy_dpstruct.windows.v1"}
        pooling = {"@layers": "reduce_mean.v1"}
        ```
    """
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
    """Pool a token's word pieces by taking the first, as most fine-tuned token classifiers do.

    A token without a piece gets zeros, where Thinc's `reduce_first` would raise an error.

    Examples:
        ```ini
        [components.ner.model.tok2vec.pooling]
        @layers = "spacy_dpstruct.first_piece.v1"
        ```
    """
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
    """Estimate an example's number of word pieces, so that a batch holds examples of like length.

    If lengths were counted in words, one web address would pad all short sentences of its batch to its own
    number of pieces.

    Examples:
        ```ini
        [training.batcher]
        @batchers = "spacy.batch_by_padded.v1"
        size = 560
        buffer = 256
        discard_oversize = false
        get_length = {"@misc": "spacy_dpstruct.word_pieces.v1"}
        ```
    """
    return lambda example: len(_PIECE.findall(example.text)) + 2


@registry.misc("spacy_dpstruct.on_gpu.v1")
def on_gpu() -> bool:
    """Tell whether the pipeline runs on a GPU, for the `mixed_precision` of spacy-transformers' models.

    A plain `true` raises an error on a CPU, so a pipeline that was trained with it could not run there.

    Never combine `mixed_precision` with `accumulate_gradient` above 1. Thinc divides the whole accumulated
    gradient by the loss scale after every sub-batch, so the transformer would learn from the last one alone.

    Examples:
        ```ini
        [components.transformer.model.mixed_precision]
        @misc = "spacy_dpstruct.on_gpu.v1"
        ```
    """
    return get_torch_default_device().type == "cuda"


@registry.misc("spacy_dpstruct.windows.v1")
def make_windows(max_bytes: int = 500, overlap: float = 0.25) -> Callable[[Iterable[Doc]], list[list[Span]]]:
    """Cut each Doc into overlapping windows of even size, for a transformer's `get_spans`.

    Raise either setting for more context, at the cost of time. `spacy dpstruct config` writes 1,000 and 0.15.

    Args:
        max_bytes: The most bytes of UTF-8 in a window. A word piece holds at least one byte, so at 500 only a
            single huge token can overflow a model that reads 512 pieces.
        overlap: The share of a window's words that the next window reads again.

    Examples:
        ```ini
        [components.transformer.model.get_spans]
        @misc = "spacy_dpstruct.windows.v1"
        max_bytes = 1000
        overlap = 0.15
        ```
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
