"""Linear programs over the rationals, in integer arithmetic.

The tableau writes each coordinate and each inequality's slack in terms of the slacks that are
zero at the current vertex. Entries share one denominator, the last pivot, by which the next
pivot's products divide exactly (Bareiss). Ties go to the first inequality, so nothing cycles
(Bland).
"""

from __future__ import annotations

from collections.abc import Sequence

from polyana.constraints.rows import Row, dot, unit
from polyana.constraints.steps import Steps


class Simplex:
    """A vertex of a polyhedron, moved by each question. Ask only when it `is_feasible`."""

    def __init__(self, num_columns: int, inequalities: Sequence[Row], steps: Steps) -> None:
        self._steps = steps
        steps.spend(num_columns, [0] * (num_columns + 1))
        self._denominator = 1
        self._coordinates = [list(unit(num_columns, column)) for column in range(num_columns)]
        self._slacks = {label: list(row) for label, row in enumerate(inequalities)}
        self._labels: dict[int, int] = {}  # by column; a column with none is a free direction
        self.ray: Row = ()
        """An integer direction in which the last unbounded objective grows for ever."""
        for column in range(num_columns):
            sizes = [(abs(row[column]), at) for at, row in self._slacks.items() if row[column]]
            if sizes:
                self._pivot(min(sizes)[1], column)
        self.is_feasible = self._find_vertex()

    def integer_vertex(self) -> Row | None:
        if any(row[-1] % self._denominator for row in self._coordinates):
            return None
        return tuple(row[-1] // self._denominator for row in self._coordinates)

    def maximum(self, objective: Row) -> int | None:
        """The greatest value of a row, rounded down, or None if there is no greatest."""
        self._steps.spend(len(objective), objective)
        goal = [dot(objective, entries) for entries in zip(*self._coordinates)]
        for column, slope in enumerate(goal[:-1]):
            if slope and column not in self._labels:
                self.ray = tuple(row[column] * slope for row in self._coordinates)
                return None
        while (entering := self._rising_column(goal)) is not None:
            leaving = self._first_blocking(entering)
            if leaving is None:
                self.ray = tuple(row[entering] for row in self._coordinates)
                return None
            self._pivot(leaving, entering, goal)
        return goal[-1] // self._denominator + objective[-1]

    def _find_vertex(self) -> bool:
        while violated := [label for label, row in self._slacks.items() if row[-1] < 0]:
            column = self._rising_column(self._slacks[min(violated)])
            if column is None:
                return False
            self._pivot(min(violated), column)
        return True

    def _rising_column(self, row: list[int]) -> int | None:
        rising = [(label, column) for column, label in self._labels.items() if row[column] > 0]
        return min(rising)[1] if rising else None

    def _first_blocking(self, column: int) -> int | None:
        """The slack that reaches zero first as `column` grows."""
        first, distance, speed = None, 1, 0
        for label in sorted(self._slacks):
            row = self._slacks[label]
            if row[column] < 0 and row[-1] * speed < distance * -row[column]:
                first, distance, speed = label, row[-1], -row[column]
        return first

    def _pivot(self, label: int, column: int, *goals: list[int]) -> None:
        pivot = self._slacks.pop(label)
        sign = 1 if pivot[column] > 0 else -1
        pivot = [entry * sign for entry in pivot]
        old, new = self._denominator, pivot[column]
        rows = [*self._coordinates, *self._slacks.values(), *goals]
        self._steps.spend(len(rows), pivot)
        for row in rows:
            factor = row[column]
            if factor or old != new:
                row[:] = [(a * new - factor * b) // old for a, b in zip(row, pivot)]
                row[column] = factor * sign
        if column in self._labels:
            released = self._slacks[self._labels[column]] = [-entry for entry in pivot]
            released[column] = old * sign
        self._labels[column] = label
        self._denominator = new
