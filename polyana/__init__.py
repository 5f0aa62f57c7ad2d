"""Exact polyhedral analysis of loops in Python, C and MLIR.

The names in `__all__` are the public interface. The modules behind them are not.
"""

from polyana.affine.expr import (
    Add,
    AffineExpr,
    CeilDiv,
    Constant,
    Dim,
    FloorDiv,
    Mod,
    Mul,
    Symbol,
    constant,
    dim,
    symbol,
)
from polyana.affine.integer_set import IntegerSet
from polyana.affine.map import AffineMap
from polyana.affine.parser import parse_expr
from polyana.affine.symbolic import from_sympy, to_sympy
from polyana.affine.values import AffineValueMap, IntegerValueSet
from polyana.affine.visitor import AffineExprVisitor
from polyana.analysis.witness import Instance, Witness
from polyana.api.code import verify
from polyana.api.kernel import Kernel
from polyana.api.loading import kernel, load, load_all, loads
from polyana.api.report import analyze
from polyana.api.views import Access, Dependence, Loop, Statement
from polyana.budget import limits
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.points import EmptySetError
from polyana.constraints.union import ConstraintUnion, Relation
from polyana.errors import (
    InvalidArgumentError,
    LimitError,
    PolyanaError,
    SourceError,
    UnknownNameError,
    UnsupportedError,
)
from polyana.ir.dense import DenseElements
from polyana.isl.convert import from_isl, to_isl
from polyana.runtime.errors import CompilerError, RunError, SubscriptError

__version__ = "0.1.0"

__all__ = [
    "Access",
    "Add",
    "AffineExpr",
    "AffineExprVisitor",
    "AffineMap",
    "AffineValueMap",
    "CeilDiv",
    "CompilerError",
    "Constant",
    "ConstraintUnion",
    "DenseElements",
    "Dependence",
    "Dim",
    "EmptySetError",
    "FlatAffineConstraints",
    "FloorDiv",
    "HyperRectangularSet",
    "Instance",
    "IntegerSet",
    "IntegerValueSet",
    "InvalidArgumentError",
    "Kernel",
    "LimitError",
    "Loop",
    "Mod",
    "Mul",
    "PolyanaError",
    "Relation",
    "RunError",
    "SourceError",
    "Statement",
    "SubscriptError",
    "Symbol",
    "UnknownNameError",
    "UnsupportedError",
    "Witness",
    "analyze",
    "constant",
    "dim",
    "from_isl",
    "from_sympy",
    "kernel",
    "limits",
    "load",
    "load_all",
    "loads",
    "parse_expr",
    "symbol",
    "to_isl",
    "to_sympy",
    "verify",
]
