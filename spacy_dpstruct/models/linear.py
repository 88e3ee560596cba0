"""Linear layers for scorers."""

from torch import nn


def output_layer(inputs: int, outputs: int, *, bias: bool = True) -> nn.Linear:
    """A linear layer whose outputs start near zero. At exactly zero, new embeddings might get no gradient."""
    layer = nn.Linear(inputs, outputs, bias=bias)
    for parameter in layer.parameters():
        parameter.data *= 0.01
    return layer
