"""What is known of the integers at one place in a kernel, for proving that they do not wrap."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from polyana.affine.interval import Interval
from polyana.ir.expressions import Cast, Expr, Index, Opaque, Parameter, Ref, op
from polyana.ir.intervals import range_of, type_range
from polyana.ir.nodes import Array, Loop
from polyana.ir.piecewise import Scope
from polyana.ir.places import Place
from polyana.ir.traversal import rewrite_values
from polyana.ir.types import is_float, type_of
from polyana.passes.exit_values import last_value
from polyana.passes.folding import folded, split, total
from polyana.passes.temporaries import is_closed, is_small

_LONG = type_range("int64")


@dataclass(frozen=True, eq=False)
class Integers:
    """The integers at `place`. `sizes` bounds each parameter."""

    sizes: Mapping[str, tuple[int, int]]
    place: Place

    @staticmethod
    def at_top(sizes: Mapping[str, tuple[int, int]], arrays: Mapping[str, Array]) -> Integers:
        place = Place(Scope((), list(sizes), arrays))
        for name, (low, high) in sizes.items():
            place = place.given(op(">=", Parameter(name), low)) if low > _LONG.least else place
            place = place.given(op("<=", Parameter(name), high)) if high < _LONG.greatest else place
        return Integers(sizes, place)

    @property
    def arrays(self) -> Mapping[str, Array]:
        return self.place.scope.arrays

    @property
    def loops(self) -> tuple[Loop, ...]:
        return self.place.loops

    def given(self, *facts: Expr) -> Integers:
        return replace(self, place=reduce(Place.given, facts, self.place)) if facts else self

    def inside(self, loop: Loop) -> Integers:
        return replace(self, place=self.place.inside(loop))

    def allows(self, condition: Expr) -> bool:
        """False only if the condition cannot hold here."""
        return self.place.allows(condition)

    def is_affine(self, condition: Expr) -> bool:
        return self.place.scope.region(condition)[1]

    def interval(self, expr: Expr) -> Interval:
        """Bounds from the types, the loops and `sizes`. Unlike `allows`, it can multiply."""
        return self._interval(expr, self._known)

    def _interval(self, expr: Expr, known: dict[Expr, tuple[float, float]]) -> Interval:
        def leaf(part: Expr) -> Expr:
            if isinstance(part, Cast) and part.dtype == "int64" and self._is_integer(part.operand):
                return part.operand  # values of 64 bits are taken to stay below 2**63
            if isinstance(part, Ref | Opaque | Cast) and self._is_integer(part):
                stand_in = Opaque("", dtype=type_of(part, self.arrays))
                known[stand_in] = type_range(str(stand_in.dtype))
                return stand_in
            return part

        dtype = type_of(expr, self.arrays)
        if dtype is None or is_float(dtype):
            return _LONG
        values, whole = range_of(rewrite_values(expr, leaf), known), type_range(dtype)
        return whole if None in values.bounds else values

    def _is_integer(self, expr: Expr) -> bool:
        return not is_float(type_of(expr, self.arrays) or "float64")

    def extreme(self, expr: Expr, greatest: bool) -> Expr | None:
        """A bound on `expr` over all the iterations, in terms of parameters."""
        for loop in reversed(self.loops):
            if (parts := split(expr, Index(loop.index), [])) is None:
                return None
            factor, expr = parts
            if not is_small(expr):
                return None
            if factor:
                at_start = (factor * loop.step > 0) != greatest
                end = loop.start if at_start else last_value(loop.start, loop.stop, loop.step)
                term = end if factor == 1 else folded("*", factor, end)
                expr = total(term, expr)
        return expr if is_closed(expr) else None

    @cached_property
    def _known(self) -> dict[Expr, tuple[float, float]]:
        known: dict[Expr, tuple[float, float]] = {Parameter(x): y for x, y in self.sizes.items()}
        for loop in self.loops:
            start = self._interval(loop.start, known)
            stop = self._interval(loop.bound, known) if loop.bound else _LONG
            low, high = (start[0], stop[1] - 1) if loop.step > 0 else (stop[0] + 1, start[1])
            known[Index(loop.index)] = low, max(low, high)
        return known
