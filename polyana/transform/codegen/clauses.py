"""The clauses of parallel loops that opt in, worked out again on the generated code."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from polyana.analysis.builder import build_model
from polyana.analysis.model import LoopModel
from polyana.analysis.privatization import keeps_last_value
from polyana.analysis.reductions import Update
from polyana.analysis.regions import anonymous
from polyana.analysis.trip_counts import trip_facts
from polyana.constraints.region import intersect
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Index, Op, Ref, op, subexpressions
from polyana.ir.nodes import (
    Body,
    If,
    Loop,
    Node,
    Parallel,
    Program,
    Statement,
    iterations_of,
    written_arrays,
)
from polyana.ir.traversal import rewrite_nodes, rewrite_refs
from polyana.ir.uses import arrays_in
from polyana.isl.schedule_cells import occupied
from polyana.isl.schedule_pairs import Timed
from polyana.transform.codegen.generation import Variables
from polyana.transform.forms import condition_of
from polyana.transform.legality.exemptions import Exemptions, exemptions_of
from polyana.transform.legality.judge import judge
from polyana.transform.legality.order import graph_of
from polyana.transform.plan import Mark, Plan


def with_clauses(program: Program, marks: Mapping[str, Mark], variables: Variables) -> Body:
    """The body, once the loops with these names are proved parallel and have their clauses."""
    model = build_model(program)
    graph = graph_of(model)
    axes = graph.plan.axes.items()
    plan = graph.plan.with_axes({name: x._replace(mark=marks.get(name)) for name, x in axes})
    if judge(graph, plan).status != "legal":
        raise UnsupportedError(
            f"the generated code for {', '.join(marks)} cannot be proved to run in parallel; "
            "use privatize in place of private=, or tile with numbers, or pack at another loop"
        )
    exemptions, loops = exemptions_of(graph, plan), {loop.node.name: loop for loop in model.loops}
    accumulators: dict[str, list[str]] = {}

    def change(node: Node) -> Sequence[Node]:
        if not isinstance(node, Loop):
            return (node,)
        node = replace(node, private=(*node.private, *accumulators.get(node.name, ())))
        if node.name not in exemptions:
            return (node,)
        loop = loops[node.name]
        nodes, scalars = _parallel(node, loop, plan, exemptions[node.name], variables)
        if loop.outer:
            accumulators.setdefault(loop.outer[-1].node.name, []).extend(scalars)
        return nodes

    return rewrite_nodes(program.body, change)


def _parallel(
    node: Loop, loop: LoopModel, plan: Plan, exemptions: Exemptions, variables: Variables
) -> tuple[Body, list[str]]:
    """What replaces the loop, and the scalars that stand in it for cells of arrays."""
    private = tuple(x.array for x in exemptions.private if not x.keeps_last)
    last = tuple(x.array for x in exemptions.private if x.keeps_last)
    guard = _guard_for_last_values(last, loop, plan) if last else None
    reductions, cells = [], {}
    for updates in exemptions.reductions:
        operator, ref = updates[0].operator, updates[0].store.ref
        array = variables.arrays[ref.array]
        if ref.subscripts and _is_one_cell(updates, loop):
            like = None if array.dtype else array.like or array.name  # a store still converts
            scalar = replace(array, name=f"{array.name}_cell", shape=(), like=like)
            cells[ref] = Ref(variables.declare(scalar))
        else:
            _check_whole_variable(updates, loop)
        reductions.append((operator, cells.get(ref, ref).array))
    node = replace(node, parallel=Parallel(tuple(reductions), private, last))
    loads = [Statement((scalar,), (ref,), node.location) for ref, scalar in cells.items()]
    stores = [Statement((ref,), (scalar,), node.location) for ref, scalar in cells.items()]
    body = (*loads, *rewrite_refs((node,), lambda ref: cells.get(ref, ref)), *stores)
    if cells and not trip_facts(plan.model, loop).constant:
        runs = op("<" if node.step > 0 else ">", node.start, node.stop)
        body = (If(runs, body, (), node.location),)
    if guard:
        body = (If(guard, body, (), node.location),)
    return body, [scalar.array for scalar in cells.values()]


def _is_one_cell(updates: Sequence[Update], loop: LoopModel) -> bool:
    """Whether the updates are all of one cell, which the loop is sure to touch if it runs."""
    ref, node = updates[0].store.ref, loop.node
    inner = {
        x.node.index for update in updates for x in update.store.statement.loops[len(loop.outer) :]
    }
    moves = any(isinstance(x, Index) and x.name in inner for x in subexpressions(ref))
    steady = not moves and arrays_in(*ref.subscripts).isdisjoint(written_arrays(node.body))
    own = {access for update in updates for access in update.accesses}
    alike = {x for statement in loop.statements for x in statement.accesses if x.ref == ref}
    tests = [x.condition for x in node.body if isinstance(x, If)]
    sure = any(x.statement.node in node.body for x in own) or any(
        isinstance(test, Op) and ref in test.operands and test.name[0] in "<>" for test in tests
    )
    return steady and sure and own == alike


def _check_whole_variable(updates: Sequence[Update], loop: LoopModel) -> None:
    """OpenMP gives each thread a copy of all cells, and combines all of them at the end."""
    array, own = updates[0].store.array, {x for update in updates for x in update.accesses}
    problem = f"the loop {loop.node.name} reduces into {array}"
    if any(x.array == array and x not in own for s in loop.statements for x in s.accesses):
        raise UnsupportedError(f"{problem} and also uses it otherwise, which OpenMP cannot express")
    store = updates[0].store
    for outer in loop.outer[store.private_depth :] if store.ref.subscripts else ():
        if outer.node.parallel:
            raise UnsupportedError(
                f"{problem} at several cells, which is unsafe inside the parallel {outer.node.name}"
            )


def _guard_for_last_values(arrays: Sequence[str], loop: LoopModel, plan: Plan) -> Expr | None:
    """The condition that the loop does anything, if it needs one.

    OpenMP keeps the copy of the last iteration, even of one that never wrote it.
    """
    model, scope, rows = plan.model, loop.scope, plan.rows_of(plan.loop(loop.node.name))
    reach = anonymous(loop.reach, len(loop.outer), model.parameters)
    busy = tuple(occupied([statement.domain for statement in loop.statements], reach))
    own, _ = scope.inside(loop.node.index).region(iterations_of(loop.node))
    runs = anonymous(intersect(intersect(loop.reach, busy), own), loop.depth, model.parameters)
    iterations = {row.statement: plan.times(row, loop.depth) for row in rows}
    for array in arrays:
        accesses = [x for x in model.accesses[array] if x.statement.number in iterations]
        if not keeps_last_value(
            accesses, iterations, [Timed(runs, plan.times(rows[0], loop.depth))]
        ):
            raise UnsupportedError(
                f"the last iteration of {loop.node.name} would not always leave the final value "
                f"in {array}; assume sizes at which every iteration writes it"
            )
    if () in busy:
        return None
    return condition_of(busy, scope)
