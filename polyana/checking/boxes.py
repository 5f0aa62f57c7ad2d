"""Cross-checks of what only a box answers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import combinations

from polyana.affine.expr import AffineExpr
from polyana.checking.enumeration import Enumerated
from polyana.checking.report import ENUMERATION, ISL, Comparison, Outcomes, compare, equal
from polyana.checking.sets import AGREED, Check, SetChecks, same_sets
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.errors import UnsupportedError
from polyana.isl.judge import IslSet

Bounds = Sequence[Sequence[AffineExpr]]


def between(
    lower: Bounds, upper: Bounds, context: FlatAffineConstraints | None, width: int
) -> IslSet:
    """A box in isl, from its bounds as they are written."""
    points = IslSet.universe(width)
    if context is not None:
        points = IslSet.of(context).with_free(0, len(lower))
    for comparison, side in ((">=", lower), ("<=", upper)):
        for dim, bounds in enumerate(side):
            for bound in bounds:
                points &= points.variable(dim).where(comparison, points.function(bound, len(lower)))
    return points


class BoxChecks(SetChecks):
    """The operations on two boxes take `other`, or else a copy that is moved and has no context."""

    points: HyperRectangularSet

    def __init__(
        self, box: HyperRectangularSet, count: int, other: HyperRectangularSet | None = None
    ) -> None:
        super().__init__(box, count)
        self.other = other or HyperRectangularSet(
            [[bound + 1 for bound in bounds] for bounds in box.lower],
            [[bound + 2 - dim % 2 * 3 for bound in bounds] for dim, bounds in enumerate(box.upper)],
            None,
            box.dim_names,
            box.symbol_names,
        )

    def all(self) -> list[Check]:
        box, other = self.points, self.other
        again = partial(HyperRectangularSet.from_constraints, box.to_constraints())
        return [
            self.to_constraints,
            *super().all(),
            partial(self.result, "from_constraints", again),
            self.volume,
            partial(self.combined, "intersect", lambda: [box.intersect(other)]),
            partial(self.combined, "union", lambda: box.union(other)),
            partial(self.combined, "difference", lambda: box.difference(other)),
        ]

    def _written(self, box: HyperRectangularSet) -> IslSet:
        return between(box.lower, box.upper, box.context, len(self.names))

    def to_constraints(self) -> Iterator[Comparison]:
        def by_isl() -> Outcomes:
            yield from same_sets(self.in_isl, self._written(self.points), self.names)

        yield compare("to_constraints", ISL, by_isl())

    def volume(self) -> Iterator[Comparison]:
        def cases() -> Outcomes:
            if not all(self.points.lower + self.points.upper):
                raise UnsupportedError("the box is unbounded")
            yield from self.counts(self.points.volume)

        yield compare("volume", ENUMERATION, cases())

    def combined(
        self, answer: str, make: Callable[[], Sequence[HyperRectangularSet]]
    ) -> Iterator[Comparison]:
        """Each point of the result is in exactly one of the boxes, and no other point in any."""
        boxes = cache(make)

        def by_isl() -> Outcomes:
            first, second = self.in_isl, self._written(self.other)
            parts = [self._written(box) for box in boxes()]
            for a, b in combinations(parts, 2):
                shared = (a & b).sample()
                yield (
                    AGREED if shared is None else equal(self.named(shared), "2 boxes", "at most 1")
                )
            ours = first - first
            for part in parts:
                ours |= part
            results = {"intersect": IslSet.__and__, "union": IslSet.__or__}
            theirs = results.get(answer, IslSet.__sub__)(first, second)
            yield from same_sets(ours, theirs, self.names)

        def by_enumeration() -> Outcomes:
            second, *parts = (Enumerated.of(b.to_constraints()) for b in (self.other, *boxes()))
            for point, a in self.members.items():
                b, found = second.has(point), [part.has(point) for part in parts]
                if b is not None and None not in found:
                    wanted = {"intersect": a and b, "union": a or b}.get(answer, a and not b)
                    yield equal(
                        self.named(point), f"{found.count(True)} boxes", f"{wanted:d} boxes"
                    )

        yield compare(answer, ISL, by_isl())
        yield compare(answer, ENUMERATION, by_enumeration())
