"""Support for the numba kernels: the cached decorator, records passed by pointer, and vector lanes."""
