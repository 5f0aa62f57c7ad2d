"""The loops that copy cells between an array and its buffer, in the buffer's order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from polyana.affine.linear import Linear, divisions_in
from polyana.analysis.builder import build_model
from polyana.analysis.formulas import expr_of
from polyana.analysis.regions import anonymous, dim_form
from polyana.constraints.region import Conjunction, Region, intersect
from polyana.constraints.union import PointSet
from polyana.errors import LimitError, Location, UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Parameter, Ref, op
from polyana.ir.nodes import Array, Body, Loop, Node, Program, Statement
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_nodes, substituted
from polyana.isl.storage import convex_parts, image
from polyana.passes.normalize import fresh_name, name_nodes
from polyana.transform.codegen.buffers import Buffer
from polyana.transform.codegen.generation import Variables, generated_body
from polyana.transform.forms import condition_of
from polyana.transform.plan import Axis, source_plan
from polyana.transform.rewriting import with_indices
from polyana.transform.steps.references import under

_COPY = "copy.0"  # the name of every copy loop, until they are told apart
_MOST_DIVISIONS = 1


class Copier:
    """Writes copy loops for one place in generated code, at which `context` holds."""

    def __init__(
        self, scope: Scope, context: Region, variables: Variables, location: Location
    ) -> None:
        self.scope, self.context, self.variables = scope, context, variables
        self.location = location
        first, *others = context or [()]
        plain = (form for form in first if not divisions_in([form]))
        self.known = tuple(form for form in plain if all(form in forms for forms in others))

    def copies(self, buffer: Buffer, cells: PointSet, inward: bool) -> Iterator[Node]:
        """Loops that copy cells in or out. A point of `cells` is the outer indices and a cell."""
        depth, box, subscripts = len(self.scope.indices), buffer.box, buffer.subscripts
        taken = {*self.scope.indices, *self.scope.parameters, *self.variables.arrays}
        indices = [fresh_name(f"p{i}", taken) for i in range(len(subscripts))]
        scope = Scope((*self.scope.indices, *indices), self.scope.parameters)

        cell = [side.start for side in box]
        for level, x in enumerate(subscripts, depth):
            cell[x.dimension] = cell[x.dimension].plus(dim_form(level), x.width if x.panel else 1)
        ends = Ref(buffer.name, tuple(map(Index, indices))), _original(buffer, cell, scope)
        target, value = ends if inward else ends[::-1]
        statement = Statement((target,), (value,), self.location)

        sizes, whole = [x.size(box, scope) for x in subscripts], self.context
        for index, size in zip(indices, sizes):
            inside = op("and", op(">=", Index(index), 0), op("<", Index(index), size))
            whole = intersect(whole, scope.region(inside)[0])
        offsets = [dim_form(at).minus(side.start) for at, side in enumerate(box, depth)]
        places = [*map(dim_form, range(depth)), *(x.of(offsets[x.dimension]) for x in subscripts)]
        given = anonymous(whole, len(scope.indices), scope.parameters)
        # Parts may overlap, but copying a cell twice does no harm.
        for part in convex_parts(image(cells, places), given):
            yield from self.nest(statement, part, scope, sizes)

    def nest(
        self, statement: Statement, part: Conjunction, scope: Scope, sizes: Sequence[Expr]
    ) -> Body:
        body = under([part], scope, statement)
        for index, size in zip(scope.indices[::-1], sizes[::-1]):
            if size == Literal(1):
                body = with_indices(body, {index: Literal(0)}, scope, typed=False)
            else:
                body = (Loop(index, Literal(0), size, 1, body, self.location, name=_COPY),)
        # A test inside the whole box is right as it stands, and is kept where bounds would be hard.
        if part and isinstance(body[0], Loop) and len(divisions_in(part)) <= _MOST_DIVISIONS:
            with suppress(LimitError, UnsupportedError):
                return self.tightened(body)
        return body

    def tightened(self, body: Body) -> Body:
        """The nest with its test turned into bounds. It is generated and proved as a kernel."""
        taken = {*self.scope.parameters, *self.variables.arrays}
        names = [fresh_name(f"{index}'", taken) for index in self.scope.indices]
        outer: dict[Expr, Expr] = {
            Index(index): Parameter(name) for index, name in zip(self.scope.indices, names)
        }
        known = substituted(condition_of([self.known], self.scope), outer)
        arrays = tuple(map(_without_extents, self.variables.arrays.values()))
        body = name_nodes(substituted(body, outer))
        parameters = (*self.scope.parameters, *names)
        plan = source_plan(build_model(Program("copy", parameters, arrays, body, (), (known,))))
        # A nest that no step has touched would stay as it is, so it gets a loop of one trip.
        rows = [row.with_loops(len(row.loops), [_COPY], [Linear()]) for row in plan.rows]
        plan = plan._replace(rows=tuple(rows)).with_axes({_COPY: Axis("once")})

        def renamed(node: Node) -> Node:
            if isinstance(node, Loop | Statement):
                return replace(node, name=_COPY if isinstance(node, Loop) else "")
            return node

        back = {parameter: index for index, parameter in outer.items()}
        body = rewrite_nodes(generated_body(plan, Variables(plan.model.arrays)), renamed)
        return substituted(body, back)


def _without_extents(array: Array) -> Array:
    return replace(array, shape=(None,) * len(array.shape))


def _original(buffer: Buffer, cell: Sequence[Linear], scope: Scope) -> Ref:
    """A cell of the array as the source writes it, which may be as `i * N + j`."""
    parts, subscripts = (expr_of(form, scope) for form in cell), []
    for strides in buffer.strides or [()] * len(cell):
        position = next(parts)
        for stride in strides:
            position = op("+", op("*", position, expr_of(stride, scope)), next(parts))
        subscripts.append(position)
    return Ref(buffer.array, tuple(subscripts))
