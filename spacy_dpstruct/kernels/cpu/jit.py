"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numba
from numba.core.caching import FunctionCache
from numba.extending import intrinsic as _intrinsic

# What these are exists only inside compiled code; the names are for the reader.
Pointer: TypeAlias = Any
Vector: TypeAlias = Any
Array: TypeAlias = Any

intrinsic: Any = _intrinsic  # Numba's stubs count the typing context among a caller's arguments

# Kernels allocate nothing, so they go without Numba's reference counting (`_nrt`).
_compile: Any = partial(numba.njit, _nrt=False, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


class _Cache(FunctionCache):
    """Numba watches only a kernel's own file, and would keep code inlined from an older neighbour."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _SOURCES.hexdigest()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first set up its whole compiler, for half a second; these kernels need none of it.
        with suppress(OSError):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs the next process time, not this one its result
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    compiled = _compile(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = _Cache(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)
