"""Finding an integer point, or proving that there is none.

What `presolve` leaves is solved after Lenstra. A linear program per inequality finds its
width: how far the polyhedron reaches from it.

Inequalities of infinite width cannot make a system empty. One ray moves away from all of them
and along all of the others, so a point of the others, moved far enough, satisfies them too.

With each of the others scaled to the same width, the polytope is round. In a lattice basis
reduced for that shape, either the last coordinate has few values, or lattice points are so
dense that the middle slice holds one. So the number of slices depends on the numbers of rows
and columns, and not on the size of the coefficients.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyana.constraints.lattice import reduced_basis
from polyana.constraints.presolve import presolve
from polyana.constraints.rows import Row, System, combined, dot, negated, tightened, unit
from polyana.constraints.simplex import Simplex
from polyana.constraints.steps import Steps


def find_point(system: System, steps: Steps) -> Row | None:
    """A value for each column that satisfies every row, or None if there is none."""
    presolved = presolve(system, steps, whole=False)
    if presolved is None:
        return None
    point = _search(presolved.system, steps)
    return None if point is None else presolved.restore(point)


def has_point(system: System, steps: Steps) -> bool:
    presolved = presolve(system, steps, whole=False)
    return presolved is not None and _search(presolved.system, steps) is not None


def implies(system: System, inequality: Row, steps: Steps) -> bool:
    """Whether `inequality` holds at every integer point."""
    return not has_point(system.where(negated(inequality)), steps)


def _search(system: System, steps: Steps) -> Row | None:
    """A point of a system of inequalities."""
    num_columns, _, rows = system
    origin = ray = (0,) * num_columns
    if all(row[-1] >= 0 for row in rows):
        return origin
    simplex = Simplex(num_columns, rows, steps)
    if not simplex.is_feasible:
        return None
    widths: dict[Row, int] = {}
    for row in rows:
        if (vertex := simplex.integer_vertex()) is not None:
            return vertex
        if dot(row, ray) > 0:
            continue
        width = simplex.maximum(row)
        if width is None:
            ray = combined(ray, 1, tightened((*simplex.ray, 0)), 1)
        elif width == 0:
            return find_point(System(num_columns, [row], rows), steps)
        else:
            widths[row] = width
    point = _search_slices(widths, steps) if widths else origin
    return None if point is None else _moved_inside(point, ray, rows)


def _search_slices(widths: dict[Row, int], steps: Steps) -> Row | None:
    """A point of inequalities that all have a finite, positive width."""
    widest = max(widths.values())
    scaled = [tuple(a * (widest // width) for a in row[:-1]) for row, width in widths.items()]
    basis = reduced_basis(scaled, steps)
    rank = len(basis)
    rows = [(*(dot(row, vector) for vector in basis), row[-1]) for row in widths]
    simplex = Simplex(rank, rows, steps)
    below, above = (simplex.maximum(unit(rank, rank - 1, sign)) for sign in (-1, 1))
    assert below is not None and above is not None  # the rows have full rank and finite widths
    for value in _from_the_middle(-below, above):
        point = find_point(System(rank, [unit(rank, rank - 1, 1, -value)], rows), steps)
        if point is not None:
            return tuple(dot(point, entries) for entries in zip(*basis))
    return None


def _from_the_middle(least: int, greatest: int) -> Iterator[int]:
    middle = (least + greatest) // 2
    for turn in range(1, greatest - least + 2):
        yield middle + turn // 2 * (-1 if turn % 2 else 1)


def _moved_inside(point: Row, ray: Row, rows: Sequence[Row]) -> Row:
    slacks = [(dot(row, (*point, 1)), row) for row in rows]
    distances = [-(slack // dot(row, ray)) for slack, row in slacks if slack < 0]
    return combined(point, 1, ray, max(distances, default=0))
