"""The integer points of a system, one by one. The time does not depend on the gaps between them."""

from __future__ import annotations

from collections.abc import Iterator

from polyana.budget import check_limit
from polyana.constraints.algebra import UnboundedError
from polyana.constraints.elimination import projected
from polyana.constraints.optimum import interval_of, value_range
from polyana.constraints.rows import Row, System, unit
from polyana.constraints.solver import has_point
from polyana.constraints.steps import Steps


def points_in(system: System, count: int) -> Iterator[Row]:
    """The values of the first `count` columns, in lexicographic order."""
    if not has_point(system, Steps()):
        return
    system = projected(system, count, Steps())
    for column in range(count):
        if None in (value_range(system, unit(system.num_columns, column), Steps()) or ()):
            raise UnboundedError(lacks="list of points")
    yield from _points(system, count)


def _points(system: System, count: int) -> Iterator[Row]:
    """Of a bounded system that has a point."""
    if not count:
        yield ()
        return
    if count == 1:
        yield from zip(_first_values(system))
        return
    for value in _first_values(system):
        for rest in _points(system.at([value]), count - 1):
            yield value, *rest


def _first_values(system: System) -> Iterator[int]:
    if system.num_columns > 1:
        system = projected(system, 1, Steps())
    column = unit(system.num_columns, 0)
    found = interval_of(system) if system.num_columns == 1 else value_range(system, column, Steps())
    value, last = found or (None, None)
    assert value is not None and last is not None
    if system.num_columns == 1:
        check_limit("trace_steps", last - value + 1, "the number of points")
        yield from range(value, last + 1)
        return
    while value is not None:
        yield value
        later = system.where(unit(system.num_columns, 0, 1, -value - 1))
        value, _ = value_range(later, column, Steps()) or (None, None)
