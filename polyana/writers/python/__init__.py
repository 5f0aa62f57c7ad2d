"""Kernels as Python functions over NumPy arrays."""

from polyana.writers.python.function import to_python

__all__ = ["to_python"]
