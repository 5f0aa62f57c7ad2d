"""Between flattened expressions and rows: divisions become locals, and locals divisions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Linear, conjoin, divisions_in, linearize
from polyana.constraints.conjunction import is_empty
from polyana.constraints.elimination import projected
from polyana.constraints.rows import Row, System, opposite
from polyana.constraints.solver import has_point
from polyana.constraints.steps import Steps
from polyana.errors import InvalidArgumentError, UnsupportedError

Meanings = dict[int, Linear]
"""What each column stands for, where that is known."""


class Forms(NamedTuple):
    """Forms that are `== 0` and forms that are `>= 0`."""

    equalities: Sequence[Linear] = ()
    inequalities: Sequence[Linear] = ()

    @staticmethod
    def of(constraints: Sequence[tuple[AffineExpr, bool]]) -> Forms:
        """From expressions, each with whether it is an equality."""
        return Forms(
            [linearize(expr) for expr, is_equality in constraints if is_equality],
            [linearize(expr) for expr, is_equality in constraints if not is_equality],
        )

    @staticmethod
    def paired(inequalities: Sequence[Linear]) -> Forms:
        """With each pair of opposite forms as one equality: the first of the two."""
        present = set(inequalities)
        equalities: dict[Linear, None] = {}
        others: dict[Linear, None] = {}
        for form in inequalities:
            opposite = form.times(-1)
            if opposite not in present:
                others[form] = None
            elif form != opposite and opposite not in equalities:
                equalities[form] = None
        return Forms(list(equalities), list(others))

    def as_inequalities(self) -> list[Linear]:
        return [*self.equalities, *(f.times(-1) for f in self.equalities), *self.inequalities]


def to_system(variables: Sequence[AffineExpr], forms: Forms) -> System:
    """A column per variable, then per division. The divisions' rows come after the forms'."""
    divisions = divisions_in([*forms.equalities, *forms.inequalities])
    columns = {atom: column for column, atom in enumerate([*variables, *divisions])}

    # The matrix is dense, so thousands of divisions are refused before it is built.
    Steps().spend(2 * len(divisions), [0] * (len(columns) + 1))

    def row(form: Linear) -> Row:
        entries = [0] * len(columns) + [form.constant]
        for atom, coefficient in form.terms:
            if atom not in columns:
                raise InvalidArgumentError(f"{atom} is not among the dims and symbols")
            entries[columns[atom]] = coefficient
        return tuple(entries)

    bounds = list(forms.inequalities)
    for atom, (numerator, divisor) in divisions.items():
        remainder = numerator.plus(Linear.atom(atom), -divisor)
        bounds += [remainder, remainder.times(-1).shifted(divisor - 1)]
    return System(len(columns), [row(f) for f in forms.equalities], [row(f) for f in bounds])


def satisfiable(
    system: System, variables: Sequence[AffineExpr], inequalities: Sequence[Linear], steps: Steps
) -> bool:
    """Whether forms can be `>= 0` at a point of a system that begins with `variables`."""
    extra = to_system(variables, Forms((), inequalities))
    return has_point(system.join(extra, len(variables)), steps)


def meanings_of(system: System, variables: Iterable[tuple[int, AffineExpr]]) -> Meanings:
    """The given columns, and those that rows fix as a function of them.

    `d*q <= f` fixes `q` as `f floordiv d` when an opposite row keeps `f - d*q` below `d`.
    """
    meanings = {column: Linear.atom(variable) for column, variable in variables}
    if len(meanings) == system.num_columns:
        return meanings
    constants: dict[Row, list[int]] = {}
    for row in system.as_inequalities():
        constants.setdefault(row[:-1], []).append(row[-1])
    strips = [
        ((*key, constant), constant + facing, [column for column, a in enumerate(key) if a])
        for key in constants
        for constant, facing in product(constants[key], constants.get(opposite(key), ()))
    ]
    while True:
        # Prefer rows that allow every remainder: they are the definition of a written division.
        found = [
            (spare, unknown[0], row)
            for row, width, used in strips
            if len(unknown := [column for column in used if column not in meanings]) == 1
            and (spare := -row[unknown[0]] - 1 - max(0, width)) >= 0
        ]
        if not found:
            return meanings
        _, column, row = min(found)
        meanings[column] = bound_from(row, column, meanings)


def form_of(row: Row, meanings: Meanings) -> Linear:
    if unknown_columns(row, meanings):
        raise UnsupportedError(
            "no affine expression states this: it has a local that is not a known division"
        )
    coefficients: dict[AffineExpr, int] = {}
    constant = row[-1]
    for column, factor in enumerate(row[:-1]):
        if factor:
            constant += factor * meanings[column].constant
            for atom, c in meanings[column].terms:
                coefficients[atom] = coefficients.get(atom, 0) + factor * c
    return Linear.of(coefficients, constant)


def bound_from(row: Row, column: int, meanings: Meanings) -> Linear:
    """The bound that an inequality puts on `column`: a lower one if its coefficient is positive."""
    rest = form_of((*row[:column], 0, *row[column + 1 :]), meanings)
    return rest.times(-1).ceildiv(row[column]) if row[column] > 0 else rest.floordiv(-row[column])


def to_forms(system: System, variables: Sequence[AffineExpr], steps: Steps) -> Forms:
    """The same values of `variables`, the leading columns, stated without locals."""
    meanings = meanings_of(system, enumerate(variables))
    if len(meanings) < system.num_columns:
        system = projected(system, len(variables), steps)
        meanings = meanings_of(system, enumerate(variables))
    equalities = [form_of(row, meanings) for row in system.equalities]
    inequalities = [
        form_of(row, meanings) for row in system.inequalities if not unknown_columns(row, meanings)
    ]
    for column in range(system.num_columns):
        if (
            column not in meanings
        ):  # an integer lies between its bounds if, rounded, they do not cross
            rows = [row for row in system.inequalities if row[column]]
            lower = [bound_from(row, column, meanings) for row in rows if row[column] > 0]
            upper = [bound_from(row, column, meanings) for row in rows if row[column] < 0]
            steps.spend(len(lower) * len(upper), rows[0])
            inequalities += [high.minus(low) for low, high in product(lower, upper)]

    # A row that only defined a division is true everywhere, now that the division is written out.
    def can_fail(form: Linear) -> bool:
        return not divisions_in([form]) or not is_empty([form.negated()], steps)

    tight = conjoin((), *Forms(equalities, inequalities).as_inequalities())
    zeros, bounds = Forms.paired([Linear((), -1)] if tight is None else tight)
    zeros = [form if form.terms[0][1] > 0 else form.times(-1) for form in zeros]
    return Forms(zeros, [*filter(can_fail, bounds)])


def unknown_columns(row: Row, meanings: Meanings) -> list[int]:
    return [column for column, entry in enumerate(row[:-1]) if entry and column not in meanings]
