"""Score every cell of a chart, and differentiate only the cells that the loss touches.

A margin loss touches two trees' arcs, a few in a hundred; no loss touches padding.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Cells = tuple[Tensor, ...]  # an index for each dimension; they broadcast


def score_all_pairs(score: Callable[..., Tensor], shape: tuple[int, int, int], *tables: Tensor) -> Tensor:
    """`score(cells, *tables)` must read no other tensor that needs a gradient."""
    return _Recomputed.apply(score, shape, *tables)


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, score: Callable[..., Tensor], shape: tuple[int, int, int], *tables: Tensor
    ) -> Tensor:
        ctx.score = score
        ctx.save_for_backward(*tables)
        sentence, first, second = (torch.arange(size, device=tables[0].device) for size in shape)
        return score((sentence[:, None, None], first[:, None], second), *tables)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        cells = gradient.nonzero(as_tuple=True)
        tables = [table.detach().requires_grad_() for table in ctx.saved_tensors]
        with torch.enable_grad():
            return None, None, *torch.autograd.grad(ctx.score(cells, *tables), tables, gradient[cells])
