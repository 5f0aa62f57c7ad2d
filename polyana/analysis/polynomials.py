"""Integer expressions that multiply variables, as sums of products of affine atoms."""

from __future__ import annotations

from polyana.affine.polynomial import Polynomial
from polyana.constraints.region import Conjunction, conjoin
from polyana.ir.expressions import Cast, Expr, Op, op
from polyana.ir.piecewise import Scope

_MOST_TERMS = 64
_MOST_CASES = 64


def polynomial_of(expr: Expr, scope: Scope) -> Polynomial | None:
    """The expression as one polynomial, if it has no cases."""
    cases = polynomial_cases(expr, scope)
    return cases[0][1] if cases and len(cases) == 1 and not cases[0][0] else None


def polynomial_cases(expr: Expr, scope: Scope) -> list[tuple[Conjunction, Polynomial]] | None:
    """Disjoint cases with a polynomial each, as for `max(i - 1, 0) * N + j / 2`."""
    match expr:
        case Cast("int32" | "int64", operand):
            return polynomial_cases(operand, scope)
        case Op("neg", (operand,)):
            return polynomial_cases(op("-", 0, operand), scope)
        case Op("+" | "-" | "*" as name, (lhs, rhs)):
            first, second = polynomial_cases(lhs, scope), polynomial_cases(rhs, scope)
            if first is None or second is None or len(first) * len(second) > _MOST_CASES:
                return None
            cases = [
                (both, a * b if name == "*" else a + b if name == "+" else a - b)
                for when, a in first
                for also, b in second
                if (both := conjoin(when, *also)) is not None
            ]
            return cases if all(len(value.terms) <= _MOST_TERMS for _, value in cases) else None
    value = scope.value(expr)
    return None if value is None else [(when, Polynomial.of(form)) for when, form in value]
