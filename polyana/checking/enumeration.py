"""The points of a constraint system, found by trying values and with no solver of ours."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from itertools import islice, product
from operator import mul
from typing import NamedTuple

from polyana.affine.interval import Bounds
from polyana.checking.evaluation import Point
from polyana.constraints.union import PointSet

Row = tuple[int, ...]

_MOST_TRIES = 2000  # of values, for one question
_GLANCE = 4  # values tried of a variable that has no bounds to go by


class _UndecidedError(Exception):
    """There are values left that were not tried."""


class Enumerated(NamedTuple):
    """A union of pieces. In each, every row is `>= 0` and the columns past `width` are hidden."""

    width: int
    pieces: tuple[tuple[Row, ...], ...]

    @staticmethod
    def of(points: PointSet) -> Enumerated:
        pieces = (
            (*p.inequalities, *p.equalities, *(tuple(-x for x in row) for row in p.equalities))
            for p in points.pieces
        )
        return Enumerated(points.num_dims + points.num_symbols, tuple(pieces))

    def without(self, column: int) -> Enumerated:
        """The projection: the column becomes a hidden one."""
        pieces = (
            tuple((*row[:column], *row[column + 1 : -1], row[column], row[-1]) for row in rows)
            for rows in self.pieces
        )
        return Enumerated(self.width - 1, tuple(pieces))

    def has(self, point: Point) -> bool | None:
        """Whether a point is in the set; None if the hidden columns have too many values to try."""
        answer: bool | None = False
        for rows in self.pieces:
            rest = [(*row[self.width : -1], sum(map(mul, row, point)) + row[-1]) for row in rows]
            try:
                if next(_solutions(rest, _tries()), None) is not None:
                    return True
            except _UndecidedError:
                answer = None
        return answer

    def all_given(self, last: Point) -> set[Point] | None:
        """All values of the first columns, when the last have these; None if there are too many."""
        free = self.width - len(last)
        found: set[Point] = set()
        for rows in self.pieces:
            rest = [
                (*row[:free], *row[self.width : -1], sum(map(mul, row[free:], last)) + row[-1])
                for row in rows
            ]
            if free and not rest:
                return None
            try:
                found.update(solution[:free] for solution in _solutions(rest, _tries()))
            except _UndecidedError:
                return None
        return found


def _tries() -> Iterator[int]:
    return iter(range(_MOST_TRIES))


def _solutions(rows: Sequence[Row], tries: Iterator[int]) -> Iterator[Point]:
    """Every solution, by trying each value of the column that has the fewest."""
    if not rows or len(rows[0]) == 1:
        if all(row[0] >= 0 for row in rows):
            yield ()
        return
    intervals = _intervals(rows)
    if intervals is None:
        return
    sizes = [_MOST_TRIES if a is None or b is None else b - a for a, b in intervals]
    column = sizes.index(min(sizes))
    low, high = intervals[column]
    first = low if low is not None else -_GLANCE // 2 if high is None else high - _GLANCE + 1
    complete = sizes[column] < _MOST_TRIES
    for value in range(first, first + (sizes[column] + 1 if complete else _GLANCE)):
        if next(tries, None) is None:
            raise _UndecidedError
        rest = [(*r[:column], *r[column + 1 : -1], r[-1] + r[column] * value) for r in rows]
        for solution in _solutions(rest, tries):
            yield (*solution[:column], value, *solution[column:])
    if not complete:
        raise _UndecidedError


def _intervals(rows: Sequence[Row]) -> list[Bounds] | None:
    """The bounds that rows on a single column give; None if they leave no value."""
    lows: list[int | None] = [None] * (len(rows[0]) - 1)
    highs = lows.copy()
    for *coefficients, constant in rows:
        used = [column for column, coefficient in enumerate(coefficients) if coefficient]
        if not used and constant < 0:
            return None
        if len(used) == 1:
            [column] = used
            factor, low, high = coefficients[column], lows[column], highs[column]
            if factor > 0 and (low is None or low < -(constant // factor)):
                lows[column] = -(constant // factor)
            if factor < 0 and (high is None or high > constant // -factor):
                highs[column] = constant // -factor
    intervals = list(zip(lows, highs))
    return (
        None if any(a is not None and b is not None and a > b for a, b in intervals) else intervals
    )


def window(width: int, centres: Sequence[Point], count: int) -> list[Point]:
    """About `count` points around the centres: a whole cube around each, if one fits."""
    share, rng = max(1, count // len(centres)), random.Random(0)
    radius = int((share ** (1 / max(1, width)) - 1) / 2)
    if radius > 1:
        offsets = list(product(range(-radius, radius + 1), repeat=width))
    else:
        steps = (-3, -2, -1, -1, 0, 0, 0, 1, 1, 2, 3)
        offsets = [(0,) * width, *(tuple(rng.choices(steps, k=width)) for _ in range(share - 1))]
    points = (tuple(map(sum, zip(centre, step))) for centre in centres for step in offsets)
    return list(islice(dict.fromkeys(points), count))
