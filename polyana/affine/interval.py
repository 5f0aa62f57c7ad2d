"""Interval arithmetic on integers. Every result holds all the values that can arise."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

Bounds = tuple[int | None, int | None]
"""A least and a greatest value, as users get them: None where there is no bound."""


class Interval(NamedTuple):
    """The integers from `least` to `greatest`. An end is an integer or is infinite.

    >>> -Interval(0, inf), (Interval(-3, 4) * Interval(2, 5)).floordiv(Interval.exactly(4))
    (Interval(least=-inf, greatest=0), Interval(least=-4, greatest=5))
    """

    least: float = -inf
    greatest: float = inf

    @staticmethod
    def exactly(value: int) -> Interval:
        return Interval(value, value)

    @staticmethod
    def of(bounds: Bounds) -> Interval:
        least, greatest = bounds
        return Interval(-inf if least is None else least, inf if greatest is None else greatest)

    @property
    def bounds(self) -> Bounds:
        least, greatest = (None if abs(end) == inf else int(end) for end in self)
        return least, greatest

    @property
    def is_empty(self) -> bool:
        return self.least > self.greatest

    def within(self, other: Interval) -> bool:
        return other.least <= self.least and self.greatest <= other.greatest

    def meet(self, other: Interval) -> Interval:
        return Interval(max(self.least, other.least), min(self.greatest, other.greatest))

    def hull(self, other: Interval) -> Interval:
        return Interval(min(self.least, other.least), max(self.greatest, other.greatest))

    def minimum(self, other: Interval) -> Interval:
        return Interval(min(self.least, other.least), min(self.greatest, other.greatest))

    def maximum(self, other: Interval) -> Interval:
        return Interval(max(self.least, other.least), max(self.greatest, other.greatest))

    def __neg__(self) -> Interval:
        return Interval(-self.greatest, -self.least)

    def __add__(self, other: Interval) -> Interval:  # type: ignore[override]
        return Interval(_sum(self.least, other.least), _sum(self.greatest, other.greatest))

    def __sub__(self, other: Interval) -> Interval:
        return self + -other

    def __mul__(self, other: Interval) -> Interval:  # type: ignore[override]
        corners = [_product(a, b) for a in self for b in other]
        return Interval(min(corners), max(corners))

    def floordiv(self, divisor: Interval) -> Interval:
        """The quotients by a positive divisor, rounded down."""
        corners = [_quotient(a, b) for a in self for b in divisor]
        return Interval(min(corners), max(corners))

    def ceildiv(self, divisor: Interval) -> Interval:
        """The quotients by a positive divisor, rounded up."""
        return -(-self).floordiv(divisor)

    def mod(self, divisor: Interval) -> Interval:
        """The remainders by a positive divisor."""
        return Interval(0, divisor.greatest - 1)


ANY = Interval()


# Python would convert an integer to a float to combine it with an infinity, which can overflow.


def _sum(a: float, b: float) -> float:
    return a if abs(a) == inf else b if abs(b) == inf else a + b


def _product(a: float, b: float) -> float:
    if a and b and inf in (abs(a), abs(b)):
        return inf if (a > 0) == (b > 0) else -inf
    return a and b and a * b


def _quotient(a: float, b: float) -> float:
    return a if abs(a) == inf else -(a < 0) if b == inf else a // b
