"""The number of points in a box, as a formula. sympy loads on first use."""

from __future__ import annotations

from typing import Any

from polyana.affine.expr import AffineExpr
from polyana.affine.symbolic import to_sympy
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.steps import Steps
from polyana.errors import InvalidArgumentError


def volume(box: HyperRectangularSet) -> Any:
    """The product of the extents where the context holds, and 0 elsewhere."""
    import sympy

    def formula(expr: AffineExpr) -> Any:
        return to_sympy(expr, (), box.symbol_names)

    def extent(dim: int) -> Any:
        lower, upper = box.lower[dim], box.upper[dim]
        if not (lower and upper):
            raise InvalidArgumentError(f"{box.dim_names[dim]} is unbounded, so the box is infinite")
        # The bounds are merged already, and sympy's attempts to compare them are slow.
        first = sympy.Max(*map(formula, lower), evaluate=False)
        last = sympy.Min(*map(formula, upper), evaluate=False)
        can_be_negative = any(box._allows(gap.shifted(1).negated()) for gap in box._gaps(dim))
        length = last - first + 1
        return sympy.Max(0, length, evaluate=False) if can_be_negative else length

    if box.is_empty():
        return sympy.Integer(0)
    product = sympy.Mul(*map(extent, range(box.num_dims)))
    if box.context is None:
        return product
    equalities, inequalities = box.context._forms(Steps())
    holds = sympy.And(
        *(sympy.Eq(formula(form.to_expr()), 0) for form in equalities),
        *(formula(form.to_expr()) >= 0 for form in inequalities),
    )
    return sympy.Piecewise((product, holds), (0, True))
