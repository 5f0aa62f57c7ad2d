"""The least and greatest value of a row at the integer points of a system."""

from __future__ import annotations

from collections.abc import Iterable
from math import gcd

from polyana.affine.interval import Bounds
from polyana.constraints.presolve import presolve
from polyana.constraints.rows import Row, System, combined, dot, negated, shifted, tightened, unit
from polyana.constraints.simplex import Simplex
from polyana.constraints.solver import find_point
from polyana.constraints.steps import Steps


def value_range(system: System, objective: Row, steps: Steps) -> Bounds | None:
    """The range of `objective`, or None if the system has no point."""
    equalities, inequalities = ([(0, *row) for row in rows] for rows in system[1:])
    graph = System(system.num_columns + 1, [*equalities, (-1, *objective)], inequalities)
    presolved = presolve(graph, steps, keep=1)
    if presolved is None:
        return None
    graph = presolved.system.without_unused(1)
    if graph.num_columns == 1:
        return interval_of(graph)
    point = find_point(graph, steps)
    if point is None:
        return None
    # With one integer point, the integer points are unbounded wherever the rational ones are.
    relaxation = Simplex(graph.num_columns, graph.as_inequalities(), steps)
    below, above = (_greatest(graph, sign, point, relaxation, steps) for sign in (-1, 1))
    return None if below is None else -below, above


def interval_of(system: System) -> Bounds | None:
    """The range of a system's only column, or None if it has no point."""
    rows = system.as_inequalities()
    least = max([-(constant // c) for c, constant in rows if c > 0], default=None)
    greatest = min([constant // -c for c, constant in rows if c < 0], default=None)
    crossed = least is not None and greatest is not None and least > greatest
    if crossed or any(constant < 0 for c, constant in rows if not c):
        return None
    return least, greatest


def value_divisor(system: System, objective: Row, steps: Steps) -> int:
    """The greatest common divisor of the values of `objective`; 0 if it has no value but 0."""
    width = system.num_columns
    wide, value = system.select([*range(width), None]), (*objective[:-1], 0, objective[-1])
    divisor = 0
    while divisor != 1:
        # Look for a value that the divisor so far does not divide. Each one at least halves it.
        rest = combined(value, 1, unit(width + 1, width), -divisor)
        sides = [[shifted(rest, -1), negated(shifted(rest, -divisor))]]
        if not divisor:
            sides = [[shifted(rest, -1)], [negated(rest)]]
        point = next(filter(None, (find_point(wide.where(*rows), steps) for rows in sides)), None)
        if point is None:
            break
        divisor = gcd(divisor, dot(value, (*point, 1)))
    return divisor


def implied_equalities(system: System, steps: Steps) -> list[Row]:
    """Equalities that span all those that hold at every point of a system that has one."""
    width, first = system.num_columns, find_point(system, steps)
    assert first is not None
    proved, doubtful = [], [unit(width, column, 1, -first[column]) for column in range(width)]
    while doubtful:
        row = doubtful.pop()
        sides = (system.where(shifted(row, -1)), system.where(negated(row)))
        point = next(filter(None, (find_point(side, steps) for side in sides)), None)
        if point is None:
            proved.append(row)
        else:  # the others are tilted until they pass through this point too
            at = (*point, 1)
            doubtful = [tightened(combined(x, dot(row, at), row, -dot(x, at))) for x in doubtful]
    return proved


def hull(ranges: Iterable[Bounds | None]) -> Bounds | None:
    """The range of a union from the ranges of its pieces."""
    found = [each for each in ranges if each is not None]
    if not found:
        return None
    least, greatest = zip(*found)
    return None if None in least else min(least), None if None in greatest else max(greatest)


def _greatest(
    graph: System, sign: int, point: Row, relaxation: Simplex, steps: Steps
) -> int | None:
    """The greatest `sign * x[0]`, between its value at `point` and its rational optimum."""
    reached, ceiling = sign * point[0], relaxation.maximum(unit(graph.num_columns, 0, sign))
    if ceiling is None:
        return None
    stride = 1
    while reached < ceiling:
        # The answer is usually at the ceiling or just under it, so start there, then bisect.
        target = max(ceiling - stride + 1, (reached + ceiling + 1) // 2)
        better = find_point(graph.where(unit(graph.num_columns, 0, sign, -target)), steps)
        if better is None:
            ceiling, stride = target - 1, stride * 16
        else:
            reached = sign * better[0]
    return reached
