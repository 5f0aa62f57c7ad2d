"""Exact polyhedral analysis of loops in Python, C and MLIR.

The names in `__all__` are the public interface. The modules behind them are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from polyana import ir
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
from polyana.analysis.counts.bounds import BoundsWitness, OutOfBounds
from polyana.analysis.locality.misses import CacheMisses
from polyana.analysis.locality.profile import ReuseProfile
from polyana.analysis.locality.roofline import Roofline
from polyana.analysis.reasons import Reason
from polyana.analysis.reductions import Reduction
from polyana.analysis.witness import Instance, Witness
from polyana.api.accesses import Access, Dependence
from polyana.api.code import verify
from polyana.api.crosscheck import crosscheck
from polyana.api.distances import ScheduledDependence
from polyana.api.formulas import count, leading_term
from polyana.api.kernel import Kernel
from polyana.api.loading import kernel, load, load_all, loads
from polyana.api.regions import ArrayRegion
from polyana.api.report import analyze
from polyana.api.schedule import Schedule
from polyana.api.search import Trial
from polyana.api.space import ScheduleSpace
from polyana.api.timing import Timing
from polyana.api.tuned import TunedSchedule, table
from polyana.api.verdict import IllegalScheduleError, Verdict
from polyana.api.views import Loop, Statement, Stride
from polyana.budget import limits
from polyana.checking.report import Comparison, CrosscheckReport
from polyana.constraints.algebra import UnboundedError
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.points import EmptySetError
from polyana.constraints.union import ConstraintUnion, Relation
from polyana.counting.values import evaluate
from polyana.display.functions import (
    explore,
    load_ipython_extension,
    plot,
    to_dot,
    to_graphml,
    to_svg,
)
from polyana.errors import (
    InvalidArgumentError,
    LimitError,
    PolyanaError,
    SourceError,
    UnknownNameError,
    UnsupportedError,
)
from polyana.extras import MissingExtraError
from polyana.ir.dense import DenseElements
from polyana.isl.convert import from_isl, to_isl
from polyana.runtime.errors import CompilerError, RunError, SubscriptError
from polyana.transform.steps.catalog import Step

if TYPE_CHECKING:
    from polyana import sparse
    from polyana.counting.labels import Estimate, LowerBound, UpperBound

__version__ = "0.2.0"

# Importing these would slow every start down: each name, with its module.
_LAZY = {
    "sparse": "polyana.sparse",
    "Estimate": "polyana.counting.labels",
    "LowerBound": "polyana.counting.labels",
    "UpperBound": "polyana.counting.labels",
}

__all__ = [
    "Access",
    "Add",
    "AffineExpr",
    "AffineExprVisitor",
    "AffineMap",
    "AffineValueMap",
    "ArrayRegion",
    "BoundsWitness",
    "CacheMisses",
    "CeilDiv",
    "Comparison",
    "CompilerError",
    "Constant",
    "ConstraintUnion",
    "CrosscheckReport",
    "DenseElements",
    "Dependence",
    "Dim",
    "EmptySetError",
    "Estimate",
    "FlatAffineConstraints",
    "FloorDiv",
    "HyperRectangularSet",
    "IllegalScheduleError",
    "Instance",
    "IntegerSet",
    "IntegerValueSet",
    "InvalidArgumentError",
    "Kernel",
    "LimitError",
    "Loop",
    "LowerBound",
    "MissingExtraError",
    "Mod",
    "Mul",
    "OutOfBounds",
    "PolyanaError",
    "Reason",
    "Reduction",
    "Relation",
    "ReuseProfile",
    "Roofline",
    "RunError",
    "Schedule",
    "ScheduleSpace",
    "ScheduledDependence",
    "SourceError",
    "Statement",
    "Step",
    "Stride",
    "SubscriptError",
    "Symbol",
    "Timing",
    "Trial",
    "TunedSchedule",
    "UnboundedError",
    "UnknownNameError",
    "UnsupportedError",
    "UpperBound",
    "Verdict",
    "Witness",
    "analyze",
    "constant",
    "count",
    "crosscheck",
    "dim",
    "evaluate",
    "explore",
    "from_isl",
    "from_sympy",
    "ir",
    "kernel",
    "leading_term",
    "limits",
    "load",
    "load_all",
    "load_ipython_extension",
    "loads",
    "parse_expr",
    "plot",
    "sparse",
    "symbol",
    "table",
    "to_dot",
    "to_graphml",
    "to_isl",
    "to_svg",
    "to_sympy",
    "verify",
]


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'polyana' has no attribute {name!r}")
    module = import_module(_LAZY[name])
    return getattr(module, name, module)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
