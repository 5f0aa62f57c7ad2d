"""The eliminations that lose no integer point and add none, as in the Omega test.

An equality with a unit coefficient defines that column. Any other gets one through Euclid's
algorithm, whose steps are changes of variable that map integer points one to one.

A column with bounds `a*x >= l` and `b*x <= u` has a rational value where `a*u - b*l >= 0`, the
real shadow, and surely an integer one where `a*u - b*l >= (a - 1)*(b - 1)`, the dark shadow.
Where the two agree for every pair of bounds, Fourier-Motzkin elimination is exact.

This alone decides nearly every system that comes from a loop nest.
"""

from __future__ import annotations

from itertools import product
from math import gcd
from operator import neg
from typing import NamedTuple

from polyana.constraints.rows import (
    Row,
    System,
    cancelled,
    dot,
    fails_gcd_test,
    nearest_quotient,
    opposite,
    shifted,
    tightened,
)
from polyana.constraints.steps import Steps


class _Substitution(NamedTuple):
    """The old value of a column is its new value plus `change` at the new point."""

    column: int
    change: Row

    def value(self, point: list[int]) -> int:
        return point[self.column] + dot(self.change, point)


class _Interval(NamedTuple):
    """The bounds that a column had when it was eliminated."""

    column: int
    lower: list[Row]
    upper: list[Row]

    def value(self, point: list[int]) -> int:
        """The value nearest to zero, since small samples make readable witnesses."""
        point[self.column] = 0
        at_least = max([0, *(-(dot(row, point) // row[self.column]) for row in self.lower)])
        return min([at_least, *(dot(row, point) // -row[self.column] for row in self.upper)])


class Presolved(NamedTuple):
    """What is left of a system, over the same columns, and the way back."""

    system: System
    trail: list[_Substitution | _Interval]

    def restore(self, point: Row) -> Row:
        """A point of the original system from a point of this one, if no column was kept."""
        values = [*point, 1]
        for step in reversed(self.trail):
            values[step.column] = step.value(values)
        return tuple(values[:-1])


def presolve(
    system: System, steps: Steps, keep: int = 0, max_rows: int = 40, whole: bool = True
) -> Presolved | None:
    """Eliminate what can be, leaving the first `keep` columns alone; None on a contradiction.

    An elimination may add rows only while there are at most `max_rows`. If `whole` is false, the
    work stops as soon as zero is a point of what is left.
    """
    try:
        return _Presolver(system, steps, keep, max_rows).run(whole)
    except _Contradiction:
        return None


def shadows_agree(lower: Row, upper: Row, column: int) -> bool:
    """Whether an integer lies between two bounds on `column` wherever a rational does."""
    gap = (lower[column] - 1) * (-upper[column] - 1)
    if not gap:
        return True
    real = cancelled(lower, upper, column)
    if not any(real[:-1]):
        return not 0 <= real[-1] < gap
    return tightened(real) == tightened(shifted(real, -gap))


class _Contradiction(Exception):
    """No integer point satisfies the rows."""


class _Presolver:
    def __init__(self, system: System, steps: Steps, keep: int, max_rows: int) -> None:
        self.num_columns, self.steps = system.num_columns, steps
        self.keep, self.max_rows = keep, max_rows
        self.pending = list(system.equalities)
        self.settled: list[Row] = []
        self.constants: dict[Row, int] = {}  # the inequalities, by their coefficients
        self.trail: list[_Substitution | _Interval] = []
        if system.inequalities:
            steps.spend(len(system.inequalities), system.inequalities[0])
        for row in system.inequalities:
            self.add(row)

    def run(self, whole: bool) -> Presolved:
        while self.pending or ((whole or not self.holds_origin()) and self.eliminate_cheapest()):
            if self.pending:
                self.solve(self.pending.pop())
        inequalities = [(*key, constant) for key, constant in self.constants.items()]
        return Presolved(System(self.num_columns, self.settled, inequalities), self.trail)

    def holds_origin(self) -> bool:
        return min(self.constants.values(), default=0) >= 0

    def add(self, inequality: Row) -> None:
        """Record an inequality: tightened, and merged with the parallel and the opposite one."""
        key, constant = inequality[:-1], inequality[-1]
        common = gcd(*key)
        if not common:
            if constant < 0:
                raise _Contradiction
            return
        if common > 1:
            key, constant = tuple([entry // common for entry in key]), constant // common
        constants = self.constants
        if constants.get(key, constant + 1) <= constant:
            return
        constants[key] = constant
        facing = tuple(map(neg, key))
        if facing in constants and (room := constants[facing] + constant) <= 0:
            if room < 0:
                raise _Contradiction
            del constants[key], constants[facing]
            self.pending.append((*key, constant))

    def take(self, column: int) -> list[Row]:
        """Remove the inequalities that use `column`."""
        keys = [key for key in self.constants if key[column]]
        return [(*key, self.constants.pop(key)) for key in keys]

    def solve(self, equality: Row) -> None:
        """Use up an equality, or take one step of Euclid's algorithm on it."""
        if fails_gcd_test(equality):
            raise _Contradiction
        equality = tightened(equality)
        sizes = [(abs(equality[i]), i) for i in range(self.keep, self.num_columns) if equality[i]]
        if not sizes:
            if any(equality) and not {equality, opposite(equality)} & set(self.settled):
                self.settled.append(equality)
            return
        size, column = min(sizes)
        self.steps.spend(1 + len(self.pending) + len(self.constants), equality)
        if equality[column] < 0:
            equality = opposite(equality)
        if size == 1:
            self.substitute(column, opposite(equality))
        elif len(sizes) > 1:
            change = [-nearest_quotient(entry, size) for entry in equality]
            change[column] = 0
            self.pending.append(equality)
            self.substitute(column, tuple(change))
        else:  # a stride on the kept columns: it stays, and no other row needs its column
            self.settled.append(equality)
            self.pending = [cancelled(row, equality, column) for row in self.pending]
            for row in self.take(column):
                self.add(cancelled(row, equality, column))

    def substitute(self, column: int, change: Row) -> None:
        def changed(row: Row) -> Row:
            factor = row[column]
            return tuple([a + factor * b for a, b in zip(row, change)]) if factor else row

        self.trail.append(_Substitution(column, change))
        self.pending = [changed(row) for row in self.pending]
        for row in self.take(column):
            self.add(changed(row))

    def eliminate_cheapest(self) -> bool:
        """Eliminate the column that adds the fewest rows, among those where that is exact."""
        if not self.constants:
            return False
        self.steps.spend(len(self.constants), next(iter(self.constants)))
        candidates = []
        for column, entries in enumerate(zip(*self.constants)):
            if column >= self.keep and any(entries):
                num_lower = len([entry for entry in entries if entry > 0])
                num_upper = len(entries) - entries.count(0) - num_lower
                growth = num_lower * num_upper - num_lower - num_upper
                if growth <= max(0, self.max_rows - len(entries)):
                    candidates.append((growth, column))
        return any(self.eliminate(column) for _, column in sorted(candidates))

    def eliminate(self, column: int) -> bool:
        rows = [(*key, constant) for key, constant in self.constants.items() if key[column]]
        lower = [row for row in rows if row[column] > 0]
        upper = [row for row in rows if row[column] < 0]
        self.steps.spend(1 + len(lower) * len(upper), rows[0])
        pairs = list(product(lower, upper))
        for low, high in pairs:
            if low[column] > 1 and not shadows_agree(low, high, column):
                return False
        for row in rows:
            del self.constants[row[:-1]]
        self.trail.append(_Interval(column, lower, upper))
        for low, high in pairs:
            self.add(cancelled(low, high, column))
        return True
