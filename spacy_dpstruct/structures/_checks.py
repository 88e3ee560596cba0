"""Checks of arguments. Kernels trust shapes and lengths, so nothing reaches them unchecked."""

import operator
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

Lengths = Tensor | Sequence[int] | None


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
    return batch, size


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
        return torch.full((batch,), size, dtype=torch.int64, device=device)
    lengths = integers("lengths", lengths)
    if lengths.shape != (batch,):
        raise ValueError(
            f"lengths must have shape [{batch}], one for each sentence, not {list(lengths.shape)}"
        )
    if not lengths.is_cpu and lengths.device == device:
        return lengths.clamp(0, size)  # reading them would wait for the device
    values = lengths.tolist()
    if values and not 0 <= min(values) <= max(values) <= size:
        wrong = next(value for value in values if not 0 <= value <= size)
        raise ValueError(
            f"lengths must lie between 0 and {size}, the words that the scores cover; got {wrong}"
        )
    lengths = torch.from_numpy(np.array(values, np.int64))
    return lengths if lengths.device == device else lengths.to(device, non_blocking=True)


def positive(name: str, value: int) -> int:
    if operator.index(value) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return operator.index(value)


def describe(value: object) -> str:
    return str(value.dtype) if isinstance(value, Tensor) else type(value).__name__
