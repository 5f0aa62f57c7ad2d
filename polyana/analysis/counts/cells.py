"""The cells of one array that some accesses touch, and how many those are."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from polyana.affine.expr import Dim
from polyana.affine.linear import Linear
from polyana.analysis.counts.amounts import no_bound
from polyana.analysis.formulas import as_sympy
from polyana.analysis.model import AccessModel, AccessPiece, Model, covers
from polyana.analysis.polynomials import polynomial_of
from polyana.analysis.regions import anonymous, dim_form
from polyana.constraints.algebra import UnboundedError
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.region import Conjunction, Region
from polyana.constraints.rows import Row
from polyana.constraints.union import PointSet, union_of
from polyana.counting.points import Countable, count_points, count_total
from polyana.counting.polyhedra import Polyhedra, image
from polyana.errors import InvalidArgumentError, UnknownNameError
from polyana.ir.expressions import Cast, Expr, Span, op
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_values
from polyana.isl.regions import covers_all

_KINDS = {"all": (False, True), "read": (False,), "write": (True,), "written": (True,)}


def accesses_to(model: Model, array: str, kind: str = "all") -> list[AccessModel]:
    if not isinstance(array, str) or array not in model.arrays:
        raise UnknownNameError("array", array, model.arrays)
    if not isinstance(kind, str) or kind not in _KINDS:
        raise InvalidArgumentError(f'the kind is "all", "read" or "write", not {kind!r}')
    return [access for access in model.accesses.get(array, ()) if access.is_write in _KINDS[kind]]


def touched_arrays(model: Model) -> list[str]:
    """Without the scalars, which live in registers."""
    return [name for name, array in model.arrays.items() if array.shape and name in model.accesses]


def rank_of(model: Model, array: str) -> int:
    """A linearised subscript counts as its parts, and the copies of a private array as one."""
    for access in model.accesses.get(array, ()):
        return access.rank - access.private_depth
    return len(model.arrays[array].shape)


def hidden(
    region: Region, num_hidden: int, dims: Sequence[str], symbols: Sequence[str]
) -> list[FlatAffineConstraints]:
    """The region with its first `num_hidden` dims existential; `dims` names the rest."""

    def moved(row: Row) -> Row:
        return (*row[num_hidden:-1], *row[:num_hidden], row[-1])

    return [
        FlatAffineConstraints(
            len(dims),
            len(symbols),
            piece.num_locals + num_hidden,
            map(moved, piece.equalities),
            map(moved, piece.inequalities),
            dims,
            symbols,
        )
        for piece in anonymous(region, num_hidden + len(dims), symbols).pieces
    ]


def cell_forms(model: Model, access: AccessModel, case: AccessPiece) -> Conjunction:
    """Over an instance's indices and then a cell: that the instance touches the cell."""
    depth, intervals = len(access.statement.loops), case.cell[access.private_depth :]
    position = [dim_form(depth + i) for i in range(len(intervals))]
    forms = case.where + covers(intervals, position)
    if not access.exact and not access.strides:  # whatever it touches lies in the array
        for x, extent in zip(position, model.arrays[access.array].shape):
            if extent is not None and (size := access.statement.scope.form(extent)) is not None:
                forms += (x, size.minus(x).shifted(-1))
    return forms


class Window(NamedTuple):
    """The instances to look at: those of which `forms` hold, over these symbols."""

    symbols: tuple[str, ...]
    context: Region
    forms: Conjunction = ()


def whole_run(model: Model) -> Window:
    return Window(model.parameters, model.context)


@dataclass(frozen=True)
class Cells:
    """The cells of `array` that `accesses` touch in a window, or a cover of them.

    `known` holds them if they are worked out already, or if only some of those cells are meant.
    """

    model: Model
    array: str
    accesses: Sequence[AccessModel]
    window: Window
    exact: bool
    known: PointSet | None = None

    @cached_property
    def points(self) -> PointSet:
        if self.known is not None:
            return self.known
        return gathered(self.model, self.array, self.accesses, self.window)

    @property
    def countable(self) -> Countable:
        """The same as `points`, but left as forms where the accesses are plain."""
        if self.known is not None or self.window.forms:
            return self.points
        depth = max([len(access.statement.loops) for access in self.accesses], default=0)
        dims = tuple(map(Dim, range(depth + rank_of(self.model, self.array))))
        distinct = {
            (case.where, case.cell[access.private_depth :], len(access.statement.loops)): None
            for access in self.accesses
            for case in access.cases
        }
        parts = []
        for forms, cell, num_loops in distinct:
            subscripts = [x[0] for x in cell if x is not None and x[0] == x[1]]
            if len(subscripts) != len(dims) - depth:
                return self.points
            if (part := image(forms, dims[:num_loops], subscripts, dims[depth:])) is None:
                return self.points
            parts.append(part)
        return Polyhedra(dims[depth:], parts, self.window.symbols)


def gathered(
    model: Model,
    array: str,
    accesses: Sequence[AccessModel],
    window: Window,
    more: Callable[[AccessModel, int], list[Linear]] | None = None,
    num_more: int = 0,
) -> PointSet:
    """The cells; with `more`, each followed by `num_more` dims that those forms constrain."""
    rank = rank_of(model, array)
    dims = [f"cell{i}" for i in range(rank + num_more)]
    pieces = []
    for access in accesses:
        depth = len(access.statement.loops)
        extra = (*window.forms, *(more(access, depth + rank) if more else ()))
        region = tuple(cell_forms(model, access, case) + extra for case in access.cases)
        pieces += hidden(region, depth, dims, window.symbols)
    return union_of(list(dict.fromkeys(pieces)), dims, window.symbols)


def cells_of(model: Model, array: str, accesses: Sequence[AccessModel], window: Window) -> Cells:
    sure = [access for access in accesses if access.exact]
    if len(sure) == len(accesses):
        return Cells(model, array, accesses, window, True)
    points = gathered(model, array, accesses, window)
    exact = covers_all(gathered(model, array, sure, window), points)
    return Cells(model, array, accesses, window, exact, points)


def size_of(cells: Cells) -> Any:
    """The number of cells, or with no label yet the least of the bounds that we have on it."""
    import sympy

    if cells.exact:
        return count_points(cells.countable, cells.window.context)
    bounds = list(dict.fromkeys(_bounds(cells)))
    if not bounds:
        why = "its subscripts or loop bounds depend on data, and its shape is not known"
        raise no_bound(f"the number of cells of {cells.array}", why)
    return sympy.Min(*bounds, evaluate=all(bound.is_number for bound in bounds) or len(bounds) == 1)


def _bounds(cells: Cells) -> Iterator[Any]:
    model, window = cells.model, cells.window
    blind = [a for a in cells.accesses if any(None in case.cell for case in a.cases)]
    cover = _finite([cells.points], window) or _declared_size(model, cells.array)
    yield from cover
    # An unknown subscript is still one position for each instance.
    if blind and not any(isinstance(x, Span) for a in blind for x in a.ref.subscripts):
        parts = [
            gathered(model, cells.array, [a for a in cells.accesses if a not in blind], window)
        ]
        for statement, _ in dict.fromkeys((access.statement, access.ref) for access in blind):
            region = tuple(forms + window.forms for forms in statement.region)
            parts += anonymous(region, len(statement.loops), window.symbols).pieces
        yield from _finite(parts, window)


def _finite(parts: Sequence[PointSet], window: Window) -> list[Any]:
    try:
        return [count_total([(part, 1) for part in parts], window.symbols, window.context)]
    except UnboundedError:
        return []


def _declared_size(model: Model, array: str) -> list[Any]:
    scope, size = Scope((), model.parameters), 1

    def uncast(expr: Expr) -> Expr:
        return expr.operand if isinstance(expr, Cast) else expr

    for extent in model.arrays[array].shape:
        if extent is None or model.arrays[array].storage == "local":
            return []
        if polynomial_of(extent, scope) is None:
            return []
        size *= as_sympy(op("max", 0, rewrite_values(extent, uncast)))
    return [size]
