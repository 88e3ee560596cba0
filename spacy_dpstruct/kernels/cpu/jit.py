"""How kernels are compiled and cached."""

import hashlib
import inspect
import re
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
_NEIGHBOURS = re.compile(r"^from \.(?:(\w+) import| import (\([^)]*|.*))", re.MULTILINE)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    compiled = _compile(function)
    # A closure may hold code from any module, whatever its own module imports.
    file = Path(inspect.getfile(function))
    files = file.parent.glob("*.py") if function.__closure__ else _with_imports(file)
    sources = hashlib.sha256(b"".join(_source(each) for each in sorted(files)))
    cache_on_disk(compiled, sources.hexdigest(), before_compiling)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def _compile(function: Callable[..., Any], **options: bool) -> Any:
    with uninterrupted():  # the first one imports more of Numba
        return numba.njit(**_OPTIONS, **options)(function)  # type: ignore[call-overload]


@cache
def _with_imports(file: Path) -> set[Path]:
    """A module's file, and those beside it that it imports, directly or not."""
    names = re.findall(r"\w+", " ".join(map("".join, _NEIGHBOURS.findall(_source(file).decode()))))
    neighbours = [each for name in names if (each := file.with_name(f"{name}.py")).exists()]
    return {file}.union(*map(_with_imports, neighbours))


_source = cache(Path.read_bytes)
