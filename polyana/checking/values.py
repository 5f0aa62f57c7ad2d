"""The cross-check of any affine value or set."""

from __future__ import annotations

from collections.abc import Iterator

from polyana.affine.expr import AffineExpr
from polyana.affine.inputs import counts_of
from polyana.affine.integer_set import IntegerSet
from polyana.affine.map import AffineMap
from polyana.affine.values import AffineValueMap, IntegerValueSet
from polyana.budget import current_limits, limits
from polyana.checking.algebra import AlgebraChecks
from polyana.checking.boxes import BoxChecks
from polyana.checking.expressions import check_integer_set, check_map, expression_checks
from polyana.checking.report import Comparison, CrosscheckReport
from polyana.checking.sets import SetChecks
from polyana.checking.systems import SystemChecks
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.points import Points
from polyana.errors import InvalidArgumentError

_SLOWDOWN = 2000  # isl's budget counts steps, and its cuts make huge coefficients grow at each


def check_value(value: object, points: int) -> CrosscheckReport:
    subject = "expression" if isinstance(value, AffineExpr) else type(value).__name__
    budget = current_limits().isl_operations
    with limits(isl_operations=max(1, budget // _SLOWDOWN) if _is_huge(value) else budget):
        return CrosscheckReport(subject, tuple(_comparisons(value, points)))


def _is_huge(value: object) -> bool:
    pieces = value.pieces if isinstance(value, Points) else ()
    rows = (row for piece in pieces for row in piece.equalities + piece.inequalities)
    return any(abs(coefficient) >> 32 for row in rows for coefficient in row[:-1])


def _comparisons(value: object, points: int) -> Iterator[Comparison]:
    match value:
        case AffineExpr():
            for check in expression_checks(value, *counts_of([value]), points):
                yield from check()
        case AffineValueMap():
            yield from check_map(value.map, points)
        case AffineMap():
            yield from check_map(value, points)
        case IntegerValueSet():
            yield from _comparisons(value.set, points)
        case IntegerSet():
            yield from check_integer_set(value, points)
            if all(constraint.expr.is_pure_affine for constraint in value.constraints):
                flat = FlatAffineConstraints.from_integer_set(value)
                yield from (c for c in _comparisons(flat, points) if c.answer != "contains")
        case Points():
            kinds = {FlatAffineConstraints: SystemChecks, HyperRectangularSet: BoxChecks}
            checks = kinds.get(type(value), SetChecks)(value, points)
            for check in [*checks.all(), *AlgebraChecks(checks).all()]:
                yield from check()
        case _:
            raise InvalidArgumentError(
                f"crosscheck takes an expression, map, set, box or kernel, not {value!r}"
            )
