"""A plan as text: its loops, and under them each statement with its new indices."""

from __future__ import annotations

from collections.abc import Iterator

from polyana.analysis.formulas import expr_of
from polyana.constraints.region import EVERYWHERE
from polyana.ir.expressions import show
from polyana.ir.piecewise import Scope
from polyana.transform.forms import condition_of
from polyana.transform.plan import Axis, Plan, Row, shared_depth


def outline(plan: Plan) -> Iterator[str]:
    for before, row in zip((Row(-1, (), ()), *plan.rows), plan.rows):
        for depth in range(shared_depth(before, row), len(row.loops)):
            yield "  " * depth + _header(row.loops[depth], plan.axes[row.loops[depth]])
        statement = plan.model.statements[row.statement]
        indices = ", ".join(statement.scope.indices)
        scope = Scope(statement.scope.indices, (*plan.model.parameters, *plan.sizes))
        values = ", ".join(show(expr_of(value, scope)) for value in row.values)
        where = "" if row.where == EVERYWHERE else f" where {show(condition_of(row.where, scope))}"
        yield f"{'  ' * len(row.loops)}{plan.name(row)}({indices}) at ({values}){where}"


def _header(name: str, axis: Axis) -> str:
    notes = ["downward"] * axis.downward + ["full tiles apart"] * axis.separate
    if axis.mark:
        notes += ["parallel"] * axis.mark.threads + ["vectorized"] * axis.mark.vector
    notes += [f"unrolled {axis.unroll} times"] * (axis.unroll > 1)
    notes += [f"packs {x.array}" for x in axis.packs]
    return ", ".join([f"for {name}", *notes]) + ":"
