"""Exact polyhedral analysis of loops in Python, C and MLIR.

The names in `__all__` are the public interface. The modules behind them are not.
"""

from polyana.affine.expr import AffineExpr, constant, dim, symbol
from polyana.affine.parser import parse_expr
from polyana.analysis.witness import Instance, Witness
from polyana.api.kernel import Kernel
from polyana.api.loading import kernel, load, load_all, loads
from polyana.api.report import analyze
from polyana.api.views import Access, Dependence, Loop, Statement
from polyana.budget import limits
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.union import ConstraintUnion, Relation
from polyana.errors import (
    InvalidArgumentError,
    LimitError,
    PolyanaError,
    SourceError,
    UnknownNameError,
    UnsupportedError,
)

__version__ = "0.1.0"

__all__ = [
    "Access",
    "AffineExpr",
    "ConstraintUnion",
    "Dependence",
    "FlatAffineConstraints",
    "Instance",
    "InvalidArgumentError",
    "Kernel",
    "LimitError",
    "Loop",
    "PolyanaError",
    "Relation",
    "SourceError",
    "Statement",
    "UnknownNameError",
    "UnsupportedError",
    "Witness",
    "analyze",
    "constant",
    "dim",
    "kernel",
    "limits",
    "load",
    "load_all",
    "loads",
    "parse_expr",
    "symbol",
]
