"""NumPy and torch kernels for what prediction needs: slow, but with nothing to compile. They use float64.

Beside the verbs, each structure has `seconds(problem)`, roughly how long one of them takes.
"""

from typing import Any

from . import spanning
from .recurrences import RECURRENCES

KERNELS: dict[str, Any] = {**RECURRENCES, "spanning": spanning}
