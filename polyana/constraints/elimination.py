"""Removing columns and rows from a system."""

from __future__ import annotations

from itertools import product

from polyana.constraints.presolve import presolve, shadows_agree
from polyana.constraints.rows import Row, System, cancelled, negated, opposite, shifted
from polyana.constraints.solver import has_point, implies
from polyana.constraints.steps import Steps

_MAX_PROJECTED_ROWS = 200


def projected(system: System, keep: int, steps: Steps) -> System:
    """The same values of the first `keep` columns, with as few others as exactness allows."""
    presolved = presolve(system, steps, keep, _MAX_PROJECTED_ROWS)
    return System.empty(keep) if presolved is None else presolved.system.without_unused(keep)


def tighten(system: System, steps: Steps) -> System:
    """Each row divided by its gcd, with parallel and opposite inequalities merged."""
    return projected(system, system.num_columns, steps)


def real_shadow(system: System, column: int, steps: Steps) -> System:
    """What follows without `column`: by an equality if one has it, else by Fourier-Motzkin."""
    pivots = [(abs(row[column]), row) for row in system.equalities if row[column]]
    if pivots:
        _, pivot = min(pivots)
        equalities = [cancelled(row, pivot, column) for row in system.equalities]
        inequalities = [cancelled(row, pivot, column) for row in system.inequalities]
    else:
        equalities = list(system.equalities)
        inequalities = [row for row in system.inequalities if not row[column]]
        inequalities += [cancelled(*pair, column) for pair in _bound_pairs(system, column, steps)]
    return tighten(System(system.num_columns, equalities, inequalities), steps)


def is_exact_shadow(system: System, shadow: System, column: int, steps: Steps) -> bool:
    """Whether each integer point of `shadow` comes from an integer point of `system`.

    One that does not has two bounds with no integer between them: some value is below the
    lower bound while its successor is above the upper one. That is a question for the solver.
    """
    if any(abs(row[column]) == 1 for row in system.equalities):
        return True
    return not any(
        has_point(shadow.where(negated(lower), negated(shifted(upper, upper[column]))), steps)
        for lower, upper in _bound_pairs(system, column, steps)
        if not shadows_agree(lower, upper, column)
    )


def _bound_pairs(system: System, column: int, steps: Steps) -> list[tuple[Row, Row]]:
    rows = system.as_inequalities()
    lower = [row for row in rows if row[column] > 0]
    upper = [row for row in rows if row[column] < 0]
    for row in lower:
        steps.spend(len(upper), row)
    return list(product(lower, upper))


def irredundant(system: System, steps: Steps) -> System:
    """The same integer points, with no row that the others imply. Earlier rows are preferred."""
    width = system.num_columns
    if not has_point(system, steps):
        return System.empty(width)
    equalities, inequalities = list(system.equalities), list(system.inequalities)
    for rows in (inequalities, equalities):
        for position in reversed(range(len(rows))):
            row = rows.pop(position)
            rest = System(width, equalities, inequalities)
            sides = [row] if rows is inequalities else [row, opposite(row)]
            if not all(implies(rest, side, steps) for side in sides):
                rows.insert(position, row)
    return System(width, equalities, inequalities)
