"""Rows and systems of rows: what the algorithms see, with no dims, symbols or names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import gcd
from operator import mul, neg
from typing import NamedTuple

Row = tuple[int, ...]
"""A coefficient per column, then the constant."""


class System(NamedTuple):
    """Rows that are `== 0` and rows that are `>= 0`, over integer columns."""

    num_columns: int
    equalities: Sequence[Row] = ()
    inequalities: Sequence[Row] = ()

    @staticmethod
    def empty(num_columns: int) -> System:
        return System(num_columns, (), [(0,) * num_columns + (-1,)])

    def where(self, *inequalities: Row) -> System:
        return System(self.num_columns, self.equalities, [*self.inequalities, *inequalities])

    def meet(self, other: System) -> System:
        equalities = [*self.equalities, *other.equalities]
        return System(self.num_columns, equalities, [*self.inequalities, *other.inequalities])

    def join(self, other: System, shared: int) -> System:
        """Both systems, with `shared` leading columns in common. The rest of `other`'s go last."""
        mine, theirs = range(self.num_columns), range(other.num_columns)
        left = self.select([*mine, *[None] * len(theirs[shared:])])
        right = other.select([*theirs[:shared], *[None] * len(mine[shared:]), *theirs[shared:]])
        return left.meet(right)

    def at(self, values: Sequence[int]) -> System:
        """The system over the remaining columns, once the leading ones have these values."""
        count = len(values)
        equalities, inequalities = [
            [(*row[count:-1], sum(map(mul, row, values), row[-1])) for row in rows]
            for rows in self[1:]
        ]
        return System(self.num_columns - count, equalities, inequalities)

    def holds_at(self, values: Sequence[int]) -> bool:
        """Whether a value for each column satisfies every row."""
        for row in self.inequalities:
            if sum(map(mul, row, values), row[-1]) < 0:
                return False
        return not any(sum(map(mul, row, values), row[-1]) for row in self.equalities)

    def mirrored(self, columns: range) -> System:
        """The system in which these columns have the opposite sign."""

        def flipped(rows: Sequence[Row]) -> list[Row]:
            return [tuple(-x if i in columns else x for i, x in enumerate(row)) for row in rows]

        return System(self.num_columns, flipped(self.equalities), flipped(self.inequalities))

    def without_unused(self, keep: int) -> System:
        """The first `keep` columns, and of the others those that a row uses."""
        columns = list(zip(*self.equalities, *self.inequalities))[keep:-1]
        return self.select([*range(keep), *[i for i, x in enumerate(columns, keep) if any(x)]])

    def rows(self) -> list[Row]:
        return [*self.equalities, *self.inequalities]

    def as_inequalities(self) -> list[Row]:
        return [*self.rows(), *map(opposite, self.equalities)]

    def uses(self, column: int) -> bool:
        return any(row[column] for row in self.rows())

    def select(self, columns: Sequence[int | None]) -> System:
        """The given columns in the given order, with a column of zeros for each `None`."""
        return System(
            len(columns),
            [selected(row, columns) for row in self.equalities],
            [selected(row, columns) for row in self.inequalities],
        )


def selected(row: Row, columns: Iterable[int | None]) -> Row:
    return (*[0 if column is None else row[column] for column in columns], row[-1])


def unit(num_columns: int, column: int, coefficient: int = 1, constant: int = 0) -> Row:
    """The row of `x[column] * coefficient + constant`."""
    return (*[0] * column, coefficient, *[0] * (num_columns - column - 1), constant)


def dot(left: Iterable[int], right: Iterable[int]) -> int:
    return sum(map(mul, left, right))


def combined(left: Row, left_factor: int, right: Row, right_factor: int) -> Row:
    return tuple([a * left_factor + b * right_factor for a, b in zip(left, right)])


def cancelled(row: Row, pivot: Row, column: int) -> Row:
    """A positive multiple of `row` plus the multiple of `pivot` that clears `column`."""
    if not row[column]:
        return row
    factor = -row[column] if pivot[column] > 0 else row[column]
    return combined(row, abs(pivot[column]), pivot, factor)


def opposite(row: Row) -> Row:
    return tuple(map(neg, row))


def shifted(row: Row, amount: int) -> Row:
    return (*row[:-1], row[-1] + amount)


def negated(inequality: Row) -> Row:
    """The inequality that holds at exactly the integer points where this one fails."""
    return shifted(opposite(inequality), -1)


def tightened(row: Row) -> Row:
    """The row divided by its coefficients' gcd. At integer points the constant may round down."""
    common = gcd(*row[:-1])
    return tuple([entry // common for entry in row]) if common > 1 else row


def fails_gcd_test(equality: Row) -> bool:
    """Whether the gcd of the coefficients does not divide the constant."""
    common = gcd(*equality[:-1])
    return bool(equality[-1] % common if common else equality[-1])


def nearest_quotient(numerator: int, divisor: int) -> int:
    return (2 * numerator + divisor) // (2 * divisor)
