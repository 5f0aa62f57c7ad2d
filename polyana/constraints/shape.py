"""Whether a set is a box, however its constraints are written."""

from __future__ import annotations

from polyana.affine.expr import Dim
from polyana.affine.inputs import variables
from polyana.affine.linear import Linear
from polyana.constraints.conjunction import is_empty
from polyana.constraints.forms import to_forms
from polyana.constraints.rows import System
from polyana.constraints.steps import Steps


def is_box(system: System, num_dims: int, num_symbols: int, steps: Steps) -> bool:
    """Whether the points are a product of intervals, for each value of the symbols.

    They are exactly when a point that steps along a dim, towards another point, stays inside.
    """
    forms = to_forms(system, variables(num_dims, num_symbols), steps).as_inequalities()
    pair = variables(2 * num_dims, num_symbols)
    second = {dim: Linear.atom(other) for dim, other in zip(pair[:num_dims], pair[num_dims:])}
    copies = [form.substituted(second) for form in forms]

    def can_leave(dim: Dim, sign: int, form: Linear) -> bool:
        after = form.substituted({dim: Linear(((dim, 1),), sign)})
        if after.terms == form.terms and after.constant >= form.constant:
            return False
        ahead = second[dim].minus(Linear.atom(dim)).times(sign).shifted(-1)
        return not is_empty([*forms, *copies, ahead, after.negated()], steps)

    return not any(
        can_leave(Dim(position), sign, form)
        for position in range(num_dims)
        for sign in (1, -1)
        for form in forms
    )
