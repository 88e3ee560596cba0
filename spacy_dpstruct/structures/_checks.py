"""Checks of arguments. Kernels trust shapes and lengths, so nothing reaches them unchecked."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from .._compat import in_function_transform

_P = ParamSpec("_P")
_R = TypeVar("_R")
Lengths = Tensor | Sequence[int] | None
MAX_TREE_WORDS = 2048  # time is cubic, so a book passed by mistake would look like a hang


def is_traced() -> bool:
    """Whether `torch.compile`, `torch.export` or `torch.jit.trace` is recording, so no value may be read."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def untraceable(method: Callable[_P, _R]) -> Callable[_P, _R]:
    """For a method with no operator. A compiled function leaves its graph for it, and a trace is refused."""

    @functools.wraps(method)
    def guarded(*arguments: _P.args, **options: _P.kwargs) -> _R:
        if torch.compiler.is_compiling():
            return torch.compiler.disable(method)(*arguments, **options)
        if torch.jit.is_tracing():
            raise RuntimeError(
                f"torch.jit.trace cannot record {method.__name__}: it would keep this one result"
            )
        return method(*arguments, **options)

    return guarded


def refuse_transforms(*scores: Tensor) -> None:
    """The kernels read plain values, so they would drop a tangent, and cannot see through `torch.func`."""
    if in_function_transform():
        raise NotImplementedError(
            "Structures do not work inside torch.func transforms, such as grad, vmap and jvp. "
            "Pass a whole batch, and call backward() or torch.autograd.grad."
        )
    for each in scores:
        if unpack_dual(each).tangent is not None:
            raise NotImplementedError(
                "Structures do not support forward-mode differentiation. "
                "Call backward() or torch.autograd.grad, or detach the scores."
            )


def check_scores(name: str, scores: Tensor, layout: str, dimensions: int) -> None:
    if not isinstance(scores, Tensor) or not scores.is_floating_point():
        raise TypeError(f"{name} must be a floating-point tensor, not {describe(scores)}")
    if scores.dim() != dimensions or 0 in scores.shape[2:]:
        raise ValueError(f"{name} must have shape {layout}, not {list(scores.shape)}")


def check_arcs(arcs: Tensor) -> tuple[int, int]:
    """The sentences, and the words with the root."""
    check_scores("arcs", arcs, "[B, T+1, T+1]", 3)
    batch, size, heads = arcs.shape
    if size != heads:
        raise ValueError(f"arcs must have shape [B, T+1, T+1], not {list(arcs.shape)}")
    check_tree_words(arcs)
    return batch, size


def check_tree_words(scores: Tensor) -> None:
    # A recorded graph holds for every length; its operators check when they run.
    if not is_traced() and scores.shape[1] > MAX_TREE_WORDS + 1 and not scores.is_meta:
        raise ValueError(
            f"A tree has at most {MAX_TREE_WORDS:,} words, and these scores cover {scores.shape[1] - 1:,}. "
            "Split the text into sentences."
        )


def beside(first: Tensor, name: str, scores: Tensor | None, *shapes: tuple[int, ...]) -> Tensor:
    """A further score argument, which has one of `shapes`. Zeros of the first shape stand in for None."""
    if scores is None:
        return first.new_zeros(shapes[0])
    if not isinstance(scores, Tensor) or not scores.is_floating_point():
        raise TypeError(f"{name} must be a floating-point tensor, not {describe(scores)}")
    if scores.shape not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"{name} must have shape {wanted}, not {list(scores.shape)}")
    if scores.device != first.device:
        raise ValueError(f"{name} is on {scores.device}, but the other scores are on {first.device}")
    return scores


def integers(name: str, values: Tensor | Sequence) -> Tensor:
    if not isinstance(values, Tensor):
        values = torch.as_tensor(values)
    if values.dtype == torch.int64:
        return values
    if values.numel() and (values.is_floating_point() or values.is_complex() or values.dtype == torch.bool):
        raise TypeError(f"{name} must hold integers, not {values.dtype}")
    return values.long()


def checked_lengths(lengths: Lengths, batch: int, size: int, device: torch.device) -> Tensor:
    """A private int64 copy on `device`, within 0..size."""
    if lengths is None:
        if is_traced():
            return torch.zeros(batch, dtype=torch.int64, device=device) + size  # `full` would fix the size
        return torch.full((batch,), size, dtype=torch.int64, device=device)
    lengths = integers("lengths", lengths)
    if lengths.shape != (batch,):
        raise ValueError(
            f"lengths must have shape [{batch}], one for each sentence, not {list(lengths.shape)}"
        )
    if is_traced():
        return lengths.to(device, copy=True)  # the operators check them when they run
    if (lengths.is_cuda or lengths.is_meta) and lengths.device == device:
        assert_on_device(lengths, size)
        return lengths.clamp(0, size)  # some builds of torch leave assertions out
    array = (lengths if lengths.is_cpu else lengths.cpu()).numpy().copy()  # quicker than torch's `clone`
    lengths, values = torch.from_numpy(array), array.tolist()
    if batch and not 0 <= (worst := least if (least := min(values)) < 0 else max(values)) <= size:
        raise ValueError(
            f"lengths must lie between 0 and {size}, the words that the scores cover; got {worst}"
        )
    return lengths if lengths.device == device else lengths.to(device, non_blocking=True)


def assert_on_device(values: Tensor, highest: int) -> None:
    """Have a GPU check that integers lie in 0..highest, as it checks any index. Reading them would wait."""
    values.new_empty(highest + 1).index_select(0, values)


def positive(name: str, value: int) -> int:
    if operator.index(value) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return operator.index(value)


def describe(value: object) -> str:
    return str(value.dtype) if isinstance(value, Tensor) else type(value).__name__
