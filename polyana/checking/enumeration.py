"""The points of a constraint system, found by trying values and with no solver of ours."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, product
from operator import add, mul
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
        return self.has_each([point])[0]

    def has_each(self, points: Sequence[Point]) -> list[bool | None]:
        """`has` for many points."""
        answers: list[bool | None] = [False] * len(points)
        for rows in self.pieces:
            left = [(n, point) for n, point in enumerate(points) if not answers[n]]
            hiding = [row for row in rows if any(row[self.width : -1])]
            for row in set(rows).difference(hiding):
                constant = row[-1]
                left = [x for x in left if sum(map(mul, row, x[1]), constant) >= 0]
            for n, point in left:
                rest = [(*r[self.width : -1], sum(map(mul, r, point), r[-1])) for r in hiding]
                if (found := not rest or _has_solution(rest)) is not False:
                    answers[n] = found
        return answers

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


def _has_solution(rows: Sequence[Row]) -> bool | None:
    if len(rows[0]) == 2:
        return _interval(rows) is not None
    try:
        return next(_solutions(rows, _tries()), None) is not None
    except _UndecidedError:
        return None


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
        if len(intervals) == 1:  # every row has had its say in the interval
            yield (value,)
            continue
        rest = [(*r[:column], *r[column + 1 : -1], r[-1] + r[column] * value) for r in rows]
        for solution in _solutions(rest, tries):
            yield (*solution[:column], value, *solution[column:])
    if not complete:
        raise _UndecidedError


def _interval(rows: Iterable[Row]) -> Bounds | None:
    """The values that rows of one column allow; None if there is none."""
    low = high = None
    for factor, constant in rows:
        if factor > 0:
            if low is None or low < -(constant // factor):
                low = -(constant // factor)
        elif factor < 0:
            if high is None or high > constant // -factor:
                high = constant // -factor
        elif constant < 0:
            return None
    return None if low is not None and high is not None and low > high else (low, high)


def _intervals(rows: Sequence[Row]) -> list[Bounds] | None:
    """Bounds on each column that lose no solution; None if they leave no value.

    A row bounds one of its columns once the others are bounded on the side that helps it most.
    """
    intervals: list[Bounds] = [(None, None)] * (len(rows[0]) - 1)
    for _ in intervals:
        for column in range(len(intervals)):
            if (found := _interval(_at_best(rows, column, intervals))) is None:
                return None
            intervals[column] = found
        if any(None not in interval for interval in intervals):
            break
    return intervals


def _at_best(rows: Sequence[Row], column: int, intervals: Sequence[Bounds]) -> Sequence[Row]:
    """The rows over one column, with each other column at the end that makes the row greatest."""
    if len(intervals) == 1:
        return rows
    found = []
    for row in rows:
        constant = row[-1]
        for other, (factor, interval) in enumerate(zip(row, intervals)):
            if factor and other != column:
                if (end := interval[factor > 0]) is None:
                    break
                constant += factor * end
        else:
            found.append((row[column], constant))
    return found


def window(width: int, centres: Sequence[Point], count: int) -> list[Point]:
    """About `count` points around the centres: a whole cube around each, if one fits."""
    offsets = _offsets(width, max(1, count // len(centres)))
    points = [tuple(map(add, centre, step)) for centre in centres for step in offsets]
    return list(islice(dict.fromkeys(points), count))


@lru_cache(maxsize=16)
def _offsets(width: int, share: int) -> list[Point]:
    radius = int((share ** (1 / max(1, width)) - 1) / 2)
    if radius > 1:
        return list(product(range(-radius, radius + 1), repeat=width))
    steps, rng = (-3, -2, -1, -1, 0, 0, 0, 1, 1, 2, 3), random.Random(0)
    return [(0,) * width, *(tuple(rng.choices(steps, k=width)) for _ in range(share - 1))]
