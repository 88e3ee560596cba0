"""The update of tables in which a batch touches few rows."""

from torch import Tensor


def adagrad_step(
    weights: Tensor, squares: Tensor, rows: Tensor, gradient: Tensor, *, rate: float, epsilon: float
) -> None:
    """Update distinct `rows` [n] of `weights` [size, width] from their `gradient` [n, width].

    Row 0 stays zero. `squares` [size] has one accumulator a row; torch's Adagrad has one a weight.
    """
    squares[rows] += gradient.square().mean(1)
    weights.index_add_(0, rows, gradient * (squares[rows] + epsilon).rsqrt()[:, None], alpha=-rate)
    weights[0].zero_()
