"""What generated code calls: single statements, and loops of the kernel that stay as they are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

from polyana.analysis.model import LoopModel, Model
from polyana.analysis.regions import dim_form, points_of
from polyana.constraints.region import EVERYWHERE, Region, intersect
from polyana.constraints.union import PointSet
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr
from polyana.ir.nodes import Loop, Node, Statement
from polyana.ir.places import Place, placed
from polyana.ir.traversal import rewrite_nodes
from polyana.isl.schedule_pairs import is_bounded
from polyana.transform.forms import dims_in
from polyana.transform.plan import Plan, Row


class Unit(NamedTuple):
    """A statement or a loop that generated code runs whole. `row` has the loops around it.

    It runs at the points of `domain`, which is `region` with names, where the `tests` on data also
    hold. Its first `depth` indices are the kernel's. Tiles of a named size add more, and the
    constraints of the `frame`.
    """

    node: Statement | Loop
    statements: range
    row: Row
    indices: tuple[str, ...]
    domain: PointSet
    tests: tuple[Expr, ...]
    region: Region
    depth: int
    frame: Region = EVERYWHERE


def units_of(plan: Plan) -> dict[int, Unit]:
    """The plan's units by the position of their first row, under the plan's names."""
    model, units = plan.model, {}
    tests = {} if all(s.exact for s in model.statements) else dict(_tests(model))
    position = 0
    while position < len(plan.rows):
        row = plan.rows[position]
        statement = model.statements[row.statement]
        loop = next((x for x in statement.loops if _stays(plan, x, position)), None)
        source: Statement | Loop = loop.node if loop else statement.node
        count, scope = (len(loop.statements), loop.scope) if loop else (1, statement.scope)
        region = intersect(loop.reach, row.where) if loop else plan.region(row)
        domain = points_of(region, scope.indices, model.parameters) if loop else plan.domain(row)
        depth = len(row.loops) - len(statement.loops) + len(scope.indices)
        units[position] = Unit(
            _renamed(plan, source, plan.rows[position : position + count], depth),
            range(row.statement, row.statement + count),
            row._replace(loops=row.loops[:depth], values=row.values[:depth]),
            scope.indices,
            domain,
            tests.get(id(source), ()),
            region,
            len(scope.indices),
        )
        # A condition that ends a loop cannot be repeated as a test, since the body changes it.
        moved = statement.loops[: len(scope.indices)]
        ending = next((x.node for x in moved if x.node.condition), None)
        if ending or (units[position].tests and not is_bounded(domain)):
            node = ending or next(x.node for x in moved if not x.has_affine_bounds)
            raise UnsupportedError(
                f"{node.location}: the bounds of the loop {node.name} are not affine, so code can "
                "be generated only if it stays as it is, with all that it holds"
            )
        position += count
    return units


def _loop_names(plan: Plan, rows: Sequence[Row], depth: int) -> set[tuple[str, str]]:
    """The kernel's name and the plan's, for each loop from `depth` inward."""
    return {
        (loop.node.name, name)
        for row in rows
        for loop, name in zip(
            plan.model.statements[row.statement].loops[::-1], row.loops[depth:][::-1]
        )
    }


def _renamed(
    plan: Plan, node: Statement | Loop, rows: Sequence[Row], depth: int
) -> Statement | Loop:
    loops = dict(_loop_names(plan, rows, depth))
    statements = {plan.model.statements[x.statement].name: x.piece for x in rows if x.piece}
    if not statements and all(old == new for old, new in loops.items()):
        return node

    def change(part: Node) -> Node:
        if isinstance(part, Loop | Statement):
            names = loops if isinstance(part, Loop) else statements
            return replace(part, name=names.get(part.name, part.name))
        return part

    (renamed,) = rewrite_nodes((node,), change)
    assert isinstance(renamed, Statement | Loop)
    return renamed


def _stays(plan: Plan, loop: LoopModel, position: int) -> bool:
    """Whether a loop of the kernel, starting at this row, is untouched and can be one unit."""
    level, first, affine = len(loop.outer), plan.rows[position], loop.has_affine_bounds
    if level and affine:
        return False
    used = {access.array for statement in loop.statements for access in statement.accesses}
    if affine and not used.isdisjoint(plan.storage.contracted):
        return False  # a contracted variable is declared in a generated loop
    depth = len(first.loops) - len(loop.statements[0].loops) + level
    if first.statement != loop.statements[0].number or depth < 0:
        return False
    if any(x >= level for x in dims_in([*first.values[:depth], *chain(*first.where)])):
        return False
    rows = [row for row in plan.rows[max(0, position - 1) :] if first.loops[depth] in row.loops]
    names = _loop_names(plan, rows, depth)
    if not len(names) == len(dict(names)) == len({new for _, new in names}):
        return False  # loops have been fused or distributed
    for row, statement in zip_longest(rows, loop.statements):
        if row is None or statement is None:
            return False
        values = first.values[:depth] + tuple(map(dim_form, range(level, len(statement.loops))))
        if (row.statement, row.values, row.where) != (statement.number, values, first.where):
            return False
        for inner, name in zip(statement.loops[level:], row.loops[depth:]):
            axis = plan.axes[name]
            # Regenerate the loop: `lastprivate` would lose its value in an empty last iteration.
            tighten = affine and axis.mark and axis.mark.private
            if tighten or axis.jam or axis.downward != (inner.node.step < 0):
                return False
    return True


def _tests(model: Model) -> Iterator[tuple[int, tuple[Expr, ...]]]:
    """Each node's `id`, with the tests around it that are not affine."""
    places = placed(model.program.body, Place.top(model.program))
    return ((id(node), place.doubts) for node, place in places)
