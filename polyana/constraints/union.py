"""Unions of constraint systems over one space, as sets and as relations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

from polyana.affine.expr import listed
from polyana.affine.inputs import natural
from polyana.affine.integer_set import IntegerSet
from polyana.budget import check_limit
from polyana.constraints import columns, names
from polyana.constraints.columns import Labelled
from polyana.constraints.flat import FlatAffineConstraints, from_labelled
from polyana.constraints.points import Points
from polyana.constraints.rows import System
from polyana.constraints.solver import has_point
from polyana.constraints.steps import Steps
from polyana.errors import InvalidArgumentError
from polyana.viewable import Viewable


@dataclass(frozen=True, repr=False)
class ConstraintUnion(Points, Viewable):
    """The points of any of several systems with the same dims and symbols."""

    pieces: tuple[FlatAffineConstraints, ...]
    dim_names: tuple[str, ...]
    symbol_names: tuple[str, ...]

    def __post_init__(self) -> None:
        vars(self).update(
            pieces=listed(self.pieces, "pieces"),
            dim_names=names.checked("dim", self.dim_names),
            symbol_names=names.checked("symbol", self.symbol_names),
        )
        for piece in self.pieces:
            if not isinstance(piece, FlatAffineConstraints):
                raise InvalidArgumentError(f"a piece must be FlatAffineConstraints, not {piece!r}")
            if (piece.num_dims, piece.num_symbols) != (self.num_dims, self.num_symbols):
                raise InvalidArgumentError(
                    f"each piece needs {self.num_dims} dims and {self.num_symbols} symbols, "
                    f"not {piece.num_dims} and {piece.num_symbols}"
                )

    @property
    def num_dims(self) -> int:
        return len(self.dim_names)

    @property
    def num_symbols(self) -> int:
        return len(self.symbol_names)

    def __iter__(self) -> Iterator[FlatAffineConstraints]:
        return iter(self.pieces)

    def with_inequality(self, row: Sequence[int]) -> Self:
        """The points where `row >= 0` too. The row is over dims and symbols, with no locals."""
        return self.intersect(FlatAffineConstraints(self.num_dims, self.num_symbols, 0, (), [row]))

    def with_equality(self, row: Sequence[int]) -> Self:
        """As `with_inequality`, for `row == 0`."""
        return self.intersect(FlatAffineConstraints(self.num_dims, self.num_symbols, 0, [row]))

    def fix(self, position: int | str, value: int) -> Self:
        """The points where one dim or symbol equals `value`."""
        return self.intersect(from_labelled(_universe(self)).fix(position, value))

    def intersect(self, other: Points | IntegerSet | str) -> Self:
        """The points in both. Dims match by position; symbols by name if both sets name them."""
        return self._like(intersection(self, other))

    def union(self, other: Points | IntegerSet | str) -> Self:
        """The points in either, matched as in `intersect`."""
        return self._like(union(self, other))

    def project_out(self, position: int | str, count: int = 1) -> ConstraintUnion:
        """Exactly the values that the other dims and symbols take."""
        span, steps = self._span(position, count), Steps()
        dims, symbols, _ = columns.hidden(_universe(self), span)
        pieces = [columns.project_out(piece, span, steps) for piece in _pieces(self)]
        return ConstraintUnion(_distinct(pieces), dims, symbols)

    def __repr__(self) -> str:
        matrices = [repr(from_labelled(piece)) for piece in _pieces(self)]
        return "\nor\n".join(matrices) or repr(union_of((), self.dim_names, self.symbol_names))

    def _span(self, position: int | str, count: int) -> range:
        return names.span_of("column", position, count, self._names, len(self._names))

    def _like(self, points: Points) -> Self:
        return replace(self, pieces=points.pieces, symbol_names=points.symbol_names)


@dataclass(frozen=True, repr=False)
class Relation(ConstraintUnion):
    """Pairs of points: the first `num_source_dims` dims are the source, the rest the target."""

    num_source_dims: int
    source_name: str = ""
    target_name: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(num_source_dims=natural(self.num_source_dims, "num_source_dims"))
        if self.num_source_dims > self.num_dims:
            raise InvalidArgumentError(f"num_source_dims is more than the {self.num_dims} dims")

    def project_out(self, position: int | str, count: int = 1) -> Relation:
        """The relation between the other dims."""
        rest, span = super().project_out(position, count), self._span(position, count)
        sources = sum(dim not in span for dim in range(self.num_source_dims))
        return Relation(
            rest.pieces,
            rest.dim_names,
            rest.symbol_names,
            sources,
            self.source_name,
            self.target_name,
        )

    def sources(self) -> PointSet:
        """The points that have a target."""
        rest = self.project_out(self.num_source_dims, self.num_dims - self.num_source_dims)
        return union_of(rest.pieces, rest.dim_names, rest.symbol_names)

    def targets(self) -> PointSet:
        """The points that have a source."""
        rest = self.project_out(0, self.num_source_dims)
        return union_of(rest.pieces, rest.dim_names, rest.symbol_names)

    def __repr__(self) -> str:
        source = ", ".join(self.dim_names[: self.num_source_dims])
        target = ", ".join(self.dim_names[self.num_source_dims :])
        return f"{self.source_name}[{source}] -> {self.target_name}[{target}]\n{super().__repr__()}"


PointSet = FlatAffineConstraints | ConstraintUnion


def union_of(
    pieces: Sequence[FlatAffineConstraints], dim_names: Sequence[str], symbol_names: Sequence[str]
) -> PointSet:
    """One system where that is enough, else the union."""
    if len(pieces) > 1:
        return ConstraintUnion(tuple(pieces), tuple(dim_names), tuple(symbol_names))
    if pieces:
        return pieces[0]
    nothing = System.empty(len(dim_names) + len(symbol_names))
    return from_labelled(Labelled(tuple(dim_names), tuple(symbol_names), nothing))


def intersection(first: Points, second: Points | IntegerSet | str) -> PointSet:
    second = _as_points(second, first)
    dims, symbols, _ = columns.intersection(_universe(first), _universe(second))
    check_limit("cases", len(first.pieces) * len(second.pieces), "the number of pieces")
    pieces = [columns.intersection(a, b) for a in _pieces(first) for b in _pieces(second)]
    if len(pieces) > 1:
        steps = Steps()
        pieces = [piece for piece in pieces if has_point(piece.system, steps)]
    return union_of(_distinct(pieces), dims, symbols)


def union(first: Points, *others: Points | IntegerSet | str) -> PointSet:
    sets = [first, *(_as_points(other, first) for other in others)]
    space = reduce(columns.intersection, map(_universe, sets))
    pieces = [columns.in_common_space(space, piece)[1] for each in sets for piece in _pieces(each)]
    return union_of(_distinct(pieces), space.dims, space.symbols)


def _as_points(given: Points | IntegerSet | str, beside: Points) -> Points:
    if isinstance(given, str):
        return FlatAffineConstraints.parse(given, beside.dim_names, beside.symbol_names)
    return given if isinstance(given, Points) else FlatAffineConstraints.from_integer_set(given)


def _universe(points: Points) -> Labelled:
    return Labelled(points.dim_names, points.symbol_names, System(len(points._names)))


def _pieces(points: Points) -> list[Labelled]:
    """The pieces under the names of the whole."""
    return [_universe(points)._replace(system=piece._system) for piece in points.pieces]


def _distinct(pieces: Iterable[Labelled]) -> tuple[FlatAffineConstraints, ...]:
    return tuple(dict.fromkeys(map(from_labelled, pieces)))
