"""The part of a set that one picture shows: at most three dims, with values for all else."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count
from typing import NamedTuple

from polyana.budget import current_limits
from polyana.constraints.union import PointSet
from polyana.display.plots.request import (
    Request,
    TooManyPointsError,
    caption,
    check_coordinates,
    fixed,
    nearest,
)
from polyana.errors import InvalidArgumentError
from polyana.isl.points import listed_points

_REACH = 8  # how far an unbounded dim is followed


class Section(NamedTuple):
    """`values` has every column but the dims `shown`. `cuts` are rows that end unbounded dims."""

    whole: PointSet
    shown: tuple[int, ...]
    values: Mapping[int, int]
    cuts: tuple[tuple[int, ...], ...]
    caption: str

    @property
    def names(self) -> list[str]:
        return [self.whole.dim_names[dim] for dim in self.shown]

    def points_of(self, part: PointSet, times_the_limit: int = 1) -> list[tuple[int, ...]]:
        """The coordinates of those points of `part` that are in the section."""
        for row in self.cuts:
            part = fixed(part, {}).with_inequality(row)
        found = listed_points(part, self.values, times_the_limit * current_limits().plot_points)
        if found is None:
            raise TooManyPointsError("this set", self.caption)
        check_coordinates(found)
        return [tuple(point[dim] for dim in self.shown) for point in found]


def section_of(points: PointSet, request: Request, wishes: Mapping[str, int], most: int) -> Section:
    """The part of a set that is drawn, with a value for each column that is not along an axis.

    By default a symbol is near its value in `wishes`, and a dim past the first `most` is at the
    middle of its range.
    """
    dims, symbols = points.dim_names, points.symbol_names
    request.check_names(dims, symbols)
    values = request.positions(dims, symbols)
    free = [dim for dim in range(len(dims)) if dim not in values]
    shown = tuple(map(dims.index, request.dims)) or tuple(free[:most])
    if not 0 < len(shown) <= most:
        raise InvalidArgumentError(f"this picture shows 1 to {most} dims, not {len(shown)}")
    values = nearest(points, values, dict(zip(count(len(dims)), map(wishes.__getitem__, symbols))))
    for dim in (x for x in free if x not in shown):
        low, high = _range(fixed(points, values), dim)
        values = nearest(points, values, {dim: (low + high) // 2})
    rest, cuts = fixed(points, values), []
    for dim in () if rest.is_empty() else shown:
        unit = [int(i == dim) for i in range(len(dims + symbols))]
        for sign, bound, end in zip((1, -1), rest.constant_bounds(dim), _range(rest, dim)):
            if bound is None:
                cuts.append((*(sign * x for x in unit), -sign * end))
                rest = rest.with_inequality(cuts[-1])
    slices = [(dims[dim], values[dim]) for dim in sorted(values) if dim < len(dims)]
    words = caption({x: values[i] for i, x in enumerate(symbols, len(dims))}, slices, request)
    return Section(points, shown, values, tuple(cuts), words)


def _range(points: PointSet, dim: int) -> tuple[int, int]:
    """A dim's bounds, with an end made up where it has none."""
    low, high = (0, 0) if points.is_empty() else points.constant_bounds(dim)
    if low is None:
        low = nearest(points, {}, {dim: 0})[dim] - _REACH // 2 if high is None else high - _REACH
    return low, low + _REACH if high is None else high
