"""Polyhedra as scans: for each dimension in turn, its bounds in terms of those before it.

The bounds come from Fourier-Motzkin elimination. Every constraint stays at its last dimension, so
a point that passes all dimensions is in the polyhedron, and an inexact shadow costs only some
backtracking. The first `given` dimensions are inputs, which the scan only checks.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from polyana.affine.expr import Dim
from polyana.affine.linear import Linear
from polyana.constraints.elimination import irredundant, is_exact_shadow, projected, real_shadow
from polyana.constraints.forms import Forms, to_system
from polyana.constraints.region import Conjunction
from polyana.constraints.rows import Row, System, cancelled, combined, opposite, selected, unit
from polyana.constraints.steps import Steps

_MOST_ROWS = 40  # past this, a shadow is worth pruning


class Stride(NamedTuple):
    """`row mod modulus <= width`."""

    row: Row
    modulus: int
    width: int


class Scan(NamedTuple):
    given: int
    bounds: list[list[Row]]
    strides: list[list[Stride]]


class Space(NamedTuple):
    """The instances of a reference, with a column for each index and each division."""

    system: System
    times: tuple[Row, ...]
    cell: tuple[Row, ...]


@lru_cache(maxsize=256)
def space_of(where: Conjunction, times: tuple[Linear, ...], cell: tuple[Linear, ...]) -> Space:
    equalities, inequalities = Forms.paired(where)
    outputs = [*times, *cell]
    dims = [Dim(i) for i in range(len(times))]
    system = to_system(dims, Forms([*outputs, *equalities], inequalities))
    rows, domain = system.equalities[: len(outputs)], system.equalities[len(outputs) :]
    system = _without_redundancy(system.num_columns, tuple(domain), tuple(system.inequalities))
    return Space(system, tuple(rows[: len(times)]), tuple(rows[len(times) :]))


@lru_cache(maxsize=256)
def _without_redundancy(width: int, equalities: tuple[Row, ...], rest: tuple[Row, ...]) -> System:
    _, kept, bounds = irredundant(System(width, equalities, rest), Steps())
    return System(width, tuple(kept), tuple(bounds))


def scan_of(system: System, given: int = 0) -> Scan:
    size = system.num_columns
    scan, steps = Scan(given, [[] for _ in range(size)], [[] for _ in range(size)]), Steps()
    for column in reversed(range(size)):
        rows = system.as_inequalities()
        scan.bounds[column] = [row for row in rows if row[column] and _last(row) == column]
        if column > given:
            for stride in _strides(rows, column):
                if stride.width < stride.modulus - 1 and any(stride.row[:-1]):
                    scan.strides[_last(stride.row)].append(stride)
            system = real_shadow(system, column, steps)
            if len(system.inequalities) > _MOST_ROWS:
                system = irredundant(system, Steps())
    if size and any(not any(row[:-1]) and row[-1] < 0 for row in system.inequalities):
        scan.bounds[0] = [unit(size, 0, 1, -1), unit(size, 0, -1)]
    return scan


def _last(row: Row) -> int:
    return max(column for column, entry in enumerate(row[:-1]) if entry)


def _strides(rows: Sequence[Row], column: int) -> Iterator[Stride]:
    """For each pair of rows that says `0 <= f - modulus * x <= width` and so fixes the column."""
    constants = {row[:-1]: row[-1] for row in sorted(rows, reverse=True)}
    for key, constant in constants.items():
        facing = constants.get(opposite(key)) if key[column] < 0 else None
        if facing is not None and constant + facing < -key[column]:
            rest = (*key[:column], 0, *key[column + 1 :], constant)
            yield Stride(rest, -key[column], constant + facing)


def _image(space: Space, outputs: Sequence[Row], ranged: int) -> System:
    """The values of some outputs. The one at `ranged` gives way to the ends of a range around it.

    Columns that cannot be eliminated exactly come last.
    """
    count, size = len(outputs) + 1, len(outputs) + 1 + space.system.num_columns
    equalities, inequalities = [], []
    for position, output in enumerate(outputs):
        wide, column = (*[0] * count, *output), position + (position > ranged)
        gap = combined(wide, 1, unit(size, column), -1)
        if position == ranged:
            inequalities += [gap, combined(unit(size, column + 1), 1, wide, -1)]
        else:
            equalities.append(gap)
    system = space.system.select([*[None] * count, *range(size - count)])
    return projected(system.meet(System(size, equalities, inequalities)), count, Steps())


def previous_scan(space: Space) -> Scan:
    """Given a row of cells, as all its subscripts but the last and a range of that: the times."""
    rank = len(space.cell)
    return scan_of(_image(space, space.cell + space.times, rank - 1), rank + 1)


def window_scan(space: Space, depth: int) -> Scan:
    """Given the times of `depth` outer loops, and a range of the next one's: the cells."""
    times = (*space.times, (0,) * (space.system.num_columns + 1))[: depth + 1]
    return scan_of(_image(space, times + space.cell, depth), depth + 2)


class Instances(NamedTuple):
    """A space reordered for drawing points. Its `free` leading columns fix the others.

    `stride` is how many cells the access moves, forward in time, along the last free column.
    """

    space: Space
    free: System
    stride: int


def instances_of(space: Space, radices: Sequence[int]) -> Instances:
    free, fixed, pivots = _free_columns(space.system)
    address, *times = [(0,) * (space.system.num_columns + 1), *space.times]
    for row, radix in zip(space.cell, radices):
        address = combined(address, 1, row, radix)
    for column, pivot in pivots:
        address, *times = (cancelled(row, pivot, column) for row in (address, *times))
    order = [column for column in range(space.system.num_columns) if column not in fixed]
    stride = 0
    if moving := [column for column in order if address[column]]:
        order.remove(last := min(moving, key=lambda column: (abs(address[column]), -column)))
        order.append(last)
        forward = next((row[last] > 0 for row in reversed(times) if row[last]), True)
        stride = address[last] if forward else -address[last]
    columns = [*order, *reversed(fixed)]
    rows = [tuple(selected(row, columns) for row in group) for group in space[1:]]
    return Instances(Space(space.system.select(columns), *rows), free.select(order), stride)


@lru_cache(maxsize=256)
def _free_columns(system: System) -> tuple[System, list[int], list[tuple[int, Row]]]:
    """Without the columns that others fix, such as the number of a tile: as many points."""
    fixed: list[int] = []
    pivots, steps = [], Steps()
    waiting = list(range(system.num_columns))
    while waiting:
        column = waiting.pop(0)
        if not any(_strides(system.as_inequalities(), column)):
            continue
        shadow = real_shadow(system, column, steps)
        if is_exact_shadow(system, shadow, column, steps):
            pivots += [(column, row) for row in system.equalities if abs(row[column]) == 1][:1]
            fixed.append(column)
            system = irredundant(shadow, Steps())
            waiting = [x for x in range(system.num_columns) if x not in fixed]
    return system, fixed, pivots
