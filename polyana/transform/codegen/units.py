"""What generated code calls: single statements, and loops of the kernel that stay as they are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from polyana.analysis.model import LoopModel, Model
from polyana.analysis.regions import dim_form, points_of
from polyana.constraints.region import EVERYWHERE
from polyana.constraints.union import PointSet
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, op
from polyana.ir.nodes import Body, If, Loop, Statement, iterations_of
from polyana.ir.piecewise import Scope
from polyana.isl.schedule_pairs import is_bounded
from polyana.transform.plan import Plan, Row
from polyana.transform.steps.tiling import dims_in


class Unit(NamedTuple):
    """`row` has the loops around it. It runs where `tests` hold, which `domain` cannot state."""

    node: Statement | Loop
    statements: range
    row: Row
    indices: tuple[str, ...]
    domain: PointSet
    tests: tuple[Expr, ...]


def units_of(plan: Plan) -> dict[int, Unit]:
    """In the plan's order, by the number of their first statement."""
    model, units = plan.model, {}
    tests = {} if all(s.exact for s in model.statements) else dict(_tests(model))
    position = 0
    while position < len(plan.rows):
        row = plan.rows[position]
        statement = model.statements[row.statement]
        whole = (x for x in statement.loops if _stays(plan, x, position))
        if loop := next(whole, None):
            depth = len(row.loops) - len(statement.loops) + len(loop.outer)
            unit = Unit(
                loop.node,
                range(row.statement, row.statement + len(loop.statements)),
                Row(row.statement, row.loops[:depth], row.values[:depth]),
                loop.scope.indices,
                points_of(loop.reach, loop.scope.indices, model.parameters),
                tests.get(id(loop.node), ()),
            )
        else:
            own = range(row.statement, row.statement + 1)
            facts = statement.scope.indices, statement.domain, tests.get(id(statement.node), ())
            unit = Unit(statement.node, own, row, *facts)
        if unit.tests and not is_bounded(unit.domain):
            node = next(x.node for x in statement.loops if not has_affine_bounds(x))
            raise UnsupportedError(
                f"{node.location}: the bounds of the loop {node.name} are not affine, so code can "
                "be generated only if it stays as it is, with all that it holds"
            )
        units[row.statement] = unit
        position += len(unit.statements)
    return units


def has_affine_bounds(loop: LoopModel) -> bool:
    return loop.exact or loop.scope.inside(loop.node.index).region(iterations_of(loop.node))[1]


def _stays(plan: Plan, loop: LoopModel, position: int) -> bool:
    """Whether the loop, which would start at this row, is untouched and is better left so."""
    level, first = len(loop.outer), plan.rows[position]
    if level and has_affine_bounds(loop):
        return False
    used = {access.array for statement in loop.statements for access in statement.accesses}
    if not used.isdisjoint(plan.storage.contracted) and has_affine_bounds(loop):
        return False  # a contracted variable is declared in a generated loop
    depth = len(first.loops) - len(loop.statements[0].loops) + level
    rows = plan.rows[position : position + len(loop.statements) + 1]
    if depth < 0 or any(x >= level for x in dims_in(first.values[:depth])):
        return False
    if [loop.node.name in row.loops for row in rows].count(True) != len(loop.statements):
        return False
    for row, statement in zip(rows, loop.statements):
        inner = [x.node for x in statement.loops[level:]]
        names = first.loops[:depth] + tuple(node.name for node in inner)
        values = first.values[:depth] + tuple(map(dim_form, range(level, len(statement.loops))))
        if row[:4] != (statement.number, names, values, EVERYWHERE):
            return False
        for node in inner:
            axis = plan.axes[node.name]
            # New code has no idle iterations, of which a last one would lose a private value.
            tighten = axis.mark and axis.mark.private and has_affine_bounds(loop)
            if tighten or axis.downward != (node.step < 0):
                return False
    return True


def _tests(model: Model) -> Iterator[tuple[int, tuple[Expr, ...]]]:
    """By the identity of each node, the tests on the way to it that are not affine."""

    def visit(
        body: Body, scope: Scope, tests: tuple[Expr, ...]
    ) -> Iterator[tuple[int, tuple[Expr, ...]]]:
        for node in body:
            yield id(node), tests
            if isinstance(node, Loop):
                inner, test = scope.inside(node.index), iterations_of(node)
                yield from visit(node.body, inner, tests + (test,) * (not inner.region(test)[1]))
            elif isinstance(node, If):
                for part, test in (
                    (node.body, node.condition),
                    (node.orelse, op("not", node.condition)),
                ):
                    yield from visit(part, scope, tests + (test,) * (not scope.region(test)[1]))

    return visit(model.program.body, Scope((), model.parameters, model.arrays), ())
