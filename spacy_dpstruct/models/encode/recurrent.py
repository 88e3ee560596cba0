"""What the recurrent encoders share."""

from collections.abc import Callable

import numpy
import torch
from thinc.api import Model
from thinc.types import Floats2d
from torch import Tensor, nn

from ..rows import as_array, as_tensor, beside, split_rows
from ..shim import ModuleShim, running, shim_of, torch_layer
from .windows import Windows, fill_lanes

STEPS_PER_CALL = 2048  # bounds an LSTM's working memory, and keeps it in cache


def recurrent_layer(name: str, module: Callable[..., nn.Module], width: int) -> Model:
    """The module takes `inputs`, and is called with vectors that lie end to end and their lengths."""
    return torch_layer(name, _forward, ModuleShim(module), init=_init, dims={"nI": None, "nO": width})


def in_lanes(
    layers: nn.Module, read: Callable[[Tensor, Tensor], Tensor], words: Tensor, windows: Windows
) -> Tensor:
    """Run LSTMs densely, with many sequences in each lane.

    Each layer has one more input, `reset`, which shuts every gate and so clears the state exactly.
    read: from states and resets [steps, lanes, ...] to states.
    """
    source, slots = (beside(words, array) for array in fill_lanes(windows))
    for name, weights in layers.named_parameters():
        if "weight_ih" in name:
            weights.data[:, -1] = -1e4  # set on every call, as weight decay and averaging wear it down
    outputs = []
    for lanes in source.split(max(1, STEPS_PER_CALL // source.shape[1])) if words.is_cpu else [source]:
        states = words.index_select(0, lanes.T.clamp(min=0).flatten()).unflatten(0, lanes.T.shape)
        outputs.append(read(states, (lanes.T < 0).to(words.dtype)[..., None]).transpose(0, 1))
    return torch.cat(outputs).flatten(0, 1).index_select(0, slots)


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
