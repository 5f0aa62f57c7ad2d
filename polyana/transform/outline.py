"""A plan as text: its loops, and under them each statement with its new indices."""

from __future__ import annotations

from collections.abc import Iterator

from polyana.analysis.formulas import expr_of
from polyana.ir.text import show
from polyana.transform.plan import Axis, Plan, Row, shared_depth


def outline(plan: Plan) -> Iterator[str]:
    for before, row in zip((Row(-1, (), ()), *plan.rows), plan.rows):
        for depth in range(shared_depth(before, row), len(row.loops)):
            yield "  " * depth + _header(row.loops[depth], plan.axes[row.loops[depth]])
        statement = plan.model.statements[row.statement]
        indices = ", ".join(statement.scope.indices)
        values = ", ".join(show(expr_of(value, statement.scope)) for value in row.values)
        yield f"{'  ' * len(row.loops)}{statement.name}({indices}) at ({values})"


def _header(name: str, axis: Axis) -> str:
    notes = ["downward"] * axis.downward + ["parallel"] * bool(axis.mark)
    notes += [f"unrolled {axis.unroll} times"] * (axis.unroll > 1)
    notes += [f"packs {x.array}" for x in axis.packs]
    return ", ".join([f"for {name}", *notes]) + ":"
