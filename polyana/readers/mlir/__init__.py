"""Reads MLIR: `syntax` parses the text, and a rule for each operation turns it into loop IR."""

from polyana.readers.mlir.kernels import read_mlir

__all__ = ["read_mlir"]
