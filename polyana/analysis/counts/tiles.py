"""The region of an array that one iteration of a loop, or one tile, touches."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from polyana.affine.expr import Symbol
from polyana.affine.linear import Linear
from polyana.analysis.counts.amounts import no_bound
from polyana.analysis.counts.cells import Cells, Window, accesses_to, cells_of, hidden
from polyana.analysis.model import AccessModel, LoopModel, Model
from polyana.analysis.regions import dim_form
from polyana.constraints.algebra import UnboundedError
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.rows import System
from polyana.constraints.union import PointSet, union_of
from polyana.counting.points import count_up_to_greatest
from polyana.errors import InvalidArgumentError
from polyana.isl.regions import parameter_values
from polyana.passes.normalize import fresh_name


def nest_of(model: Model, names: Sequence[str]) -> tuple[LoopModel, ...]:
    """The innermost of the named loops with all loops around it, outermost first."""
    loops = [loop for loop in model.loops if loop.node.name in names]
    if not loops:
        raise InvalidArgumentError("a tile needs at least one loop")
    nest = (*loops[-1].outer, loops[-1])
    if apart := [loop.node.name for loop in loops if loop not in nest]:
        raise InvalidArgumentError(
            f"the loops of a tile must be nested, and {apart[0]} is not around {nest[-1].node.name}"
        )
    return nest


def accesses_in(model: Model, array: str, kind: str, loop: LoopModel) -> list[AccessModel]:
    return [access for access in accesses_to(model, array, kind) if loop in access.statement.loops]


def tile_cells(model: Model, array: str, kind: str, sizes: Mapping[str, int]) -> Cells:
    """The cells of one tile. The indices around it, then the tile's numbers, are more symbols."""
    nest = nest_of(model, list(sizes))
    first = min(level for level, loop in enumerate(nest) if loop.node.name in sizes)
    symbols, forms = list(model.parameters), []
    for level, loop in enumerate(nest):
        if level < first or loop.node.name in sizes:
            size = sizes.get(loop.node.name, 1)
            offset = dim_form(level).plus(Linear.atom(Symbol(len(symbols))), -size)
            forms += [offset, offset.negated().shifted(size)]
            symbols.append(fresh_name(loop.node.index + "_tile" * (size > 1), symbols))
    inner = nest[-1]
    inside = tuple((*part, *forms) for part in inner.region)
    tiles = parameter_values(union_of(hidden(inside, len(nest), (), symbols), (), symbols))
    window = Window(tuple(symbols), tuple(tiles), tuple(forms))
    return cells_of(model, array, accesses_in(model, array, kind, inner), window)


def buffer_extents(model: Model, cells: Cells) -> list[Any]:
    """The greatest spread of each subscript in any one tile."""
    points, known = cells.points, len(model.parameters)
    spreads = (_spreads(points, dim, known) for dim in range(points.num_dims))
    try:
        return [count_up_to_greatest(spread, model.context) for spread in spreads]
    except UnboundedError:
        raise no_bound(f"a buffer for {cells.array}", "a subscript has no bound") from None


def _spreads(points: PointSet, dim: int, num_parameters: int) -> PointSet:
    """The `e` with `0 <= e <= a[dim] - b[dim]` for two cells `a` and `b` of some tile."""
    rank, names = points.num_dims, points.symbol_names[:num_parameters]
    pieces = []
    for high in points.pieces:
        for low in points.pieces:
            # The columns are e, the symbols, then the dims and locals of each cell in turn.
            sizes = [rank + piece.num_locals for piece in (high, low)]
            starts = [1 + points.num_symbols, 1 + points.num_symbols + sizes[0]]
            width = starts[1] + sizes[1]
            gap = [-1] + [0] * width
            gap[starts[0] + dim], gap[starts[1] + dim] = 1, -1
            system = System(width, (), [tuple(gap), (1,) + (0,) * width])
            for piece, start, size in zip((high, low), starts, sizes):
                columns: list[int | None] = [None] * width
                columns[1 : starts[0]] = range(rank, rank + points.num_symbols)
                first_local = rank + points.num_symbols
                own = [*range(rank), *range(first_local, first_local + piece.num_locals)]
                columns[start : start + size] = own
                system = system.meet(piece._system.select(columns))
            num_locals = width - 1 - num_parameters
            pieces.append(FlatAffineConstraints(1, len(names), num_locals, *system[1:], (), names))
    return union_of(pieces, ["d0"], names)
