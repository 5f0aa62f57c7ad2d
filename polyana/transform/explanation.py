"""A plan in words: what was done to each nest, and which dependence stops what was not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyana.affine.linear import divisions_in
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.describe import clearest, describe
from polyana.analysis.formulas import expr_of
from polyana.analysis.model import Model
from polyana.analysis.regions import dim_form
from polyana.constraints.region import EVERYWHERE
from polyana.ir.expressions import show
from polyana.ir.piecewise import Scope
from polyana.transform.forms import condition_of, dims_in
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.legality.questions import backward, carried, loops_in
from polyana.transform.plan import Plan, Row, Span


class Explanation(str):
    """Text that a notebook or a prompt shows as it is."""

    __slots__ = ()
    __repr__ = str.__str__


def explanation(graph: DependenceGraph, plan: Plan) -> Iterator[str]:
    """It is read off the plan, so it holds for steps that were saved or edited too."""
    nests = loops_in(plan, None)
    for nest in nests:
        rows = plan.rows_of(nest)
        lines = sorted({plan.model.statements[row.statement].node.location.line for row in rows})
        place = f"line {lines[0]}" if len(lines) == 1 else f"lines {lines[0]} to {lines[-1]}"
        yield f"Nest {nest.name} ({', '.join(map(plan.name, rows))}; {place}):"
        done = [*_storage(graph.model, plan, rows), *_moves(plan, nest), *_marks(plan, rows)]
        for line in dict.fromkeys([*(done or ["left as it was"]), *_obstacles(graph, plan, nest)]):
            yield f"  {line}"
    if not nests:
        yield "There is no loop to transform."


def _storage(kernel: Model, plan: Plan, rows: Sequence[Row]) -> Iterator[str]:
    storage = plan.storage
    origins = dict(storage.copies)
    for access in (x for row in rows for x in plan.model.statements[row.statement].accesses):
        name = origins.get(access.array, access.array)
        if access.array in origins or access.rank > kernel.accesses[name][0].rank:
            yield f"{name} has a copy for each iteration that uses it"
        if access.array in storage.contracted:
            yield f"{name} is contracted"
        if name in storage.reassociated:
            yield f"the updates of {name} may run in any order"


def _moves(plan: Plan, nest: Span) -> Iterator[str]:
    statements, rows = plan.model.statements, plan.rows_of(nest)
    own = {row.statement for row in rows}
    roots = {statements[n].loops[0]: None for n in sorted(own) if statements[n].loops}
    if len(roots) > 1:
        yield f"fused from {', '.join(root.node.name for root in roots)}"
    for root in roots:
        if others := [x.name for x in root.statements if x.number not in own]:
            yield f"distributed: {', '.join(others)} of {root.node.name} run in other nests"
    for row in rows:
        statement, name = statements[row.statement], plan.name(row)
        scope = Scope(statement.scope.indices, (*plan.model.parameters, *plan.sizes))
        if row.where != EVERYWHERE:
            yield f"{name} is the piece where {show(condition_of(row.where, scope))}"
        axes, indices = [plan.axes[loop] for loop in row.loops], statement.scope.indices
        points = [(x, axis) for x, axis in zip(row.values, axes) if not axis.tiles and not axis.jam]
        order: dict[int, bool] = {}  # by the position of each index, whether it runs downward
        for value, axis in points:
            order |= dict.fromkeys(sorted(dims_in([value]) - order.keys()), axis.downward)
        if list(order.items()) != [(n, x.node.step < 0) for n, x in enumerate(statement.loops)]:
            loops = (indices[n] + " downward" * downward for n, downward in order.items())
            yield f"{name} has its loops in the order {', '.join(loops)}"
        plain = list(map(dim_form, range(len(indices))))
        if skews := [x for x, _ in points if x not in plain and not divisions_in([x])]:
            yield f"{name} runs along {', '.join(show(expr_of(x, scope)) for x in skews)}"
        if tiles := [show(expr_of(x, scope)) for x, axis in zip(row.values, axes) if axis.tiles]:
            yield f"{name} is tiled by {', '.join(tiles)}"


def _marks(plan: Plan, rows: Sequence[Row]) -> Iterator[str]:
    for name in dict.fromkeys(name for row in rows for name in row.loops):
        axis = plan.axes[name]
        if axis.jam:
            yield f"{axis.jam} is unrolled {axis.unroll} times and jammed"
        elif axis.unroll > 1:
            yield f"{name} is unrolled {axis.unroll} times"
        if axis.separate:
            yield f"the full tiles of {name} have code of their own"
        yield from (f"{x.array} is packed in each iteration of {name}" for x in axis.packs)
        if axis.mark and axis.mark.threads:
            yield f"{name} runs on threads"
        if axis.mark and axis.mark.vector:
            yield f"{name} is vectorised"


def _obstacles(graph: DependenceGraph, plan: Plan, nest: Span) -> Iterator[str]:
    def because(found: Iterator[DependenceModel]) -> str:
        """One on a scalar says least, since a private copy often takes it away."""
        every = list(found)
        on_arrays = [x for x in every if x.source.ref.subscripts]
        return describe(clearest(on_arrays or every)) if every else ""

    rows = plan.rows_of(nest)
    axes = {name: plan.axes[name] for row in rows for name in row.loops}
    spans = [plan.loop(name) for name, axis in axes.items() if not axis.jam]
    threaded = any(axis.mark and axis.mark.threads for axis in axes.values())
    if not any(axis.tiles for axis in axes.values()):
        for inner in spans[1:]:
            if reason := because(backward(graph, plan, inner, nest.depth)):
                yield f"{nest.name} is not tiled with {inner.name}, since this goes back: {reason}"
                break
    for loop in spans:
        innermost, mark = not loops_in(plan, loop), axes[loop.name].mark
        lacks = ["parallel"] * (loop == nest and not threaded)
        lacks += ["vectorised"] * (innermost and not (mark and mark.vector))
        if lacks and (reason := because(x for x, _ in carried(graph, plan, loop))):
            yield f"{loop.name} is not {' or '.join(lacks)}, since it carries this: {reason}"
