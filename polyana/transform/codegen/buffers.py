"""The shape of a packed buffer: a box around the cells that one iteration of a loop uses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyana.affine.expr import Dim
from polyana.affine.linear import Linear
from polyana.analysis.formulas import expr_of
from polyana.analysis.model import AccessModel
from polyana.analysis.regions import dim_form
from polyana.constraints.union import PointSet
from polyana.ir.expressions import Expr, Literal, Ref, op
from polyana.ir.piecewise import Scope
from polyana.ir.uses import arrays_in
from polyana.isl.storage import image, ranges, shadows, simplified
from polyana.transform.forms import dims_in
from polyana.transform.rewriting import tidy_bound
from polyana.transform.steps.references import coordinates, extent_of, offset
from polyana.transform.storage import Pack

_CONSTANT_CELLS = 2**24
"""A larger box is sized by the parameters, as its constants may only be the range of a `short`."""


class Side(NamedTuple):
    """One dimension of the box. It starts at a form over the outer loops' indices."""

    start: Linear
    size: Expr


class Subscript(NamedTuple):
    """A buffer's subscript: a dimension of the box, the `panel` in it, or the place in a panel."""

    dimension: int
    width: int = 0
    panel: bool = False

    def size(self, box: Sequence[Side], scope: Scope) -> Expr:
        whole = box[self.dimension].size
        if self.panel:
            return tidy_bound(op("floordiv", op("+", whole, self.width - 1), self.width), scope)
        return Literal(self.width) if self.width else whole

    def of(self, position: Linear) -> Linear:
        """The subscript's value for a cell at this distance from the start of the box."""
        if not self.width:
            return position
        return position.floordiv(self.width) if self.panel else position.mod(self.width)


class Buffer(NamedTuple):
    """The packed copy of an array. It has `strides` if the array is indexed as `i * N + j`."""

    name: str
    array: str
    strides: tuple[tuple[Linear, ...], ...]
    box: Sequence[Side]
    subscripts: Sequence[Subscript]

    def cell_of(self, access: AccessModel, anywhere: bool) -> Ref:
        """The buffer's cell for an access.

        It is simplified for the access's own instances, unless it must be right `anywhere`.
        """
        scope, cell, found = access.statement.scope, coordinates(access), list[Expr]()
        for subscript in self.subscripts:
            given, start = cell[subscript.dimension], self.box[subscript.dimension].start
            if (form := scope.form(given)) is None:
                position = offset(given, expr_of(start, scope), scope)
                if subscript.width and arrays_in(given):  # in Python it may count from the end
                    position = op("mod", position, self.box[subscript.dimension].size)
                cut = op("floordiv" if subscript.panel else "mod", position, subscript.width)
                found.append(cut if subscript.width else position)
            elif subscript.width and not anywhere:
                form = form.minus(start)
                panel = simplified(form.floordiv(subscript.width), access.statement.domain)
                within = form.plus(panel, -subscript.width)
                found.append(expr_of(panel if subscript.panel else within, scope))
            else:
                found.append(expr_of(subscript.of(form.minus(start)), scope))
        return Ref(self.name, tuple(found))


def subscripts_of(request: Pack, rank: int) -> list[Subscript]:
    """A buffer's subscripts: the panels, then the dimensions in the order that was asked for."""
    order = [rank + x for x in request.order if rank + x >= 0]
    order = [x for x in range(rank) if x not in order] + order
    widths = {rank + x: width for x, width in request.panels}
    panels = [Subscript(x, widths[x], True) for x in order if x in widths]
    return panels + [Subscript(x, widths.get(x, 0)) for x in order]


def box_around(cells: PointSet, depth: int, scope: Scope, from_zero: bool) -> list[Side] | None:
    """A box around the cells of one iteration, or None if they have no bound.

    A point of `cells` is `depth` outer indices and then a cell. With `from_zero`, the array has no
    cell at a negative subscript.
    """
    box, longest = [], round(_CONSTANT_CELLS ** (1 / max(1, cells.num_dims - depth)))
    for position, cases in enumerate(shadows(cells, depth), depth):
        bounds = (_bound(form, depth) for forms in cases for form in forms)
        starts = list(dict.fromkeys([*filter(None, bounds), Linear()]))
        if (side := _side(cells, dim_form(position), starts, scope, from_zero, longest)) is None:
            return None
        box.append(side)
    return box


def _bound(constraint: Linear, depth: int) -> Linear | None:
    """The lower or upper bound that a constraint puts on the dim at `depth`."""
    factor = dict(constraint.terms).get(Dim(depth), 0)
    rest = constraint.plus(dim_form(depth), -factor)
    if not factor or depth in dims_in([rest]):
        return None
    return rest.times(-1).ceildiv(factor) if factor > 0 else rest.floordiv(-factor)


def _side(
    cells: PointSet,
    cell: Linear,
    starts: Sequence[Linear],
    scope: Scope,
    from_zero: bool,
    longest: int,
) -> Side | None:
    """The least constant size, up to `longest`; else the start that follows the innermost loop."""
    offsets = [cell.minus(start) for start in starts]
    found = ranges(cells, offsets, any_sizes=True)
    if all(low is None for low, _ in found):
        found = ranges(cells, offsets)
    options = [
        (start.shifted(low), None if high is None else high - low + 1)
        for start, (low, high) in zip(starts, found)
        if low is not None
    ]
    if from_zero and not options:
        options = [(Linear(), None)]
    if fixed := [(size, len(start.terms), start) for start, size in options if size]:
        size, _, start = min(fixed, key=lambda option: option[:2])
        if size <= longest:
            return Side(start, Literal(size))
    for start, _ in sorted(options, key=lambda x: -max(dims_in([x[0]]), default=-1)):
        if extent := extent_of([image(cells, [cell.minus(start)])], 0, scope, from_zero=True):
            return Side(start, extent[1])
    return None
