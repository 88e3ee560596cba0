"""Embeddings: torch modules that turn Docs into token vectors, as Thinc layers."""

import functools
from collections.abc import Callable
from typing import Any

from spacy.tokens import Doc
from thinc.api import Model
from thinc.types import Floats2d
from torch import nn

from ..rows import as_array, as_tensor, split_rows
from ..shim import ModuleShim, running, shim_of, torch_layer

Embed = Model[list[Doc], list[Floats2d]]


def embed_layer(name: str, module: Callable[..., nn.Module], **options: Any) -> Embed:
    """The module takes the options and `static_width`, has a `width`, and is called with non-empty Docs."""
    shim = ModuleShim(functools.partial(module, **options))
    layer = torch_layer(name, _forward, shim, init=_init, dims={"nO": options.get("width")})
    layer.attrs["may_give_zeros"] = True  # for a word whose features are all new
    return layer


def _init(model: Model, X: list[Doc] | None = None, Y: None = None) -> None:
    shim = shim_of(model)
    shim.build(static_width=X[0].vocab.vectors.shape[1] if X else 0)
    shim.prepare(tuple)
    model.set_dim("nO", shim.module.width)


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    filled = [doc for doc in docs if len(doc)]
    if not filled:
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in docs], lambda _: []
    with running(model, is_train) as module:
        vectors = module(filled)

    def backprop(gradients: list[Floats2d]) -> list[Doc]:
        if vectors.requires_grad:
            vectors.backward(as_tensor(model.ops.xp.concatenate(gradients)))
        return []

    return split_rows(as_array(vectors), [len(doc) for doc in docs]), backprop
