"""Which back end serves the tensors of a device."""

import os
import warnings
from functools import cache
from importlib import import_module
from typing import cast

import torch

from . import Kernels
from .copying import Copying

SWITCH = "DPSTRUCT_KERNELS"
_HOST = torch.device("cpu")  # comparing is quicker than asking for a type


def backend(name: str, device: torch.device) -> Kernels:
    """Return the kernels of one structure for tensors on `device`."""
    if device == _HOST or device.type == "cpu":
        return _on_cpu(name)
    setting = os.environ.get(SWITCH) or "auto"
    if setting not in ("auto", "cpu"):
        raise ValueError(f"The environment variable {SWITCH} must be auto or cpu, not {setting!r}")
    if setting == "auto" and name != "rules" and _has_triton(device):
        return _on_gpu(name)
    return Copying(_on_cpu(name))


@cache
def _on_cpu(name: str) -> Kernels:
    from .deferring import Deferring
    from .plain import KERNELS

    # Imported on first use, because the compiler is slow to import.
    compiled = cast(Kernels, import_module(f"{__package__}.cpu.{name}"))
    return Deferring(name, compiled, KERNELS[name]) if name in KERNELS else compiled


@cache
def _on_gpu(name: str) -> Kernels:
    from .gpu.verbs import KERNELS

    return cast(Kernels, KERNELS[name])


@cache
def _has_triton(device: torch.device) -> bool:
    """Warns if not; being cached, once for each device."""
    reason = "only CUDA devices have kernels of their own"
    if device.type == "cuda":
        try:
            from .gpu.launch import probe

            probe(device)
        except torch.cuda.OutOfMemoryError:
            raise  # says nothing about Triton, so it must not settle the choice
        except Exception as error:  # Triton's failures have no common class
            reason = f"Triton does not work here ({type(error).__name__}: {error})"
        else:
            return True
    warnings.warn(
        f"spacy_dpstruct copies scores from {device} to the CPU and back, because {reason}. "
        f"Results are the same. Set {SWITCH}=cpu to choose this without a warning.",
        stacklevel=2,
    )
    return False
