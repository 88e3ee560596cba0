"""The instructions that the dense kernels may use."""

import functools
import os
import platform

from llvmlite import binding

from ..._compat import has_arm_dot_product

SWITCH = "DPSTRUCT_INSTRUCTIONS"
_CAPS = {"avx2": {"avx", "avx2", "fma"}, "baseline": set()}


def is_arm() -> bool:
    return platform.machine().lower() in ("arm64", "aarch64")


@functools.cache
def processor_features() -> frozenset[str]:
    """Return LLVM's names for the instructions that this processor has, within the environment's cap."""
    cap = os.environ.get(SWITCH) or "native"
    if cap != "native" and cap not in _CAPS:
        raise ValueError(f"{SWITCH} must be one of native, {', '.join(_CAPS)}, not {cap!r}.")
    features = _native_features()
    return frozenset(features & _CAPS.get(cap, features))


def _native_features() -> set[str]:
    if is_arm():
        return {"dotprod"} if has_arm_dot_product() else set()
    try:
        return {name for name, present in binding.get_host_cpu_features().items() if present}
    except RuntimeError:  # LLVM cannot tell on some platforms
        return set()
