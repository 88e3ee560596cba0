"""When compiling pays.

A kernel takes seconds to compile, and a sentence milliseconds in plain NumPy or torch. So a job whose kernels
are not in the disk cache runs plainly until that has taken about as long as compiling would.
"""

import functools
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")

SWITCH = "DPSTRUCT_COMPILE"
PATIENCE = 3.0  # the seconds of plain work after which a job's kernels are compiled

_spent: dict[str, float] = {}  # those seconds so far, for each job that has missed the cache
_has_plain_way: ContextVar[bool] = ContextVar("has_plain_way", default=False)


class _NotCached(Exception):
    """Leads from a kernel that would have to be compiled back to `compiled_or_plain`."""


def compiled_or_plain(
    job: str, compiled: Callable[[], Result], plain: Callable[[], Result], seconds: Callable[[], float]
) -> Result:
    """`compiled()` if every kernel that it calls is in the cache or worth compiling by now, else `plain()`.

    job: any name, such as "eisner", under which plain work is added up.
    compiled: is left by an exception at the first kernel that is missing, and must bear that.
    seconds: roughly how long `plain()` takes. An estimate, so that a program chooses alike on every run.
    """
    if not 0 < _spent.get(job, 0) < PATIENCE:
        token = _has_plain_way.set(True)
        try:
            return compiled()
        except _NotCached:
            pass
        finally:
            _has_plain_way.reset(token)
    setting = _setting()
    spent = _spent[job] = _spent.get(job, 0) + (1e-9 if setting == "never" else seconds())
    if setting == "never" or (setting == "auto" and spent < PATIENCE):
        return plain()
    return compiled()


def before_compiling() -> None:
    """What a kernel calls when it is not in the cache."""
    if _has_plain_way.get() and _setting() != "always":
        raise _NotCached
    _announce()


def _setting() -> str:
    setting = os.environ.get(SWITCH) or "auto"
    if setting not in ("auto", "always", "never"):
        raise ValueError(f"The environment variable {SWITCH} must be auto, always or never, not {setting!r}")
    return setting


@functools.cache
def _announce() -> None:
    if sys.stderr is not None:
        print(
            "spacy_dpstruct is compiling kernels, which takes some seconds each. Later runs reuse them.",
            file=sys.stderr,
            flush=True,
        )
