"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numba
from numba.extending import intrinsic as _intrinsic

from ..._compat import cache_on_disk, uninterrupted, without_reference_counts
from ..compiling import before_compiling

# What these are exists only inside compiled code; the names are for the reader.
Pointer: TypeAlias = Any
Vector: TypeAlias = Any
Array: TypeAlias = Any

intrinsic: Any = _intrinsic  # Numba's stubs count the typing context among a caller's arguments

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **without_reference_counts()}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    compiled = _compile(function)
    cache_on_disk(compiled, _sources_digest(), before_compiling)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def _compile(function: Callable[..., Any], **options: bool) -> Any:
    with uninterrupted():  # the first one imports more of Numba
        return numba.njit(**_OPTIONS, **options)(function)  # type: ignore[call-overload]


@cache
def _sources_digest() -> str:
    """Return a digest of this folder's modules, since a kernel may inline code from any of them."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
