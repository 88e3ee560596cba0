"""Encoders: torch modules that put each word's vector in context, as Thinc layers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy
from thinc.api import Model
from thinc.types import Floats2d
from torch import nn

from ..rows import as_array, as_tensor, split_rows
from ..shim import ModuleShim, running, shim_of, torch_layer


def sequence_layer(name: str, module: Callable[..., nn.Module], **options: Any) -> Model:
    """The module takes `inputs` and the options, which include `width`.

    It maps [words, inputs] and the sequences' lengths to [words, width].
    """
    shim = ModuleShim(functools.partial(module, **options))
    return torch_layer(name, _forward, shim, init=_init, dims={"nI": None, "nO": options["width"]})


def _init(model: Model, X: list[Floats2d] | None = None, Y: None = None) -> None:
    if X:
        model.set_dim("nI", X[0].shape[1])
    shim_of(model).build(inputs=model.get_dim("nI"))


def _forward(model: Model, arrays: list[Floats2d], is_train: bool) -> tuple[list[Floats2d], Callable]:
    lengths = [len(array) for array in arrays]
    if not any(lengths):
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in arrays], lambda _: arrays
    concatenate = model.ops.xp.concatenate
    words = as_tensor(concatenate(arrays)).requires_grad_(is_train)
    with running(model, is_train) as module:
        states = module(words, numpy.array(lengths))

    def backprop(gradients: list[Floats2d]) -> list[Floats2d]:
        states.backward(as_tensor(concatenate(gradients)))
        return split_rows(as_array(words.grad), lengths)  # type: ignore[arg-type]

    return split_rows(as_array(states), lengths), backprop
