"""Every use of another library's private API, and every patch that holds for the whole process.

Each has its reason here and a test in tests/test_compat.py that fails when the library changes.
Libraries are imported inside the functions, since every layer may import this module.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def has_fast_bfloat16(device: "torch.device") -> bool:
    """Whether the device multiplies in bfloat16 itself. Emulation is slower than float32.

    Torch has no public way to ask this of a CPU in every release that we support.
    """
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
