"""Linear layers for scorers, and the setting `precision`."""

import torch
from torch import Tensor, nn

from ..kernels import dense
from .shim import Derived

PRECISIONS = ("float32", "bfloat16", "int8")


def checked_precision(name: str) -> str:
    if name not in PRECISIONS:
        raise ValueError(f"precision must be one of {', '.join(PRECISIONS)}, not {name!r}.")
    return name


class Linear(nn.Linear):
    """Torch's linear layer, which multiplies in a lower `precision` on a CPU that has it."""

    def __init__(self, inputs: int, outputs: int, *, bias: bool = True, precision: str = "float32") -> None:
        super().__init__(inputs, outputs, bias)
        self.precision = precision
        self.derived = Derived()

    def forward(self, input: Tensor) -> Tensor:
        learning = torch.is_grad_enabled()
        if not input.is_cpu or not dense.is_lowered(self.precision, learning):
            return super().forward(input)
        matrix = self.derived.get("matrix")
        if matrix is None:
            precision = dense.precision_named(self.precision)
            matrix = self.derived["matrix"] = dense.pack(self.weight, self.bias, precision)
        rows = input if input.ndim == 2 else input.flatten(0, -2)
        rows = rows if rows.dtype is torch.float32 else rows.float()  # autocast gives bfloat16
        if learning:
            output = dense.multiply_with_gradient(rows, self.weight, self.bias, matrix)
        else:
            output = dense.multiply(rows, matrix)
        return output if input.ndim == 2 else output.unflatten(0, input.shape[:-1])


def lower_linear_layers(module: nn.Module, precision: str) -> list[Linear]:
    """Put our `Linear`, with the same parameters, in the place of each of torch's inside the module."""
    for parent in list(module.modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is nn.Linear:
                with torch.device("meta"):
                    lowered = Linear(layer.in_features, layer.out_features, precision=precision)
                lowered.weight, lowered.bias = layer.weight, layer.bias
                setattr(parent, name, lowered)
    return [layer for layer in module.modules() if isinstance(layer, Linear)]


def output_layer(inputs: int, outputs: int, *, bias: bool = True, precision: str = "float32") -> Linear:
    """A linear layer whose outputs start near zero. At exactly zero, new embeddings might get no gradient."""
    layer = Linear(inputs, outputs, bias=bias, precision=precision)
    for parameter in layer.parameters():
        parameter.data *= 0.01
    return layer
