"""Vectors of 64 lanes for Numba kernels: the only code that knows how the CPU does them."""
