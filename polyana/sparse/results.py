"""Storing the result: into a dense array, by insertion in order, or through a workspace.

Each group of sparse levels has a count, which is also the position of the entry being built.
An entry is appended only once something is stored below it, so the result has no empty rows
where its format leaves them out. When `counting`, only the counts are kept.
"""

from __future__ import annotations

from polyana.ir.expressions import Expr, Index, Literal, Ref, op
from polyana.ir.nodes import Body, If, Loop, Node, While
from polyana.sparse.formats import DENSE, groups
from polyana.sparse.levels import Place
from polyana.sparse.notation import indices_in
from polyana.sparse.operands import Plan
from polyana.sparse.variables import Variables, add_to, assign, following, under


class DenseResult:
    def __init__(self, plan: Plan, variables: Variables, counting: bool) -> None:
        self.output, self.variables, self.counting = plan.output, variables, counting

    def store(self, value: Expr, place: Place) -> Body:
        subscripts = tuple(map(place.value_of, self.output.subscripts))
        return (add_to(self.variables.dense_cell(self.output, subscripts), value),)

    def around(self, depth: int, place: Place, body: Body) -> Body:
        """What surrounds the loops from `depth` inward."""
        return body

    def whole(self, body: Body) -> Body:
        return body


class Insertion(DenseResult):
    """The outermost loops run over the result's levels, down to the last sparse one."""

    def __init__(self, plan: Plan, variables: Variables, counting: bool) -> None:
        super().__init__(plan, variables, counting)
        self.access, self.groups = plan.output.access, groups(plan.output.layout)
        self.indices = indices_in(*plan.output.subscripts)
        self.ends_dense = self.groups[-1].stop < len(self.indices)

    def count(self, group: range) -> Ref:
        return self.variables.local(f"count{group.start}", self.access)

    def writes(self, *nodes: Node) -> Body:
        return () if self.counting else nodes

    def position(self, levels: int, place: Place) -> Expr:
        """Of the entry being built, after that many levels."""
        if not levels:
            return Literal(0)
        if self.output.layout.levels[levels - 1] != DENSE:
            return self.count(next(group for group in self.groups if levels - 1 in group))
        index = self.indices[levels - 1]
        size = self.variables.extent(index)
        return under(self.position(levels - 1, place), size, place.coordinates[index])

    def append(self, group: range, place: Place) -> Body:
        count = self.count(group)
        cells = [self.variables.index_array(self.access, "crd", level, count) for level in group]
        coordinates = [place.coordinates[self.indices[level]] for level in group]
        return *self.writes(*map(assign, cells, coordinates)), add_to(count)

    def store(self, value: Expr, place: Place) -> Body:
        cell = self.variables.stored_value(self.access, self.position(len(self.indices), place))
        if self.ends_dense:
            return *self.writes(add_to(cell, value)), assign(self.variables.local("touched"), 1)
        return *self.writes(assign(cell, value)), *self.append(self.groups[-1], place)

    def around(self, depth: int, place: Place, body: Body) -> Body:
        for group in self.groups:
            if group.start == depth:
                end = following(self.position(depth, place))
                cell = self.variables.index_array(self.access, "pos", depth, end)
                body += self.writes(assign(cell, self.count(group)))
        for group, below in zip(self.groups, [*self.groups[1:], None]):
            if group.stop == depth and below:
                before = self.variables.local(f"before{below.start}", self.access)
                grew = If(op(">", self.count(below), before), self.append(group, place))
                body = assign(before, self.count(below)), *body, grew
            elif group.stop == depth and self.ends_dense:
                touched = self.variables.local("touched")
                body = assign(touched, 0), *body, If(touched, self.append(group, place))
        return body

    def whole(self, body: Body) -> Body:
        counts = list(map(self.count, self.groups))
        saved = [self.variables.workspace("counts", Literal(n)) for n in range(len(counts))]
        gaps = self.writes(*self._close_gaps())
        return *(assign(count, 0) for count in counts), *body, *gaps, *map(assign, saved, counts)

    def _close_gaps(self) -> list[Node]:
        """The loops may skip positions of a dense level. Those end where they start."""
        loops: list[Node] = []
        for above, group in zip([range(0), *self.groups], self.groups):
            factors: list[Expr] = [self.count(above)] if above else []
            factors += map(self.variables.extent, self.indices[above.stop : group.start])
            if above.stop < group.start:
                parent = Index(self.variables.fresh("parent"))
                start, end = (
                    self.variables.index_array(self.access, "pos", group.start, x)
                    for x in (parent, following(parent))
                )
                parents = op("*", *factors) if factors[1:] else factors[0]
                close = assign(end, op("max", end, start))
                loops.append(Loop(parent.name, Literal(0), parents, 1, (close,)))
        return loops


class Workspace(Insertion):
    """The last level is reached out of order, so each row is gathered densely, then appended."""

    def store(self, value: Expr, place: Place) -> Body:
        at, size = place.coordinates[self.indices[-1]], self.variables.local("n_added")
        filled, added = self.variables.workspace("filled", at), self._added(size)
        note = If(op("not", filled), (assign(filled, 1), assign(added, at), add_to(size)))
        return note, *self.writes(add_to(self.variables.workspace("row", at), value))

    def around(self, depth: int, place: Place, body: Body) -> Body:
        if depth == len(self.indices) - 1:
            body = assign(self.variables.local("n_added"), 0), *body, *self._flush(place)
        return super().around(depth, place, body)

    def _added(self, position: Expr) -> Ref:
        return self.variables.workspace("added", position)

    def _flush(self, place: Place) -> Body:
        size, entry = self.variables.local("n_added"), Index(self.variables.fresh("entry"))
        at = self.variables.coordinate(self.indices[-1])
        row = self.variables.workspace("row", at)
        body = (
            assign(at, self._added(entry)),
            *super().store(row, place.at(self.indices[-1], at)),
            *self.writes(assign(row, 0)),
            assign(self.variables.workspace("filled", at), 0),
        )
        return *self.writes(*self._sort(size)), Loop(entry.name, Literal(0), size, 1, body)

    def _sort(self, size: Ref) -> Body:
        """Shell's sort: insertion sorts at gaps that shrink to 1."""
        gap, hole, moving = map(self.variables.local, ("gap", "hole", "moving"))
        entry, earlier = Index(self.variables.fresh("unsorted")), self._added(op("-", hole, gap))
        shift = assign(self._added(hole), earlier), assign(hole, op("-", hole, gap))
        insert = (
            assign(moving, self._added(entry)),
            assign(hole, entry),
            While(op("and", op(">=", hole, gap), op(">", earlier, moving)), shift),
            assign(self._added(hole), moving),
        )
        one_pass = assign(gap, op("|", op(">>", gap, 2), 1)), Loop(entry.name, gap, size, 1, insert)
        return assign(gap, size), While(op(">", gap, 1), one_pass)


RESULTS = {"dense": DenseResult, "insertion": Insertion, "workspace": Workspace}
