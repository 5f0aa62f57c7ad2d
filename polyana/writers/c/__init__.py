"""Kernels as C99: a whole function, or the lines that replace a scop."""

from polyana.writers.c.function import to_c
from polyana.writers.c.scop import to_c_body

__all__ = ["to_c", "to_c_body"]
