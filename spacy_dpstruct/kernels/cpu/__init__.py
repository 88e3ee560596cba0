"""Numba kernels. Each is serial and releases the GIL; `threads` spreads a batch over them."""
