"""Prints a kernel as MLIR: the affine dialect where it fits, and `scf` and `memref` elsewhere."""

from polyana.writers.mlir.function import to_mlir

__all__ = ["to_mlir"]
