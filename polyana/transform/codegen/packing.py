"""Packing, on generated code: within a loop's body an array lives in a buffer.

The cells whose values come from before the body are copied in, and those that it may write are
copied back. Every use in between goes to the buffer, so each read gets the value that it did. The
copies touch only cells that the body does, so they add no dependence between iterations. That
fails where the body's cells are not known exactly, so the loops around are then judged again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from polyana.affine.linear import Linear, padded
from polyana.analysis.builder import build_model
from polyana.analysis.dataflow import source_order
from polyana.analysis.model import AccessModel, LoopModel, StatementModel
from polyana.analysis.regions import dim_form, relation_of
from polyana.constraints.region import Region, intersect
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Expr, Index, Literal, Op, Parameter, Ref, op
from polyana.ir.nodes import Body, If, Loop, Node, Program, Statement, iterations_of, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_nodes, substituted
from polyana.ir.uses import arrays_in
from polyana.isl.storage import Visit, share_cells, visited
from polyana.passes.normalize import fresh_name
from polyana.transform.codegen.buffers import Buffer, Side, box_around, subscripts_of
from polyana.transform.codegen.copying import Copier
from polyana.transform.codegen.generation import Variables
from polyana.transform.plan import Plan, Span
from polyana.transform.rewriting import with_indices
from polyana.transform.steps.references import access_to, like, redirected
from polyana.transform.steps.requests import accesses_in, check_copyable, is_sure, limits_of
from polyana.transform.storage import Pack

_SHORT = 64


def packed(
    plan: Plan, body: Body, variables: Variables, program: Callable[[Body], Program]
) -> tuple[Body, set[str]]:
    """The generated body with the plan's buffers, and the loops that must be judged again."""
    doubtful: set[str] = set()
    spans = [plan.loop(name) for name in plan.loop_names() if plan.axes[name].packs]
    origins = {name: variables.origins.get(name, name) for name in variables.arrays}
    for span in sorted(spans, key=lambda span: -span.depth):  # inner buffers are made first
        once = fresh_name("once", {x.index for x in nodes_in(body) if isinstance(x, Loop)})
        body = _enclosed(plan, span, body, once)
        for request in reversed(plan.axes[span.name].packs):
            names = plan.storage.family(request.array)
            for name in names:  # a later step may have made it private
                check_copyable(plan.model, accesses_in(plan, span, name))
            for array in [name for name, origin in origins.items() if origin in names]:
                own = request._replace(array=array)
                body = _pack(program(body), once, own, variables, plan.sizes, doubtful)
        body = _released(body, once)
    return body, doubtful


def _enclosed(plan: Plan, span: Span, body: Body, index: str) -> Body:
    """Put a loop of one trip around each iteration of a loop, even one that is written out.

    Where an iteration takes one of several branches, as for a full tile, each gets its own.
    """
    rows = plan.rows_of(span)
    loops = {name for row in rows for name in row.loops[span.depth + 1 :]}
    statements = {x for row in rows for x in (plan.name(row), plan.model.statements[row[0]].name)}

    def is_inside(node: Node) -> bool:
        if isinstance(node, If):
            return all(map(is_inside, node.body + node.orelse))
        return isinstance(node, Loop | Statement) and node.name in (
            loops if isinstance(node, Loop) else statements
        )

    def enclose(body: Body) -> Body:
        if len(body) == 1 and isinstance(test := body[0], If) and not arrays_in(test.condition):
            return (replace(test, body=enclose(test.body), orelse=enclose(test.orelse)),)
        return body and (
            Loop(index, Literal(0), Literal(1), 1, body, plan.axes[span.name].location),
        )

    def visit(body: Body) -> Iterator[Node]:
        for inside, nodes in groupby(body, is_inside):
            if inside:
                yield from enclose(tuple(nodes))
                continue
            for node in nodes:
                if isinstance(node, If):
                    node = replace(node, body=(*visit(node.body),), orelse=(*visit(node.orelse),))
                elif isinstance(node, Loop) and node.name == span.name:
                    node = replace(node, body=enclose(node.body))
                elif isinstance(node, Loop) and node.name in plan.around(span):
                    node = replace(node, body=tuple(visit(node.body)))
                yield node

    return tuple(visit(body))


def _released(body: Body, index: str) -> Body:
    """Remove the loops that `_enclosed` added. Their buffers go to the loop around each."""

    def unwrap(body: Body, private: list[str]) -> Iterator[Node]:
        for node in body:
            if isinstance(node, If):
                then, orelse = (tuple(unwrap(x, private)) for x in (node.body, node.orelse))
                yield replace(node, body=then, orelse=orelse)
            elif isinstance(node, Loop) and node.index == index:
                private += node.private
                yield from substituted(node.body, {Index(index): Literal(0)})
            elif isinstance(node, Loop):
                inner = tuple(unwrap(node.body, own := list(node.private)))
                yield replace(node, body=inner, private=tuple(own))
            else:
                yield node

    return tuple(unwrap(body, []))


def _pack(
    program: Program,
    index: str,
    request: Pack,
    variables: Variables,
    tiles: Sequence[str],
    doubtful: set[str],
) -> Body:
    loops = iter(x for x in build_model(program).loops if x.node.index == index)

    def change(node: Node) -> Node:
        if not isinstance(node, Loop) or node.index != index:
            return node
        loop = next(loops)
        accesses = [x for s in loop.statements for x in s.accesses if x.array == request.array]
        if not accesses or accesses[0].private_depth > loop.depth:
            return node  # the variable is the iteration's own already
        if any(_is_tile_local(x.ref, tiles) for x in accesses):
            return node
        if any(x.is_write and not is_sure(x, loop.depth, tiles) for x in accesses):
            doubtful.update(x.node.name for x in loop.outer)
        return _Packer(loop, request, variables, tiles).loop_with_buffers(accesses)

    return rewrite_nodes(program.body, change)


def _is_tile_local(ref: Ref, tiles: Sequence[str]) -> bool:
    """Whether a reference is to the private copies of a named tile, which are dense already."""
    sizes = [Parameter(name) for name in tiles]
    return any(
        isinstance(x, Op) and x.name == "mod" and x.operands[1] in sizes for x in ref.subscripts
    )


class _Packer:
    """Packs one array in one loop. A point is the indices up to the loop's, and then a cell."""

    def __init__(
        self, loop: LoopModel, request: Pack, variables: Variables, tiles: Sequence[str]
    ) -> None:
        self.loop, self.request, self.variables, self.tiles = loop, request, variables, tiles
        self.array, self.scope = variables.arrays[request.array], loop.scope.inside(loop.node.index)

    def loop_with_buffers(self, accesses: Sequence[AccessModel]) -> Loop:
        node, depth, first = self.loop.node, self.loop.depth, accesses[0]
        context = intersect(self.loop.reach, self.scope.region(iterations_of(node))[0])
        copier = Copier(self.scope, context, self.variables, node.location)
        subscripts = subscripts_of(self.request, first.rank - first.private_depth)
        visits = {access: self.visit(access) for access in accesses}
        if self.request.read_only and (writes := [visits[x] for x in visits if x.is_write]):
            reads = [x for x in visits if not x.is_write]
            meets = share_cells([visits[x] for x in reads], writes, depth)
            visits = {x: visits[x] for x, met in zip(reads, meets) if not met}
        written = any(x.is_write for x in visits)
        before, after, buffers = list[Node](), list[Node](), dict[AccessModel, Buffer]()
        for group in self.groups(visits, written):
            box = self.box([visits[x] for x in group])
            name = self.declare(tuple(x.size(box, self.scope) for x in subscripts))
            buffer = Buffer(name, self.array.name, first.strides, box, subscripts)
            buffers |= dict.fromkeys(group, buffer)
            sure = [x for x in group if x.is_write and is_sure(x, depth, self.tiles)]
            if needed := [visits[x] for x in group if x not in sure]:
                cells = visited(needed, depth, [visits[x] for x in sure])
                before += copier.copies(buffer, cells, inward=True)
            if writes := [visits[x] for x in group if x.is_write]:
                after += copier.copies(buffer, visited(writes, depth), inward=False)

        def change(statement: StatementModel, ref: Ref, in_header: bool) -> Ref:
            # A test may be made where no statement runs, and there the buffer lacks its cell.
            if ref.array != self.array.name or (in_header and not written):
                return ref
            access = access_to(statement, ref)
            return (
                buffers[access].cell_of(access, in_header) if access and access in buffers else ref
            )

        body = redirected(node.body, self.loop.statements, change)
        body = tuple(self.from_zero(body, self.scope))
        private = (*node.private, *dict.fromkeys(x.name for x in buffers.values()))
        return replace(node, body=(*before, *body, *after), private=private)

    def from_zero(self, body: Body, scope: Scope) -> Iterator[Node]:
        """Make short loops of a constant length count from 0, as the buffer's subscripts do.

        Only then does gcc unroll them early enough to keep a small buffer in registers.
        """
        for node in body:
            if isinstance(node, Loop):
                start, stop = scope.form(node.start), scope.form(node.stop)
                fixed = start and stop and start.terms and start.terms == stop.terms
                if (
                    fixed
                    and start
                    and stop
                    and abs(length := stop.constant - start.constant) <= _SHORT
                ):
                    inner = {x.index for x in nodes_in(node.body) if isinstance(x, Loop)}
                    taken = {*scope.indices, *inner, *scope.parameters, *self.variables.arrays}
                    index = fresh_name(f"{node.index}2", taken)
                    values = {node.index: op("+", node.start, Index(index))}
                    moved = with_indices(
                        node.body, values, scope.inside(index), self.variables.typed
                    )
                    node = replace(
                        node, index=index, start=Literal(0), stop=Literal(length), body=moved
                    )
                node = replace(
                    node, body=tuple(self.from_zero(node.body, scope.inside(node.index)))
                )
            yield node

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
        """The cells and times of an access. One that may be skipped is cut off at the shape."""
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
        return Visit(cells, padded(time, length))

    def groups(self, visits: dict[AccessModel, Visit], written: bool) -> list[list[AccessModel]]:
        """The accesses of each buffer.

        Reads that move apart, such as `A[i][k]` and `A[j][k]`, get a buffer each.
        """
        live = [x for x in visits if not visits[x].cells.is_empty()]
        refs = dict.fromkeys(x.ref for x in live)
        if written or len(refs) < 2:
            return [list(visits)] if live else []
        groups: dict[object, list[AccessModel]] = {}
        for ref in refs:  # the versions of a statement, for whole groups and the rest, stay as one
            same = [x for x in live if x.ref == ref]
            starts = tuple(side.start.terms for side in self.box([visits[x] for x in same]))
            groups.setdefault(starts, []).extend(same)
        return list(groups.values())

    def box(self, visits: Sequence[Visit]) -> list[Side]:
        depth, shape = self.loop.depth, self.array.shape
        cells = visited(visits, depth)
        # An extent that is declared rules out a pointer into the middle of an array.
        from_zero = None not in shape and cells.num_dims == depth + len(shape)
        box = box_around(cells, depth, self.scope, from_zero)
        if box is None:
            raise UnsupportedError(
                f"the cells of {self.array.name} that one iteration uses "
                "have no affine bound, so they cannot be packed"
            )
        return box
