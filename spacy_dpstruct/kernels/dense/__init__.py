"""Matrix products and LSTM recurrences for the CPU, in float32, bfloat16 or int8.

They are written for LLVM directly, because Numba has no int8 or bfloat16 products. That takes a fraction of a
second to compile, so nothing is cached on disk. Every kernel releases the GIL.
"""

from .precisions import is_lowered, precision_named
from .products import multiply, multiply_with_gradient, pack

__all__ = ["is_lowered", "multiply", "multiply_with_gradient", "pack", "precision_named"]
