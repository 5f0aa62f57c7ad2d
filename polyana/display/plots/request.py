"""What a picture is asked to show, and small values for what is left unsaid."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from polyana.budget import current_limits
from polyana.constraints.union import ConstraintUnion, PointSet
from polyana.errors import InvalidArgumentError, LimitError, UnknownNameError

KINDS = ("flow", "anti", "output")
COLOURINGS = ("statement", "order", "wavefront")
_LARGEST = 2**50  # past this, floats cannot place a point exactly enough


class Request(NamedTuple):
    """`values` are those of parameters, and of the indices at which to slice."""

    values: Mapping[str, int]
    dims: tuple[str, ...] = ()
    color: str = "statement"
    kinds: tuple[str, ...] = KINDS
    dataflow: bool = True

    def check_names(self, dims: Sequence[str], symbols: Sequence[str]) -> None:
        for name in self.values:
            if name not in (*symbols, *dims):
                raise UnknownNameError("parameter or index", name, (*symbols, *dims))
        for name in self.dims:
            if name not in dims:
                raise UnknownNameError("index", name, dims)

    def positions(self, dims: Sequence[str], symbols: Sequence[str]) -> dict[int, int]:
        """The values by position. A name that both have means the symbol."""
        named = [x for x in enumerate(dims) if x[1] not in symbols]
        named += enumerate(symbols, len(dims))
        return {position: self.values[name] for position, name in named if name in self.values}


class TooManyPointsError(LimitError):
    def __init__(self, subject: str, values: str) -> None:
        super().__init__(
            f"{subject} has too many points to draw{f' ({values})' * bool(values)}, as the limit "
            f"is {current_limits().plot_points:,}; give smaller parameters, take a slice with a "
            "value for an index, or raise the limit with polyana.limits(plot_points=...)"
        )


def check_coordinates(points: Iterable[Sequence[int]]) -> None:
    if any(abs(x) > _LARGEST for point in points for x in point):
        raise InvalidArgumentError("these coordinates are too large to draw")


def fixed(points: PointSet, values: Mapping[int, int]) -> ConstraintUnion:
    result = ConstraintUnion(points.pieces, points.dim_names, points.symbol_names)
    for position, value in values.items():
        result = result.fix(position, value)
    return result


def nearest(
    points: PointSet, known: Mapping[int, int], wishes: Mapping[int, int]
) -> dict[int, int]:
    """Choose a value for each column in `wishes`, so that the set still has a point.

    A column in `known` keeps its value. Any other gets the least possible value from its wish up,
    or else the greatest below it. If the set gives no such value, it gets the wish.
    """
    chosen = dict(known)
    for position, wish in wishes.items():
        if position not in chosen:
            rest = fixed(points, chosen)
            row = [int(i == position) for i in range(rest.num_dims + rest.num_symbols)]
            above = rest.with_inequality([*row, -wish])
            if not above.is_empty():
                value = above.constant_bounds(position)[0]
            else:
                value = None if rest.is_empty() else rest.constant_bounds(position)[1]
            chosen[position] = wish if value is None else value
    return chosen


def settings(values: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values)


def caption(
    parameters: Mapping[str, int], slices: Iterable[tuple[str, int]], request: Request
) -> str:
    """The values that a picture is drawn at, and which of them are defaults.

    >>> caption({"N": 4, "M": 8}, [("k", 0)], Request({"N": 4}))
    'N=4; by default M=8; slice k=0'
    """
    given = settings(x for x in parameters.items() if x[0] in request.values)
    chosen = settings(x for x in parameters.items() if x[0] not in request.values)
    parts = [given, chosen and f"by default {chosen}", (at := settings(slices)) and f"slice {at}"]
    return "; ".join(filter(None, parts))
