"""Sparse loop nests from index notation: their loop order, their co-iteration and their code."""

from polyana.sparse.analysis import Analysis, Conversion, CycleError, Demand, OrderError, analyze
from polyana.sparse.formats import Format
from polyana.sparse.kernel import SparseKernel, compile
from polyana.sparse.merger import Lattice, LatticePoint

__all__ = [
    "Analysis",
    "Conversion",
    "CycleError",
    "Demand",
    "Format",
    "Lattice",
    "LatticePoint",
    "OrderError",
    "SparseKernel",
    "analyze",
    "compile",
]
