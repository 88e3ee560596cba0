"""What a config needs around spacy-transformers. Nothing here imports it."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import registry
from thinc.api import Model, get_torch_default_device

from ..rows import offsets_of

_PIECE = re.compile(r"[A-Z]?[a-z]{1,9}|[A-Z]{1,3}|\d{1,2}|[^ ]")


@registry.architectures("spacy_dpstruct.Transformer.v1")
def build_transformer(
    name: str,
    get_spans: Callable,
    rate_scale: float = 0.05,
    bfloat16: bool = True,
    frozen_layers: int = 0,
    tokenizer_config: dict[str, Any] | None = None,
    transformer_config: dict[str, Any] | None = None,
) -> Model:
    """The model of spacy-transformers' `transformer` component, made quick to train on a CPU too.

    rate_scale: its learning rate, as a multiple of the optimiser's.
    bfloat16: multiply in bfloat16 where the processor has instructions for it.
    frozen_layers: how many of the lowest layers are not trained. Each saves two thirds of its time.
    """
    from spacy_transformers.data_classes import HFObjects
    from spacy_transformers.layers import TransformerModel

    from .transformer_shim import TransformerShim

    options = dict(tokenizer_config or {}), dict(transformer_config or {})
    model = TransformerModel(name, get_spans, *options, grad_scaler_config={})
    objects = HFObjects(None, None, None, *options)
    model.layers[0].shims[0] = TransformerShim(
        objects, rate_scale=rate_scale, bfloat16=bfloat16, frozen_layers=frozen_layers
    )
    return model


@registry.misc("spacy_dpstruct.word_pieces.v1")
def make_piece_counter() -> Callable[[Example], int]:
    """For the `get_length` of `batch_by_padded`: an estimate of an example's word pieces.

    One web address among short sentences would otherwise pad them all to its length.
    """
    return _count_pieces


def _count_pieces(example: Example) -> int:
    return len(_PIECE.findall(example.text)) + 2


@registry.misc("spacy_dpstruct.on_gpu.v1")
def on_gpu() -> bool:
    """For `mixed_precision`, which raises on a CPU: a pipeline trained on a GPU must load anywhere."""
    return get_torch_default_device().type == "cuda"


@registry.misc("spacy_dpstruct.windows.v1")
def make_windows(max_bytes: int = 500, overlap: float = 0.25) -> Callable[[Iterable[Doc]], list[list[Span]]]:
    """For `get_spans`. A word piece holds at least one byte, so only one huge token can overflow.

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
