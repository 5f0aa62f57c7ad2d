"""Constraints to and from isl as matrices, never through text.

Inside polyana, parameters are `p0`, `p1`, ... by position and dims have no names, so no
user's name reaches isl. Call these from `budgeted` functions.
"""

from __future__ import annotations

from collections.abc import Sequence

from polyana.constraints.flat import FlatAffineConstraints, Row
from polyana.constraints.union import PointSet, Relation, union_of
from polyana.isl.context import context
from polyana.isl.library import CONSTANT, DIV, IN, OUT, PARAM, SET, isl

_COLUMNS = (SET, PARAM, DIV, CONSTANT)


def value(number: int, ctx: isl.Context | None = None) -> isl.Val:
    """An integer of any size."""
    return isl.Val.read_from_str(ctx or context(), str(number))


def number(bound: isl.Val) -> int | None:
    """An optimum as an integer, or None when it is unbounded or the set is empty."""
    return bound.to_python() if bound.is_int() else None


def set_space(num_dims: int, num_symbols: int) -> isl.Space:
    space = isl.Space.set_alloc(context(), num_symbols, num_dims)
    for position in range(num_symbols):
        space = space.set_dim_name(PARAM, position, f"p{position}")
    return space


def _matrix(
    rows: Sequence[Row], width: int, ctx: isl.Context, values: dict[int, isl.Val]
) -> isl.Mat:
    """`values` keeps the entries made so far: making one costs more than storing it."""
    matrix = isl.Mat.alloc(ctx, 0, width).add_zero_rows(len(rows))  # alloc alone holds garbage
    for i, row in enumerate(rows):
        for j, entry in enumerate(row):
            if entry:
                if entry not in values:
                    values[entry] = value(entry, ctx)
                matrix = matrix.set_element_val(i, j, values[entry])
    return matrix


def to_set(points: PointSet, space: isl.Space | None = None) -> isl.Set:
    """The same points in isl, in our own space unless one is given."""
    if space is None:
        space = set_space(points.num_dims, points.num_symbols)
    ctx = space.get_ctx()
    result = isl.Set.empty(space)
    values: dict[int, isl.Val] = {}
    for piece in points.pieces:
        width = piece.num_dims + piece.num_symbols + piece.num_locals + 1
        equalities = _matrix(piece.equalities, width, ctx, values)
        inequalities = _matrix(piece.inequalities, width, ctx, values)
        basic = isl.BasicSet.from_constraint_matrices(space, equalities, inequalities, *_COLUMNS)
        result = result.union(isl.Set.from_basic_set(basic))
    return result


def split(points: isl.Set, num_source_dims: int) -> isl.Map:
    """The map from the first dims of a set to the rest."""
    return isl.Map.from_range(points).move_dims(IN, 0, OUT, 0, num_source_dims)


def to_map(relation: Relation) -> isl.Map:
    """The relation in isl, with unnamed tuples."""
    return split(to_set(relation), relation.num_source_dims)


def _rows(matrix: isl.Mat) -> list[list[int]]:
    columns = range(matrix.cols())
    return [
        [matrix.get_element_val(i, j).to_python() for j in columns] for i in range(matrix.rows())
    ]


def from_set(
    points: isl.Set, dim_names: Sequence[str] = (), symbol_names: Sequence[str] = ()
) -> PointSet:
    """The same points as constraints, with dims and parameters in isl's order."""
    dim_names = dim_names or [f"d{i}" for i in range(points.dim(SET))]
    symbol_names = symbol_names or [f"s{i}" for i in range(points.dim(PARAM))]
    pieces = []
    for basic in points.get_basic_sets():
        # isl may know a division by its definition alone; lifting writes that out as rows.
        lifted = basic.lift().flatten()
        dims, width = len(dim_names), lifted.dim(SET)
        matrices = lifted.equalities_matrix(*_COLUMNS), lifted.inequalities_matrix(*_COLUMNS)
        symbols = slice(width, width + len(symbol_names))
        equalities, inequalities = (
            [r[:dims] + r[symbols] + r[dims:width] + r[symbols.stop :] for r in _rows(matrix)]
            for matrix in matrices
        )
        locals_ = width - dims + lifted.dim(DIV)
        pieces.append(
            FlatAffineConstraints(
                dims, len(symbol_names), locals_, equalities, inequalities, dim_names, symbol_names
            )
        )
    return union_of(pieces, dim_names, symbol_names)


def from_map(
    pairs: isl.Map,
    dim_names: Sequence[str] = (),
    symbol_names: Sequence[str] = (),
    source_name: str = "",
    target_name: str = "",
) -> Relation:
    """The same pairs as a relation; `dim_names` lists the source's dims, then the target's."""
    flat = from_set(pairs.wrap().flatten(), dim_names, symbol_names)
    return Relation(
        flat.pieces, flat.dim_names, flat.symbol_names, pairs.dim(IN), source_name, target_name
    )
