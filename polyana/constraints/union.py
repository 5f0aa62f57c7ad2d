"""Unions of constraint systems over one space, as sets and as relations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from polyana.affine.expr import Dim
from polyana.affine.integer_set import IntegerSet
from polyana.affine.map import AffineMap
from polyana.affine.values import AffineValueMap
from polyana.arguments import listed, natural
from polyana.budget import check_limit
from polyana.constraints import algebra, columns, names
from polyana.constraints.algebra import Pieces
from polyana.constraints.columns import Labelled
from polyana.constraints.flat import FlatAffineConstraints, from_forms, from_labelled
from polyana.constraints.forms import Forms
from polyana.constraints.names import Names
from polyana.constraints.points import Points, pieces_of, set_of
from polyana.constraints.region import Conjunction, Region
from polyana.constraints.rows import System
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
        return self.intersect(from_labelled(self._pieces.space).fix(position, value))

    def intersect(self, other: Points | IntegerSet | str) -> Self:
        """The points in both. Dims match by position; symbols by name if both sets name them."""
        return self._like(algebra.intersection(self._pieces, self._beside(other)))

    def union(self, other: Points | IntegerSet | str) -> Self:
        """The points in either, matched as in `intersect`."""
        return self._like(algebra.union(self._pieces, self._beside(other)))

    def project_out(self, position: int | str, count: int = 1) -> ConstraintUnion:
        """Exactly the values that the other dims and symbols take."""
        rest = algebra.project_out(self._pieces, self._span(position, count))
        return ConstraintUnion(_distinct(rest), rest.dims, rest.symbols)

    def __repr__(self) -> str:
        matrices = [repr(from_labelled(piece)) for piece in self._pieces.each()]
        return "\nor\n".join(matrices) or repr(union_of((), self.dim_names, self.symbol_names))

    def _span(self, position: int | str, count: int) -> range:
        return names.span_of("column", position, count, self._names, len(self._names))

    def _like(self, pieces: Pieces) -> Self:
        return replace(self, pieces=_set_of(pieces).pieces, symbol_names=pieces.symbols)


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

    def inverse(self) -> Relation:
        """The same pairs, from target to source.

        >>> halve = Relation.from_map(AffineMap.parse("(i) -> (i floordiv 2)"))
        >>> halve.inverse().apply("(j) : (j == 3)").points()
        [(6,), (7,)]
        """
        sources, targets = self._sides
        places = [*range(len(targets), self.num_dims), *range(len(targets))]
        pairs = self._pieces.placed(targets + sources, places)
        return _relation(pairs, len(targets), self.target_name, self.source_name)

    def then(self, other: Relation | AffineMap | AffineValueMap) -> Relation:
        """From each source to the targets that `other` gives its targets.

        Raises `InvalidArgumentError` unless `other` has a source dim for each target dim here.

        >>> halve = Relation.from_map(AffineMap.parse("(i) -> (i floordiv 2)"))
        >>> halve.then(halve).contains([13, 3])
        True
        """
        other = other if isinstance(other, Relation) else Relation.from_map(other)
        (sources, middle), (inputs, targets) = self._sides, other._sides
        if len(middle) != len(inputs):
            raise InvalidArgumentError(
                f"cannot compose: {len(middle)} target dims would feed {len(inputs)} source dims"
            )
        dims = sources + middle + targets
        first = self._pieces.placed(dims, range(self.num_dims))
        both = algebra.intersection(
            first, other._pieces.placed(dims, range(len(sources), len(dims)))
        )
        pairs = algebra.project_out(both, range(len(sources), self.num_dims))
        pairs = pairs._replace(dims=_joined(sources, targets))
        return _relation(pairs, len(sources), self.source_name, other.target_name)

    def apply(self, points: Points | IntegerSet | str) -> PointSet:
        """The image of a set: the targets of its points. Text is read over the source's names.

        Raises `InvalidArgumentError` unless the set has as many dims as a source.

        >>> Relation.from_map(AffineMap.parse("(i) -> (3 * i)")).apply("0 <= d0 < 3").points()
        [(0,), (3,), (6,)]
        """
        sources, _ = self._sides
        given = pieces_of(points, sources, self.symbol_names)
        if len(given.dims) != len(sources):
            raise InvalidArgumentError(
                f"the set has {len(given.dims)} dims and the relation's source {len(sources)}"
            )
        both = algebra.intersection(self._pieces, given.placed(self.dim_names, range(len(sources))))
        return _set_of(algebra.project_out(both, range(len(sources))))

    def deltas(self) -> PointSet:
        """The differences `target - source` of the pairs, under the names of the source's dims.

        Raises `InvalidArgumentError` if the two sides have different numbers of dims.

        >>> Relation.from_map(AffineMap.parse("(i, j) -> (i + 1, j - 2)")).deltas().points()
        [(1, -2)]
        """
        sources, targets = self._sides
        if len(sources) != len(targets):
            raise InvalidArgumentError(
                f"the source has {len(sources)} dims and the target {len(targets)}; "
                "project_out those that they do not share"
            )
        gaps = [Dim(len(sources) + dim) - Dim(dim) for dim in range(len(sources))]
        subtract = Relation.from_map(AffineMap(self.num_dims, 0, gaps))
        return _set_of(subtract.apply(self)._pieces._replace(dims=sources))

    @staticmethod
    def from_map(source: AffineMap | AffineValueMap) -> Relation:
        """The relation from each point to its results under a pure affine map.

        >>> Relation.from_map(AffineMap.parse("(i) -> (i + 1)")).contains([4, 5])
        True
        """
        graph = columns.graph_of(source)
        results = (source if isinstance(source, AffineMap) else source.map).num_results
        return _relation(Pieces.of(graph), len(graph.dims) - results)

    @property
    def _num_sources(self) -> int:
        return self.num_source_dims

    @property
    def _sides(self) -> tuple[Names, Names]:
        return self.dim_names[: self.num_source_dims], self.dim_names[self.num_source_dims :]

    def __repr__(self) -> str:
        source, target = map(", ".join, self._sides)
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


def _system(
    forms: Conjunction, dims: Sequence[str], symbols: Sequence[str]
) -> FlatAffineConstraints:
    system = from_forms(dims, symbols, *Forms.paired(forms))
    check_limit("divisions", system.num_locals, "the number of divisions in one system")
    return system


def points_of(region: Region, dims: Sequence[str], symbols: Sequence[str]) -> PointSet:
    """The region as constraints, with these names for its columns."""
    return union_of([_system(forms, dims, symbols) for forms in region], dims, symbols)


def relation_of(
    region: Region,
    source_dims: Sequence[str],
    target_dims: Sequence[str],
    symbols: Sequence[str],
    source_name: str = "",
    target_name: str = "",
) -> Relation:
    dims = (*source_dims, *target_dims)
    pieces = tuple(_system(forms, dims, symbols) for forms in region)
    return Relation(pieces, dims, tuple(symbols), len(source_dims), source_name, target_name)


def union(first: Points, *others: Points | IntegerSet | str) -> PointSet:
    return _set_of(algebra.union(first._pieces, *map(first._beside, others)))


@set_of.define
def _set_of(pieces: Pieces) -> PointSet:
    return union_of(_distinct(pieces), pieces.dims, pieces.symbols)


def _relation(pairs: Pieces, num_sources: int, source: str = "", target: str = "") -> Relation:
    return Relation(_distinct(pairs), pairs.dims, pairs.symbols, num_sources, source, target)


def _joined(sources: Names, targets: Names) -> Names:
    """The names of both sides. A target with a source's name gets a prime, as in a dependence."""
    joined = list(sources)
    for name in targets:
        while name in joined:
            name += "'"
        joined.append(name)
    return tuple(joined)


def _distinct(pieces: Pieces) -> tuple[FlatAffineConstraints, ...]:
    return tuple(dict.fromkeys(map(from_labelled, pieces.each())))
