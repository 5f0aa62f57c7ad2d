"""Cross-checks of what constraint systems, unions and boxes all answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any

from polyana.checking.enumeration import Enumerated, window
from polyana.checking.evaluation import Point, formula_at
from polyana.checking.report import ENUMERATION, ISL, Comparison, Outcome, Outcomes, compare, equal
from polyana.constraints.algebra import UnboundedError
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.points import EmptySetError, Points
from polyana.constraints.union import PointSet, union_of
from polyana.counting.points import count_points
from polyana.errors import UnsupportedError
from polyana.isl.judge import IslFunction, IslSet

Check = Callable[[], Iterator[Comparison]]
AGREED = Outcome({}, "", "", True)
SIDES = ("outside", "inside")
_FEW = 4  # values of the symbols for a formula


def as_rows(points: Points) -> PointSet:
    return union_of(points.pieces, points.dim_names, points.symbol_names)


def covers(ours: IslSet, theirs: IslSet, names: Sequence[str]) -> Outcomes:
    point = theirs.sample_outside(ours)
    yield AGREED if point is None else equal(dict(zip(names, point)), "outside", "inside")


def same_sets(ours: IslSet, theirs: IslSet, names: Sequence[str]) -> Outcomes:
    yield from covers(ours, theirs, names)
    point = ours.sample_outside(theirs)
    yield AGREED if point is None else equal(dict(zip(names, point)), "inside", "outside")


def same_side(names: Sequence[str], point: Point, ours: bool, theirs: bool) -> Outcome:
    """That both have the point inside, or both outside."""
    return AGREED if ours == theirs else equal(dict(zip(names, point)), SIDES[ours], SIDES[theirs])


def greatest_is(
    claimed: int | None, function: IslFunction, points: IslSet, names: Sequence[str], sign: int = 1
) -> Outcome:
    """That `sign * function` is at most `sign * claimed` and gets there; None is no bound."""
    function = function.apply("*", sign)
    greatest = points.greatest(function)
    theirs = None if greatest is None else sign * greatest
    if theirs == claimed:
        return AGREED
    level = sign * (claimed or 0) + 1 if greatest is None else greatest
    point = (points & function.where(">=", level)).sample() or ()
    ours, judged = ("no bound" if x is None else x for x in (claimed, theirs))
    return Outcome(dict(zip(names, point)), ours, judged, False)


class SetChecks:
    """Our answers about a set, against isl's and against its points near a few centres."""

    def __init__(self, points: Points, count: int) -> None:
        self.points, self.count, self.rows = points, count, as_rows(points)
        self.names = points.dim_names + points.symbol_names
        self.num_dims = len(points.dim_names)
        # Many answers are the same rows, which each judge need look at only once.
        self.to_isl, self.membership = cache(IslSet.of), cache(self._membership)
        self.nearby_without = cache(self._nearby_without)
        self.in_isl, self.enumerated = self.to_isl(self.rows), Enumerated.of(self.rows)

    def all(self) -> list[Check]:
        is_box = isinstance(self.points, HyperRectangularSet)  # it projects dims only
        each = range(self.num_dims if is_box else len(self.names))
        return [
            self.contains,
            self.emptiness,
            *(partial(self.constant_bounds, column) for column in range(len(self.names))),
            *(partial(self.constant_extent, dim) for dim in range(self.num_dims)),
            *(partial(self.project_out, column) for column in each),
            self.bounding_box,
            self.counted,
        ]

    @cached_property
    def witness(self) -> Point | None:
        return self.in_isl.sample()

    @cached_property
    def nearby(self) -> list[Point]:
        centres = [(0,) * len(self.names), *filter(None, [self.witness])]
        return window(len(self.names), centres[::-1], self.count)

    @cached_property
    def members(self) -> dict[Point, bool]:
        found = zip(self.nearby, self.membership(self.enumerated, None))
        return {point: member for point, member in found if member is not None}

    def _nearby_without(self, column: int | None) -> list[Point]:
        if column is None:
            return self.nearby
        return list(dict.fromkeys([p[:column] + p[column + 1 :] for p in self.nearby]))

    def _membership(self, points: Enumerated, gone: int | None) -> list[bool | None]:
        return points.has_each(self.nearby_without(gone))

    @cached_property
    def some_symbols(self) -> list[Point]:
        values = list(dict.fromkeys(point[self.num_dims :] for point in self.nearby))
        return list(dict.fromkeys([*values[:: max(1, len(values) // _FEW)], values[-1]]))

    @cached_property
    def listings(self) -> dict[Point, list[Point]]:
        """A few values of the symbols, each with all its points in order, if those are few."""
        found = {symbols: self.enumerated.all_given(symbols) for symbols in self.some_symbols}
        return {symbols: sorted(x) for symbols, x in found.items() if x is not None}

    def inside(self) -> Iterator[Point]:
        return (point for point, member in self.members.items() if member)

    def named(self, point: Point) -> dict[str, int]:
        return dict(zip(self.names, point))

    def contains(self) -> Iterator[Comparison]:
        def cases() -> Outcomes:
            for point, member in self.members.items():
                ours = self.points.contains(point[: self.num_dims], point[self.num_dims :])
                yield AGREED if ours == member else equal(self.named(point), ours, member)

        yield compare("contains", ENUMERATION, cases())

    def emptiness(self) -> Iterator[Comparison]:
        is_empty, sample = cache(self.points.is_empty), cache(self.points.sample)

        def by_isl(ours: Callable[[], bool], texts: tuple[str, str]) -> Outcomes:
            empty = self.witness is None
            point = self.witness or (sample() or () if ours() != empty else ())
            yield equal(self.named(point), texts[ours()], texts[empty])

        def by_enumeration() -> Outcomes:
            for point, member in self.members.items():
                wrong = member and is_empty()
                yield equal(self.named(point), "empty", "a point") if wrong else AGREED

        def sample_is_inside() -> Outcomes:
            if (point := sample()) is not None:
                # A system's sample has its locals too, so nothing is left to search for.
                member = self.enumerated._replace(width=len(point)).has(point)
                if member is not None:
                    yield equal(self.named(point), "inside", SIDES[member])

        yield compare("is_empty", ISL, by_isl(is_empty, ("not empty", "empty")))
        yield compare("is_empty", ENUMERATION, by_enumeration())
        yield compare("sample", ISL, by_isl(lambda: sample() is None, ("a point", "none")))
        yield compare("sample", ENUMERATION, sample_is_inside())

    def constant_bounds(self, column: int) -> Iterator[Comparison]:
        @cache
        def bounds() -> tuple[int | None, int | None] | None:
            try:
                return self.points.constant_bounds(column)
            except EmptySetError:
                return None

        def by_isl() -> Outcomes:
            ours = bounds()
            if ours is None or self.witness is None:
                theirs = "an empty set" if self.witness is None else "a point"
                yield equal(self.named(self.witness or ()), ours or "an empty set", theirs)
                return
            for claimed, sign in zip(ours, (-1, 1)):
                variable = self.in_isl.variable(column)
                yield greatest_is(claimed, variable, self.in_isl, self.names, sign)

        def by_enumeration() -> Outcomes:
            for point in self.inside():
                (low, high), x = bounds() or (1, 0), point[column]
                within = (low is None or low <= x) and (high is None or x <= high)
                yield Outcome(self.named(point), bounds(), "a point outside them", within)

        answer = f"constant_bounds of {self.names[column]}"
        yield compare(answer, ISL, by_isl())
        yield compare(answer, ENUMERATION, by_enumeration())

    @cached_property
    def pairs(self) -> IslSet:
        """Two points for the same symbols: the dims of one, those of the other, the symbols."""
        dims = self.num_dims
        return self.in_isl.with_free(dims, dims) & self.in_isl.with_free(0, dims)

    def pair_names(self) -> list[str]:
        return [*(f"{name}'" for name in self.points.dim_names), *self.names]

    def constant_extent(self, dim: int) -> Iterator[Comparison]:
        def by_isl() -> Outcomes:
            ours, pairs = self.points.constant_extent(dim), self.pairs
            if self.witness is None:
                yield equal({}, ours, 0)
            else:
                gap = pairs.variable(dim).apply("-", pairs.variable(self.num_dims + dim))
                yield greatest_is(ours, gap.apply("+", 1), pairs, self.pair_names())

        yield compare(f"constant_extent of {self.names[dim]}", ISL, by_isl())

    def project_out(self, column: int) -> Iterator[Comparison]:
        project = self.points.project_out  # type: ignore[attr-defined]
        return self.result(f"project_out {self.names[column]}", lambda: project(column), column)

    def bounding_box(self) -> Iterator[Comparison]:
        return self.result("bounding_box", self.points.bounding_box, exact=False)

    def result(
        self, answer: str, make: Callable[[], Points], gone: int | None = None, exact: bool = True
    ) -> Iterator[Comparison]:
        """A set that must equal this one, or cover it, once the column `gone` is projected out."""
        ours = cache(lambda: as_rows(make()))
        kept = [column for column in range(len(self.names)) if column != gone]
        names = [self.names[column] for column in kept]

        def by_isl() -> Outcomes:
            theirs = self.in_isl if gone is None else self.in_isl.without(gone)
            yield from (same_sets if exact else covers)(self.to_isl(ours()), theirs, names)

        def by_enumeration() -> Outcomes:
            truth = self.enumerated if gone is None else self.enumerated.without(gone)
            sides = (self.membership(x, gone) for x in (Enumerated.of(ours()), truth))
            for point, found, member in zip(self.nearby_without(gone), *sides):
                if found is not None and member is not None and (member or exact):
                    yield same_side(names, point, found, member)

        note = "" if exact else "ours covers the set"
        yield compare(answer, ISL, by_isl(), note)
        yield compare(answer, ENUMERATION, by_enumeration(), note)

    def counted(self) -> Iterator[Comparison]:
        yield compare("count", ENUMERATION, self.counts(lambda: count_points(self.rows)))

    def counts(self, make: Callable[[], Any]) -> Outcomes:
        """A formula for the number of points, at a few values of the symbols."""
        if not self.listings:
            raise UnsupportedError("there are too many points to list")
        try:
            formula = make()
        except UnboundedError as error:
            raise UnsupportedError(str(error)) from None
        for symbols, points in self.listings.items():
            named = dict(zip(self.points.symbol_names, symbols))
            yield equal(named, formula_at(formula, named), len(points))
