"""Time and memory of one call, and Markdown tables of them."""

import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any


def median_seconds(call: Callable[[], Any], budget: float = 0.3) -> float:
    """The median of as many calls as fit the budget, and of at least three unless one overruns it."""
    times: list[float] = []
    while sum(times) < budget or (len(times) < 3 and times[0] < budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def with_peak_megabytes(call: Callable[[], Any]) -> tuple[Any, float]:
    """A call's result, and how far it raised the resident memory. That needs Linux and glibc; else NaN."""
    gc.collect()
    try:
        ctypes.CDLL("libc.so.6").malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    except OSError:
        return call(), float("nan")
    before = _status("VmRSS")
    result = call()
    return result, (_status("VmHWM") - before) / 1024


def _status(name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(
            f"| {' | '.join(cell if isinstance(cell, str) else number(cell) for cell in row)} |", flush=True
        )
