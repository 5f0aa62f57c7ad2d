"""The accesses of a sized kernel as convex pieces, each with its time and its cell."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.analysis.locality.layout import Placed, SizedKernel
from polyana.analysis.model import AccessModel, StatementModel
from polyana.analysis.regions import dim_form
from polyana.constraints.region import Conjunction, bounds_in, intersect, pruned, subtract
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Span


class Reference(NamedTuple):
    """An instance runs at the time `places[0], times[0], places[1], ..., places[-1]`."""

    statement: str
    where: Conjunction
    places: tuple[int, ...]
    times: tuple[Linear, ...]
    cell: tuple[Linear, ...]
    exact: bool


class Touched(NamedTuple):
    """An array with its references. A cell lies `sum(cell * radices)` cells from a line's start."""

    name: str
    radices: tuple[int, ...]
    per_line: int
    references: list[Reference]


def touched_arrays(kernel: SizedKernel) -> list[Touched]:
    found: dict[str, list[Reference]] = {name: [] for name in kernel.arrays}
    entered: dict[object, int] = {}  # numbers that rise in source order
    for statement in kernel.model.statements:
        outer = [entered.setdefault(loop, len(entered)) for loop in statement.loops]
        for access in statement.accesses:
            if access.array in found:
                places = *outer, entered.setdefault(access, len(entered))
                found[access.array] += _pieces(statement, access, places)
    return [
        _with_rows(_aligned(name, kernel.arrays[name], kernel.line_bytes, references))
        for name, references in found.items()
        if references
    ]


def _pieces(
    statement: StatementModel, access: AccessModel, places: tuple[int, ...]
) -> Iterator[Reference]:
    loops = enumerate(statement.loops)
    times = tuple(dim_form(d).times(1 if loop.node.step > 0 else -1) for d, loop in loops)
    seen: dict[object, tuple[Conjunction, ...]] = {}
    for where, intervals in access.cases:
        cell = tuple(x[0] for x in intervals[access.private_depth :] if x)
        spans = any(isinstance(x, Span) for x in access.ref.subscripts)
        if spans or len(cell) < len(access.ref.subscripts) or access.strides:
            raise UnsupportedError(
                f"{statement.node.location}: the cells of {access.ref} are not affine, so misses "
                "cannot be predicted; simulate_cache finds them, given the data"
            )
        # A reference that stands in both arms of a test has cases that overlap.
        parts = subtract((where,), seen[cell]) if cell in seen else (where,)
        seen[cell] = (*seen.get(cell, ()), where)
        for part in pruned(parts):
            yield Reference(statement.name, part, places, times, cell, access.exact)


def _aligned(name: str, placed: Placed, line_bytes: int, references: list[Reference]) -> Touched:
    """With no negative subscript, and each cell at its old place on a line."""
    per_line = line_bytes // placed.item_bytes
    shift = -(placed.first // per_line) * per_line
    moved, checked = [], all(x.exact for x in references)
    for x in references:
        cell = x.cell[0].shifted(shift), *x.cell[1:]
        # An access under a test of data counts as made, though not outside its array.
        ends = zip(cell, (placed.first + shift + placed.shape[0], *placed.shape[1:]))
        inside = [form for at, end in ends for form in (at, at.negated().shifted(end))]
        moved.append(x._replace(cell=cell, where=x.where if checked else (*x.where, *inside)))
    return Touched(name, placed.radices, per_line, moved)


def _with_rows(array: Touched) -> Touched:
    """`A[1000 * i + j]` as `A[i, j]`, in which a column is convex."""
    factors = {abs(c) for x in array.references for _, c in x.cell[0].terms} - {1}
    for width in sorted(factors):
        parts = [_in_rows(x, width) for x in array.references]
        if all(parts):
            radices, references = (array.radices[0] * width, *array.radices), [*chain(*parts)]
            return _with_rows(array._replace(radices=radices, references=references))
    return array


def _in_rows(reference: Reference, width: int) -> list[Reference]:
    """A piece for each row that the rest of the subscript reaches, if that is three at most."""
    form, *others = reference.cell
    row = Linear(tuple((atom, c // width) for atom, c in form.terms if c % width == 0))
    rest = form.plus(row, -width)
    least, greatest = bounds_in((reference.where,), rest) or (0, 0)
    if least is None or greatest is None or greatest // width - least // width > 2:
        return []
    pieces = []
    for offset in range(least // width, greatest // width + 1):
        column = rest.shifted(-offset * width)
        for where in intersect((reference.where,), ((column, column.negated().shifted(width)),)):
            cell = row.shifted(offset), column, *others
            pieces.append(reference._replace(where=where, cell=cell))
    return pieces
