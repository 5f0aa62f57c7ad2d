"""Packing, on generated code: within a loop's body an array lives in a buffer.

The cells whose values come from before the body are copied in, and those that it may write are
copied back. Every use in between goes to the buffer, so each read gets the value that it did. The
copies touch only cells that the body does, so they add no dependence between iterations.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from polyana.affine.linear import Linear
from polyana.analysis.builder import build_model
from polyana.analysis.dataflow import source_order
from polyana.analysis.formulas import expr_of
from polyana.analysis.model import AccessModel, LoopModel, StatementModel
from polyana.analysis.regions import anonymous, dim_form, relation_of
from polyana.constraints.region import Region, intersect
from polyana.constraints.union import PointSet
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Parameter, Ref, op
from polyana.ir.nodes import Body, If, Loop, Node, Program, Statement, iterations_of, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_nodes, rewrite_values
from polyana.isl.schedule_cells import occupied
from polyana.isl.storage import Visit, image, simplified, visited
from polyana.passes.normalize import fresh_name, name_nodes
from polyana.transform.codegen.buffers import Side, box_around, subscripts_of
from polyana.transform.codegen.generation import Variables, generated_body
from polyana.transform.codegen.rewriting import with_indices
from polyana.transform.forms import condition_of
from polyana.transform.plan import Plan, Span, source_plan
from polyana.transform.references import (
    access_to,
    coordinates,
    like,
    redirected,
    under,
)
from polyana.transform.steps.requests import is_sure, limits_of
from polyana.transform.storage import Pack

_COPY = "copy.0"  # the name of every copy loop, until they are told apart


def packed(
    plan: Plan, body: Body, variables: Variables, program: Callable[[Body], Program]
) -> Body:
    """The generated body with the plan's buffers. Inner ones are made first."""
    spans = [plan.loop(name) for name in plan.loop_names() if plan.axes[name].packs]
    origins = {name: variables.origins.get(name, name) for name in variables.arrays}
    for span in sorted(spans, key=lambda span: -span.depth):
        once = fresh_name("once", {x.index for x in nodes_in(body) if isinstance(x, Loop)})
        body = _with_loop(plan, span, body, once)
        for request in reversed(plan.axes[span.name].packs):
            names = plan.storage.family(request.array)
            for array in [name for name, origin in origins.items() if origin in names]:
                body = _pack(
                    program(body), span.name, request._replace(array=array), variables, plan.sizes
                )
        body = _without_loop(body, once)
    return body


def _with_loop(plan: Plan, span: Span, body: Body, index: str) -> Body:
    """Where an iteration of the loop is written out, a loop of one trip stands for it."""
    rows = plan.rows_of(span)
    loops = {name for row in rows for name in row.loops[span.depth + 1 :]}
    statements = {x for row in rows for x in (plan.name(row), plan.model.statements[row[0]].name)}

    def is_inside(node: Node) -> bool:
        if isinstance(node, If):
            return all(map(is_inside, node.body + node.orelse))
        return isinstance(node, Loop | Statement) and node.name in (
            loops if isinstance(node, Loop) else statements
        )

    def visit(body: Body) -> Iterator[Node]:
        for inside, nodes in groupby(body, is_inside):
            if inside:
                yield Loop(index, Literal(0), Literal(1), 1, tuple(nodes), name=span.name)
                continue
            for node in nodes:
                if isinstance(node, If):
                    node = replace(node, body=(*visit(node.body),), orelse=(*visit(node.orelse),))
                elif isinstance(node, Loop) and node.name in plan.around(span):
                    node = replace(node, body=tuple(visit(node.body)))
                yield node

    return tuple(visit(body))


def _without_loop(body: Body, index: str) -> Body:
    """The buffers of a loop of one trip go to the loop around it, or else to the kernel."""

    def unwrap(body: Body, private: list[str]) -> Iterator[Node]:
        for node in body:
            if isinstance(node, If):
                then, orelse = (tuple(unwrap(x, private)) for x in (node.body, node.orelse))
                yield replace(node, body=then, orelse=orelse)
            elif isinstance(node, Loop) and node.index == index:
                private += node.private
                yield from rewrite_values(
                    node.body, lambda x: Literal(0) if x == Index(index) else x
                )
            elif isinstance(node, Loop):
                inner = tuple(unwrap(node.body, own := list(node.private)))
                yield replace(node, body=inner, private=tuple(own))
            else:
                yield node

    return tuple(unwrap(body, []))


def _pack(
    program: Program, name: str, request: Pack, variables: Variables, tiles: Sequence[str]
) -> Body:
    loops = iter(x for x in build_model(program).loops if x.node.name == name)

    def change(node: Node) -> Node:
        if not isinstance(node, Loop) or node.name != name:
            return node
        loop = next(loops)
        accesses = [x for s in loop.statements for x in s.accesses if x.array == request.array]
        if not accesses or accesses[0].private_depth > loop.depth:
            return node  # the variable is the iteration's own already
        return _Packer(loop, request, variables, tiles).loop_with_buffers(accesses)

    return rewrite_nodes(program.body, change)


class _Packer:
    """Packs one array in one loop. A point is the indices up to the loop's, and then a cell."""

    def __init__(
        self, loop: LoopModel, request: Pack, variables: Variables, tiles: Sequence[str]
    ) -> None:
        self.tiles = tiles
        self.loop, self.request, self.variables = loop, request, variables
        self.array, self.scope = variables.arrays[request.array], loop.scope.inside(loop.node.index)
        first, *others = intersect(loop.reach, self.scope.region(iterations_of(loop.node))[0]) or [
            ()
        ]
        self.known = tuple(form for form in first if all(form in forms for forms in others))
        """What holds in every iteration."""

    def loop_with_buffers(self, accesses: Sequence[AccessModel]) -> Loop:
        node, before, after = self.loop.node, list[Node](), list[Node]()
        buffers: dict[AccessModel, tuple[str, list[Side]]] = {}
        self.strides = accesses[0].strides
        self.subscripts = subscripts_of(self.request, accesses[0].rank - accesses[0].private_depth)
        visits = {access: self.visit(access) for access in accesses}
        self.written = any(x.is_write for x in accesses)
        for group in self.groups(visits):
            box = self.box([visits[x] for x in group])
            shape = tuple(x.size(box, self.scope) for x in self.subscripts)
            name = self.declare(shape)
            buffers |= dict.fromkeys(group, (name, box))
            sure = [x for x in group if x.is_write and is_sure(x, self.loop.depth, self.tiles)]
            if needed := [visits[x] for x in group if x not in sure]:
                cells = visited(needed, self.loop.depth, [visits[x] for x in sure])
                before += self.copy(cells, name, box, inward=True)
            if writes := [visits[x] for x in group if x.is_write]:
                after += self.copy(visited(writes, self.loop.depth), name, box, inward=False)

        def change(statement: StatementModel, ref: Ref, in_header: bool) -> Ref:
            if ref.array != self.array.name or (in_header and not self.written):
                return ref
            access = access_to(statement, ref)
            return (
                self.reference(access, *buffers[access], in_header)
                if access and access in buffers
                else ref
            )

        body = redirected(node.body, self.loop.statements, change)
        private = (*node.private, *dict.fromkeys(name for name, _ in buffers.values()))
        return replace(node, body=(*before, *body, *after), private=private)

    def declare(self, shape: tuple[Expr, ...]) -> str:
        array, variables = self.array, self.variables
        name = variables.declare(
            replace(
                array, name=f"{array.name}_packed", shape=shape, contents=None, like=like(array)
            )
        )
        variables.origins[name] = variables.origins.get(array.name, array.name)
        return name

    def visit(self, access: AccessModel) -> Visit:
        """An access that may not happen could be out of range, so it is cut off at the shape."""
        statement, skipped = access.statement, access.private_depth
        rank, depth = access.rank - skipped, len(statement.loops)
        cases = tuple(case._replace(cell=case.cell[skipped:]) for case in access.cases)
        region = replace(access, cases=cases, rank=rank).region()
        for position, sizes in enumerate(limits_of(access, self.loop.depth, self.tiles)):
            cell = dim_form(depth + position)
            within: Region = tuple(
                (*when, cell, size.minus(cell).shifted(-1)) for when, size in sizes
            )
            region = intersect(region, within)
        names = [f"cell{i}" for i in range(rank)]
        cells = relation_of(region, statement.scope.indices, names, self.scope.parameters)
        time = [*source_order(statement), Linear((), access.is_write)][2 * self.loop.depth :]
        length = 2 * max(len(s.loops) - self.loop.depth for s in self.loop.statements) + 2
        return Visit(cells, time + [Linear()] * (length - len(time)))

    def groups(self, visits: dict[AccessModel, Visit]) -> list[list[AccessModel]]:
        """Reads that move apart, as `A[i][k]` and `A[j][k]` do, get a buffer each."""
        live = [x for x in visits if not visits[x].cells.is_empty()]
        if self.written or len({x.ref for x in live}) < 2:
            return [list(visits)] if live else []
        groups: dict[object, list[AccessModel]] = {}
        for access in live:
            starts = tuple(side.start.terms for side in self.box([visits[access]]))
            groups.setdefault(starts, []).append(access)
        return list(groups.values())

    def box(self, visits: Sequence[Visit]) -> list[Side]:
        box = box_around(visited(visits, self.loop.depth), self.loop.depth, self.scope)
        if box is None:
            raise UnsupportedError(
                f"the cells of {self.array.name} that an iteration of {self.loop.node.name} uses "
                "have no affine bound, so they cannot be packed"
            )
        return box

    def reference(self, access: AccessModel, name: str, box: list[Side], in_header: bool) -> Ref:
        statement, found = access.statement, list[Expr]()
        cell, scope = coordinates(access), statement.scope
        for subscript in self.subscripts:
            given, start = cell[subscript.dimension], box[subscript.dimension].start
            if (form := scope.form(given)) is None:
                position = op("-", given, expr_of(start, scope)) if start != Linear() else given
                cut = op("floordiv" if subscript.panel else "mod", position, subscript.width)
                found.append(cut if subscript.width else position)
                continue
            form = form.minus(start)
            if subscript.width and not in_header:
                panel = simplified(form.floordiv(subscript.width), statement.domain)
                form = panel if subscript.panel else form.plus(panel, -subscript.width)
            else:
                form = subscript.of(form)
            found.append(expr_of(form, scope))
        return Ref(name, tuple(found))

    def copy(self, cells: PointSet, name: str, box: list[Side], inward: bool) -> Body:
        """Loops that walk the buffer in order, and copy these cells."""
        if cells.is_empty():
            return ()
        depth, count = self.loop.depth, len(self.subscripts)
        taken = {*self.scope.indices, *self.scope.parameters, *self.variables.arrays}
        indices = [fresh_name(f"p{i}", taken) for i in range(count)]
        scope = Scope((*self.scope.indices, *indices), self.scope.parameters)
        positions = [side.start for side in box]
        for level, x in enumerate(self.subscripts, depth):
            positions[x.dimension] = positions[x.dimension].plus(
                dim_form(level), x.width if x.panel else 1
            )
        cell = self.subscripts_at([expr_of(x, scope) for x in positions])
        ends = Ref(name, tuple(map(Index, indices))), Ref(self.array.name, cell)
        target, value = ends if inward else ends[::-1]
        statement = Statement((target,), (value,), self.loop.node.location)

        places = [
            x.of(dim_form(depth + x.dimension).minus(box[x.dimension].start))
            for x in self.subscripts
        ]
        points = image(cells, [*map(dim_form, range(depth)), *places])
        sizes = [x.size(box, scope) for x in self.subscripts]
        whole: Region = (self.known,)
        for index, size in zip(indices, sizes):
            inside = op("and", op(">=", Index(index), 0), op("<", Index(index), size))
            whole = intersect(whole, scope.region(inside)[0])
        nodes: Body = ()
        # Pieces may overlap, but copying a cell twice does no harm.
        for forms in occupied([points], anonymous(whole, depth + count, scope.parameters)):
            body = under([forms], scope, statement)
            for index, size in zip(indices[::-1], sizes[::-1]):
                if size == Literal(1):
                    body = with_indices(body, {index: Literal(0)}, scope, typed=False)
                else:
                    body = (Loop(index, Literal(0), size, 1, body, statement.location, name=_COPY),)
            nodes += self.tightened(body) if forms and isinstance(body[0], Loop) else body
        return nodes

    def subscripts_at(self, cell: Sequence[Expr]) -> tuple[Expr, ...]:
        """A cell as the source writes it."""
        parts, found = iter(cell), []
        for strides in self.strides or [()] * len(cell):
            position = next(parts)
            for stride in strides:
                position = op("+", op("*", position, expr_of(stride, self.scope)), next(parts))
            found.append(position)
        return tuple(found)

    def tightened(self, body: Body) -> Body:
        """Loops that need no test inside, generated and proved as those of a kernel are."""
        taken = {*self.scope.parameters, *self.variables.arrays}
        outer: dict[Expr, Expr] = {}
        for index in self.scope.indices:
            taken.add(name := fresh_name(f"{index}'", taken))
            outer[Index(index)] = Parameter(name)
        back = {parameter: index for index, parameter in outer.items()}
        known = rewrite_values(condition_of([self.known], self.scope), lambda x: outer.get(x, x))
        arrays = tuple(
            replace(x, shape=(None,) * len(x.shape)) for x in self.variables.arrays.values()
        )
        parameters = (*self.scope.parameters, *(x.name for x in back if isinstance(x, Parameter)))
        body = name_nodes(rewrite_values(body, lambda x: outer.get(x, x)))
        model = build_model(Program("copy", parameters, arrays, body, assumptions=(known,)))
        plan = source_plan(model)
        rows = [row._replace(loops=tuple(f"{x}'" for x in row.loops)) for row in plan.rows]
        plan = plan._replace(rows=tuple(rows), axes={f"{x}'": y for x, y in plan.axes.items()})

        def unnamed(node: Node) -> Node:
            if isinstance(node, Loop | Statement):
                return replace(node, name=_COPY if isinstance(node, Loop) else "")
            return node

        body = rewrite_nodes(generated_body(plan, Variables(model.arrays)), unnamed)
        return rewrite_values(body, lambda x: back.get(x, x))
