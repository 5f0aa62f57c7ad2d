"""Cross-checks of set algebra. An operation on two sets gets a moved copy as its second."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial

from polyana.checking.enumeration import Enumerated
from polyana.checking.evaluation import Point
from polyana.checking.report import ENUMERATION, ISL, Comparison, Outcomes, compare, equal
from polyana.checking.sets import AGREED, Check, SetChecks, as_rows, same_sets, same_side
from polyana.constraints.algebra import UnboundedError
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.points import Points
from polyana.constraints.union import ConstraintUnion, PointSet, Relation
from polyana.errors import UnsupportedError
from polyana.isl.judge import IslSet


def moved(points: PointSet) -> ConstraintUnion:
    """The set, one step further along its first column."""

    def step(piece: FlatAffineConstraints) -> FlatAffineConstraints:
        equalities, inequalities = (
            [(*row[:-1], row[-1] - (row[0] if len(row) > 1 else 0)) for row in rows]
            for rows in (piece.equalities, piece.inequalities)
        )
        sizes = piece.num_dims, piece.num_symbols, piece.num_locals
        return FlatAffineConstraints(*sizes, equalities, inequalities)

    return ConstraintUnion(tuple(map(step, points.pieces)), points.dim_names, points.symbol_names)


class AlgebraChecks:
    def __init__(self, checks: SetChecks) -> None:
        self.checks, self.points, self.names = checks, checks.points, checks.names
        self.in_isl, self.other = checks.in_isl, moved(checks.rows)
        self.other_in_isl = checks.to_isl(self.other)
        self.sources = self.points.num_source_dims if isinstance(self.points, Relation) else 0

    def all(self) -> list[Check]:
        checks: list[Check] = [self.inclusion, self.listed]
        checks += [partial(self.extreme, name) for name in ("lexmin", "lexmax")]
        if not isinstance(self.points, HyperRectangularSet):  # which is checked with another box
            checks.append(self.difference)
        return [*checks, self.relation] if isinstance(self.points, Relation) else checks

    def by_isl(self, ours: Callable[[], Points], theirs: Callable[[], IslSet]) -> Outcomes:
        result = as_rows(ours())
        yield from same_sets(IslSet.of(result), theirs(), result.dim_names + result.symbol_names)

    def difference(self) -> Iterator[Comparison]:
        ours = cache(lambda: self.points.difference(self.other))

        def by_enumeration() -> Outcomes:
            sets = Enumerated.of(ours()), self.checks.enumerated, Enumerated.of(self.other)
            sides = (self.checks.membership(x, None) for x in sets)
            for point, found, first, removed in zip(self.checks.nearby, *sides):
                if found is not None and first is not None and removed is not None:
                    yield same_side(self.names, point, found, first > removed)

        yield compare("difference", ISL, self.by_isl(ours, lambda: self.in_isl - self.other_in_isl))
        yield compare("difference", ENUMERATION, by_enumeration())

    def inclusion(self) -> Iterator[Comparison]:
        # The union holds the set, and the set equals itself, so true answers are judged too.
        others = self.other, self.other.union(self.points), self.checks.rows

        @cache
        def stray(other: PointSet) -> Point | None:
            return self.in_isl.sample_outside(self.checks.to_isl(other))

        def cases(ask: Callable[[Points], bool], both_ways: bool) -> Outcomes:
            for other in others:
                if (point := stray(other)) is None and both_ways:
                    point = self.checks.to_isl(other).sample_outside(self.in_isl)
                yield equal(self.checks.named(point or ()), ask(other), point is None)

        yield compare("is_subset", ISL, cases(self.points.is_subset, False))
        yield compare("is_equal", ISL, cases(self.points.is_equal, True))

    def listed(self) -> Iterator[Comparison]:
        def by_enumeration() -> Outcomes:
            for symbols, theirs in self.checks.listings.items():
                at = dict(zip(self.points.symbol_names, symbols))
                yield equal(at, self.points.points(symbols), theirs)

        yield compare("points", ENUMERATION, by_enumeration())

    def extreme(self, answer: str) -> Iterator[Comparison]:
        @cache
        def ours() -> PointSet:
            try:
                return as_rows(getattr(self.points, answer)())
            except UnboundedError as error:
                raise UnsupportedError(str(error)) from None

        def unbeaten() -> IslSet:
            """By the definition: the points that no other point comes before."""
            dims, pairs = self.checks.num_dims, self.checks.pairs
            beaten = pairs - pairs
            for dim in range(dims):
                rival, own = pairs.variable(dim), pairs.variable(dims + dim)
                if dim >= self.sources:
                    beaten |= pairs & rival.where("<" if answer == "lexmin" else ">", own)
                pairs &= rival.where("==", own)
            return self.in_isl - beaten.without(0, dims)

        def by_enumeration() -> Outcomes:
            claimed = Enumerated.of(ours())
            for symbols, points in self.checks.listings.items():
                ordered = points[::-1] if answer == "lexmin" else points
                best = {point[: self.sources]: point for point in ordered}
                yield AGREED
                tried = [*best.values(), *points[:: 1 + len(points) // self.checks.count]]
                for point, found in zip(tried, claimed.has_each([x + symbols for x in tried])):
                    if found is not None:
                        is_best = best[point[: self.sources]] == point
                        yield same_side(self.names, point + symbols, found, is_best)

        yield compare(answer, ISL, self.by_isl(ours, unbeaten))
        yield compare(answer, ENUMERATION, by_enumeration())

    def relation(self) -> Iterator[Comparison]:
        relation, pairs, m = self.points, self.in_isl, self.sources
        assert isinstance(relation, Relation)
        n = relation.num_dims - m
        sources = moved(relation.sources())

        def inverse() -> IslSet:
            copies = pairs.with_free(m + n, m)  # the source, the target, the source again
            for dim in range(m):
                copies &= copies.variable(dim).where("==", copies.variable(m + n + dim))
            return copies.without(0, m)

        def there_and_back() -> IslSet:
            return (pairs.with_free(m + n, m) & inverse().with_free(0, m)).without(m, n)

        def image() -> IslSet:
            return (pairs & IslSet.of(sources).with_free(m, n)).without(0, m)

        def deltas() -> IslSet:
            gaps = pairs.with_free(2 * m, m)
            for dim in range(m):
                gap = gaps.variable(m + dim).apply("-", gaps.variable(dim))
                gaps &= gaps.variable(2 * m + dim).where("==", gap)
            return gaps.without(0, 2 * m)

        answers: list[tuple[str, Callable[[], Points], Callable[[], IslSet]]] = [
            ("inverse", relation.inverse, inverse),
            ("then", lambda: relation.then(relation.inverse()), there_and_back),
            ("apply", lambda: relation.apply(sources), image),
        ]
        for answer, ours, theirs in [*answers, *[("deltas", relation.deltas, deltas)] * (m == n)]:
            yield compare(answer, ISL, self.by_isl(ours, theirs))
