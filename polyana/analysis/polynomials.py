"""Integer expressions that multiply variables, as sums of products of affine atoms."""

from __future__ import annotations

from collections import Counter

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Linear
from polyana.ir.expressions import Cast, Expr, Op
from polyana.ir.piecewise import Scope

Polynomial = dict[tuple[AffineExpr, ...], int]

_MOST_TERMS = 64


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
    match expr:
        case Cast("int32" | "int64", operand):
            return polynomial_of(operand, scope)
        case Op("+" | "-" | "*" as name, (lhs, rhs)):
            a, b = polynomial_of(lhs, scope), polynomial_of(rhs, scope)
            if a is None or b is None:
                return None
            result = multiply(a, b) if name == "*" else add(a, b, 1 if name == "+" else -1)
            return result if len(result) <= _MOST_TERMS else None
    form = scope.form(expr)
    return None if form is None else of_form(form)
