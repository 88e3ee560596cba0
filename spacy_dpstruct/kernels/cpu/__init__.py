"""Numba kernels. Each is serial and releases the GIL; `threads` spreads a batch over them."""

from ..._compat import uninterrupted

with uninterrupted():
    import numba.extending  # noqa: F401
