"""The questions that systems, unions and boxes all answer, piece by piece."""

from __future__ import annotations

from typing import TYPE_CHECKING

from polyana.affine.expr import AffineExpr, as_expr
from polyana.affine.inputs import variables
from polyana.affine.interval import Bounds
from polyana.affine.linear import Linear, linearize
from polyana.constraints.forms import Forms, to_system
from polyana.constraints.names import Names, Values, position_of, values_of
from polyana.constraints.optimum import hull, value_range
from polyana.constraints.rows import Row, System, combined, selected, unit
from polyana.constraints.solver import find_point, has_point
from polyana.constraints.steps import Steps
from polyana.constraints.text import read_expr
from polyana.errors import InvalidArgumentError

if TYPE_CHECKING:
    from polyana.constraints.box import HyperRectangularSet
    from polyana.constraints.flat import FlatAffineConstraints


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
        def pieces(self) -> tuple[FlatAffineConstraints, ...]: ...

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
        return any(has_point(piece._system.at(point), steps) for piece in self.pieces)

    def bounds_of(self, expr: AffineExpr | int | str) -> Bounds:
        """The least and greatest value of a pure affine expression, each None if unbounded.

        Raises `EmptySetError` if there is no point.
        """
        if isinstance(expr, str):
            expr = read_expr(expr, self.dim_names, self.symbol_names)
        return self._range_of(linearize(as_expr(expr)), Steps())

    def constant_bounds(self, position: int | str) -> Bounds:
        """`bounds_of` a dim or symbol, by its name or by its position among dims and symbols."""
        return self.bounds_of(self._variables[position_of("column", position, self._names)])

    def constant_extent(self, position: int | str) -> int | None:
        """The greatest `last - first + 1` that a dim has for any one value of the symbols.

        It is 0 for an empty set, and None if no constant bounds it.
        """
        dim = position_of("dim", position, self.dim_names)
        num_dims, shared, steps = len(self.dim_names), len(self.symbol_names), Steps()
        symbols_first = [*range(num_dims, num_dims + shared), *range(num_dims)]
        systems = [
            system.select([*symbols_first, *range(num_dims + shared, system.num_columns)])
            for system in (piece._system for piece in self.pieces)
        ]

        def distances(first: System, second: System) -> Bounds | None:
            both = first.join(second, shared)
            here = unit(both.num_columns, shared + dim)
            there = unit(both.num_columns, first.num_columns + dim)
            return value_range(both, combined(here, 1, there, -1), steps)

        _, longest = hull(distances(a, b) for a in systems for b in systems) or (None, -1)
        return None if longest is None else longest + 1

    def bounding_box(self, *others: Points) -> HyperRectangularSet:
        """A box, with bounds in the symbols, that holds this set and the `others`."""
        from polyana.constraints.bounding import bounding_box

        return bounding_box(self, *others)

    @property
    def _names(self) -> Names:
        return self.dim_names + self.symbol_names

    @property
    def _variables(self) -> list[AffineExpr]:
        return variables(len(self.dim_names), len(self.symbol_names))

    def _range_of(self, form: Linear, steps: Steps) -> Bounds:
        shared = len(self._names)
        width, _, (objective, *divisions) = to_system(self._variables, Forms((), [form]))
        ranges = []
        for piece in self.pieces:
            system = System(width, (), divisions).join(piece._system, shared)
            padded = selected(objective, [*range(width), *[None] * piece.num_locals])
            ranges.append(value_range(system, padded, steps))
        return nonempty(hull(ranges))


def nonempty(found: Bounds | None) -> Bounds:
    if found is None:
        raise EmptySetError
    return found
