"""The questions that systems, unions and boxes all answer, piece by piece."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from polyana.affine.expr import AffineExpr, as_expr
from polyana.affine.forward import Forward
from polyana.affine.inputs import variables
from polyana.affine.integer_set import IntegerSet
from polyana.affine.interval import Bounds
from polyana.affine.linear import linearize
from polyana.budget import check_limit
from polyana.constraints import algebra
from polyana.constraints.algebra import Pieces
from polyana.constraints.columns import Labelled, of_set
from polyana.constraints.listing import points_in
from polyana.constraints.names import Names, Values, position_of, values_of
from polyana.constraints.optimum import hull, value_range
from polyana.constraints.parametric import without_locals
from polyana.constraints.region import Conjunction, Region, subtract
from polyana.constraints.rows import Row, System, combined, unit
from polyana.constraints.solver import find_point, has_point
from polyana.constraints.steps import Steps
from polyana.constraints.text import read_constraints, read_expr
from polyana.errors import InvalidArgumentError

set_of: Forward[[Pieces], Any] = Forward()
"""One system where that is enough, else a union. `union.py` defines it."""
box_around: Forward[[Pieces], Any] = Forward()
"""A box that holds the points. `box.py` defines it."""


class EmptySetError(InvalidArgumentError):
    """A bound was asked of a set with no point. `None` in a bound always means unbounded."""

    def __init__(self) -> None:
        super().__init__("the set is empty, so it has no bounds; ask is_empty() first")


class Points:
    """A set of integer points for each value of its symbols. Every answer is exact."""

    dim_names: Names
    symbol_names: Names
    _isl_tuples: Names = ()
    """The names of the tuples of the islpy object that this was read from."""

    if TYPE_CHECKING:  # a field in some subclasses and a property in others

        @property
        def pieces(self) -> tuple[Any, ...]: ...

    def is_empty(self) -> bool:
        """Whether there is no integer point, whatever the symbols."""
        steps = Steps()
        return not any(has_point(piece._system, steps) for piece in self.pieces)

    def sample(self) -> Row | None:
        """The dims and then the symbols of one point, or None if the set is empty."""
        steps = Steps()
        for piece in self.pieces:
            if (point := find_point(piece._system, steps)) is not None:
                return point[: len(self._names)]
        return None

    def contains(self, dims: Values = (), symbols: Values = ()) -> bool:
        """Whether a point is in the set. Give values in order, or in a dict by name."""
        point = values_of("dim", dims, self.dim_names)
        point += values_of("symbol", symbols, self.symbol_names)
        steps = Steps()
        for piece in self.pieces:
            system = piece._system
            if has_point(system.at(point), steps) if piece.num_locals else system.holds_at(point):
                return True
        return False

    def bounds_of(self, expr: AffineExpr | int | str) -> Bounds:
        """The least and greatest value of a pure affine expression, each None if unbounded.

        Raises `EmptySetError` if there is no point.
        """
        if isinstance(expr, str):
            expr = read_expr(expr, self.dim_names, self.symbol_names)
        return nonempty(algebra.bounds_of(self._pieces, linearize(as_expr(expr)), Steps()))

    def constant_bounds(self, position: int | str) -> Bounds:
        """`bounds_of` a dim or symbol, by its name or by its position among dims and symbols."""
        return self.bounds_of(self._variables[position_of("column", position, self._names)])

    def constant_extent(self, position: int | str) -> int | None:
        """The greatest `last - first + 1` that a dim has for any one value of the symbols.

        It is 0 for an empty set, and None if no constant bounds it.
        """
        dim = position_of("dim", position, self.dim_names)
        systems, shared, steps = self._symbols_first(), len(self.symbol_names), Steps()

        def distances(first: System, second: System) -> Bounds | None:
            both = first.join(second, shared)
            here = unit(both.num_columns, shared + dim)
            there = unit(both.num_columns, first.num_columns + dim)
            return value_range(both, combined(here, 1, there, -1), steps)

        _, longest = hull(distances(a, b) for a in systems for b in systems) or (None, -1)
        return None if longest is None else longest + 1

    def bounding_box(self, *others: Points) -> Any:
        """A `HyperRectangularSet`, with bounds in the symbols, that holds this and the `others`."""
        return box_around(algebra.union(self._pieces, *map(self._beside, others)))

    def difference(self, other: Points | IntegerSet | str) -> Any:
        """The points that are not in `other`: a system, or a union if one does not do.

        Dims match by position, and symbols by name if both sets name them. Text is read over
        this set's names. A different number of dims is an `InvalidArgumentError`.

        >>> from polyana import FlatAffineConstraints
        >>> FlatAffineConstraints.parse("(i) : (0 <= i < 6)").difference("i % 3 == 0").points()
        [(1,), (2,), (4,), (5,)]
        """
        return self._like(algebra.difference(self._pieces, self._beside(other)))

    def is_subset(self, other: Points | IntegerSet | str) -> bool:
        """Whether every point is in `other`, for all values of the symbols. See `difference`.

        >>> from polyana import FlatAffineConstraints
        >>> FlatAffineConstraints.parse("(i) : (i mod 4 == 0)").is_subset("i % 2 == 0")
        True
        """
        return algebra.is_subset(self._pieces, self._beside(other))

    def is_equal(self, other: Points | IntegerSet | str) -> bool:
        """Whether both have the same points, however they are written. See `difference`.

        >>> from polyana import FlatAffineConstraints
        >>> FlatAffineConstraints.parse("(i) : (1 <= 2 * i <= 7)").is_equal("0 < i < 4")
        True
        """
        mine, theirs = algebra.in_common_space(self._pieces, self._beside(other))
        return algebra.is_subset(mine, theirs) and algebra.is_subset(theirs, mine)

    def lexmin(self) -> Any:
        """The set that has only the lexicographically least point, for each value of the symbols.

        A relation keeps the least target of each source. Raises `UnboundedError` if, for some
        value of the symbols, there are points but no least one.

        >>> from polyana import FlatAffineConstraints
        >>> first = FlatAffineConstraints.parse("(i, j)[N] : (N <= 2 * i, i <= j)").lexmin()
        >>> first.points([7]), first.points([8])
        ([(4, 4)], [(4, 4)])
        """
        return self._like(algebra.extreme(self._pieces, 1, self._num_sources))

    def lexmax(self) -> Any:
        """As `lexmin`, for the greatest point.

        >>> from polyana import FlatAffineConstraints
        >>> FlatAffineConstraints.parse("(i, j)[N] : (0 <= j < i < N)").lexmax().points([5])
        [(4, 3)]
        """
        return self._like(algebra.extreme(self._pieces, -1, self._num_sources))

    def points(self, symbols: Values = ()) -> list[Row]:
        """The dims of every point at these values of the symbols, in lexicographic order.

        Give the values in order, or in a dict by name. Raises `UnboundedError` if there are
        infinitely many points, and `LimitError` past the limit `trace_steps`.

        >>> from polyana import FlatAffineConstraints
        >>> FlatAffineConstraints.parse("(i, j)[N] : (0 <= j < i < N)").points({"N": 3})
        [(1, 0), (2, 0), (2, 1)]
        """
        values = values_of("symbol", symbols, self.symbol_names)
        found: dict[Row, None] = {}
        for system in self._symbols_first():
            for point in points_in(system.at(values), len(self.dim_names)):
                found[point] = None
                check_limit("trace_steps", len(found), "the number of points")
        return sorted(found)

    @property
    def _num_sources(self) -> int:
        return 0

    @property
    def _pieces(self) -> Pieces:
        return Pieces(self.dim_names, self.symbol_names, [x._system for x in self.pieces])

    def _like(self, pieces: Pieces) -> Any:
        """The result of an operation on this set, as a value of the same kind where it can be."""
        return set_of(pieces)

    def _beside(self, other: Points | IntegerSet | str) -> Pieces:
        return pieces_of(other, self.dim_names, self.symbol_names)

    def _symbols_first(self) -> list[System]:
        num_dims, named = len(self.dim_names), len(self._names)
        order = [*range(num_dims, named), *range(num_dims)]
        return [x.select([*order, *range(named, x.num_columns)]) for x in self._pieces.systems]

    @property
    def _names(self) -> Names:
        return self.dim_names + self.symbol_names

    @property
    def _variables(self) -> list[AffineExpr]:
        return variables(len(self.dim_names), len(self.symbol_names))


def pieces_of(given: Points | IntegerSet | str, dims: Names, symbols: Names) -> Pieces:
    """Any set that a user gives. Text is read over these names."""
    if isinstance(given, str):
        return Pieces.of(Labelled.of(*read_constraints(given, dims, symbols)))
    return given._pieces if isinstance(given, Points) else Pieces.of(of_set(given))


def region_of(points: Points) -> Region:
    """The same points as disjoint conjunctions of forms, with floors in place of locals."""
    steps, region = Steps(), list[Conjunction]()
    for system in points._pieces.systems:
        region += subtract(without_locals(system, points._variables, steps), tuple(region), steps)
    return tuple(region)


def nonempty(found: Bounds | None) -> Bounds:
    if found is None:
        raise EmptySetError
    return found
