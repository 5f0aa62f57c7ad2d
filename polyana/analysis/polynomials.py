"""Integer expressions that multiply variables, as sums of products of affine atoms."""

from __future__ import annotations

from collections import Counter

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Linear
from polyana.constraints.region import Conjunction, conjoin
from polyana.ir.expressions import Cast, Expr, Op, op
from polyana.ir.piecewise import Scope

Polynomial = dict[tuple[AffineExpr, ...], int]

_MOST_TERMS = 64
_MOST_CASES = 64


def of_form(form: Linear) -> Polynomial:
    return add({(atom,): c for atom, c in form.terms}, {(): form.constant})


def as_linear(polynomial: Polynomial) -> Linear | None:
    if any(len(factors) > 1 for factors in polynomial):
        return None
    return Linear.of({f[0]: c for f, c in polynomial.items() if f}, polynomial.get((), 0))


def add(first: Polynomial, second: Polynomial, factor: int = 1) -> Polynomial:
    total = Counter(first)
    total.update({factors: c * factor for factors, c in second.items()})
    return {factors: c for factors, c in total.items() if c}


def multiply(first: Polynomial, second: Polynomial) -> Polynomial:
    total: Counter[tuple[AffineExpr, ...]] = Counter()
    for a, c in first.items():
        for b, d in second.items():
            total[tuple(sorted(a + b, key=lambda atom: atom.order))] += c * d
    return add({}, total)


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
                (both, multiply(a, b) if name == "*" else add(a, b, 1 if name == "+" else -1))
                for when, a in first
                for also, b in second
                if (both := conjoin(when, *also)) is not None
            ]
            return cases if all(len(terms) <= _MOST_TERMS for _, terms in cases) else None
    value = scope.value(expr)
    return None if value is None else [(when, of_form(form)) for when, form in value]
