"""Toolkits, drivers and the linker wrapper. Imports neither Numba nor NumPy."""
