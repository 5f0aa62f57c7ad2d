"""Whether a set is a box, however its constraints are written."""

from __future__ import annotations

from polyana.affine.expr import Dim
from polyana.affine.inputs import variables
from polyana.affine.linear import Linear, linearize
from polyana.constraints.forms import Forms, to_forms, to_system
from polyana.constraints.rows import System
from polyana.constraints.solver import has_point
from polyana.constraints.steps import Steps


def is_box(system: System, num_dims: int, num_symbols: int, steps: Steps) -> bool:
    """Whether the points are a product of intervals, for each value of the symbols.

    They are exactly when a point that steps along a dim, towards another point, stays inside.
    """
    forms = to_forms(system, variables(num_dims, num_symbols), steps).as_inequalities()
    pair = variables(2 * num_dims, num_symbols)
    second = dict(zip(pair[:num_dims], pair[num_dims:]))
    copies = [linearize(form.to_expr().substitute(second)) for form in forms]

    def can_leave(dim: Dim, sign: int, form: Linear) -> bool:
        ahead = linearize((second[dim] - dim) * sign - 1)
        after = linearize(form.to_expr().substitute({dim: dim + sign}))
        if after.terms == form.terms and after.constant >= form.constant:
            return False
        leaving = Forms((), [*forms, *copies, ahead, after.negated()])
        return has_point(to_system(pair, leaving), steps)

    return not any(
        can_leave(Dim(position), sign, form)
        for position in range(num_dims)
        for sign in (1, -1)
        for form in forms
    )
