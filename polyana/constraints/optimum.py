"""The least and greatest value of a row at the integer points of a system."""

from __future__ import annotations

from collections.abc import Iterable

from polyana.constraints.presolve import presolve
from polyana.constraints.rows import Row, System, unit
from polyana.constraints.simplex import Simplex
from polyana.constraints.solver import find_point
from polyana.constraints.steps import Steps

Range = tuple[int | None, int | None]
"""The least and the greatest value, each None if there is no bound on that side."""


def value_range(system: System, objective: Row, steps: Steps) -> Range | None:
    """The range of `objective`, or None if the system has no point."""
    width = system.num_columns + 1
    graph = system.select([None, *range(width - 1)]).meet(System(width, [(-1, *objective)]))
    presolved = presolve(graph, steps, keep=1)
    if presolved is None:
        return None
    graph = presolved.system.without_unused(1)
    point = find_point(graph, steps)
    if point is None:
        return None
    # With one integer point, the integer points are unbounded wherever the rational ones are.
    relaxation = Simplex(graph.num_columns, graph.as_inequalities(), steps)
    below, above = (_greatest(graph, sign, point, relaxation, steps) for sign in (-1, 1))
    return None if below is None else -below, above


def hull(ranges: Iterable[Range | None]) -> Range | None:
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
