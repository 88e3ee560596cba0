"""Define and start kernels."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


def kernel(function: Callable[..., None]) -> Any:
    """`triton.jit`, without a new compilation when a size is 1, or a size or address a multiple of 16."""
    parameters = inspect.signature(function).parameters
    variable = [name for name, each in parameters.items() if each.annotation is not tl.constexpr]
    return triton.jit(function, do_not_specialize=variable)


def launch(compiled: Any, grid: tuple[int, ...], warps: int, *arguments: Any) -> None:
    """Queue a kernel on the current stream of its first argument's device."""
    if 0 in grid:
        return
    with torch.cuda.device_of(arguments[0]):
        # One stage: a pipelined loop would fetch a cell before the step that writes it.
        # Triton warns unless it is told whether to fuse multiplications with additions.
        compiled[grid](*arguments, num_warps=warps, num_stages=1, enable_fp_fusion=True)


def check_reach(cells: int) -> None:
    """Places within a sentence are 32-bit, which takes far fewer registers. A batch may be of any size."""
    if cells >= 2**31:
        raise ValueError(f"One sentence needs a table of {cells:,} cells, and the GPU kernels reach 2**31")


def doubles(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.float64)


@kernel
def _touch(target: tl.tensor) -> None:
    tl.store(target, 1.0)


def probe(device: torch.device) -> None:
    """Raise if Triton cannot run here, as when it finds no C compiler or does not know the card."""
    launch(_touch, (1,), 1, torch.empty(1, dtype=torch.float32, device=device))
