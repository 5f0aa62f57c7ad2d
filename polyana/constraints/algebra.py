"""Exact operations on sets of any kind, which are all lists of systems here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from polyana.affine.expr import AffineExpr, Dim
from polyana.affine.inputs import variables
from polyana.affine.interval import Bounds
from polyana.affine.linear import Conjunction, Linear
from polyana.budget import check_limit
from polyana.constraints import columns
from polyana.constraints.columns import Labelled
from polyana.constraints.conjunction import irredundant
from polyana.constraints.forms import Forms, form_of, meanings_of, to_system
from polyana.constraints.names import Names
from polyana.constraints.optimum import hull, value_range
from polyana.constraints.parametric import Solution, least_points, without_locals
from polyana.constraints.region import Region, intersect, outside, subtract, where
from polyana.constraints.rows import System, selected
from polyana.constraints.solver import has_point
from polyana.constraints.steps import Steps
from polyana.errors import InvalidArgumentError


class UnboundedError(InvalidArgumentError):
    """A set that has no end, for some value of its parameters, where the answer needs one."""

    def __init__(self, what: str = "the set", lacks: str = "count") -> None:
        super().__init__(f"{what} is unbounded, so it has no {lacks}; bound each dim on both sides")


class Pieces(NamedTuple):
    """The points of any of `systems`. The columns of each are the dims, the symbols, its locals."""

    dims: Names
    symbols: Names
    systems: Sequence[System]

    @staticmethod
    def of(piece: Labelled) -> Pieces:
        return Pieces(piece.dims, piece.symbols, [piece.system])

    @property
    def variables(self) -> list[AffineExpr]:
        return variables(len(self.dims), len(self.symbols))

    @property
    def space(self) -> Labelled:
        """Every point of the same dims and symbols."""
        return Labelled(self.dims, self.symbols, System(len(self.dims + self.symbols)))

    def each(self) -> list[Labelled]:
        return [Labelled(self.dims, self.symbols, system) for system in self.systems]

    def placed(self, dims: Names, places: Sequence[int]) -> Pieces:
        """Each dim moved to its place among new ones."""
        places = [*places, *range(len(dims), len(dims + self.symbols))]
        moved = [columns.placed(piece, dims, self.symbols, places) for piece in self.each()]
        return Pieces(dims, self.symbols, [piece.system for piece in moved])


def in_common_space(*sets: Pieces) -> list[Pieces]:
    """All with the dims of the first, matched by position, and with the symbols of all."""
    if all(each[:2] == sets[0][:2] for each in sets):
        return list(sets)
    space = reduce(columns.intersection, (each.space for each in sets))
    moved = ([columns.in_common_space(space, x)[1].system for x in each.each()] for each in sets)
    return [Pieces(space.dims, space.symbols, systems) for systems in moved]


def intersection(first: Pieces, second: Pieces) -> Pieces:
    first, second = in_common_space(first, second)
    check_limit("cases", len(first.systems) * len(second.systems), "the number of pieces")
    systems = [a.join(b, first.space.num_named) for a in first.systems for b in second.systems]
    if len(systems) > 1:
        steps = Steps()
        systems = [system for system in systems if has_point(system, steps)]
    return first._replace(systems=systems)


def union(*sets: Pieces) -> Pieces:
    first, *_ = aligned = in_common_space(*sets)
    return first._replace(systems=[system for each in aligned for system in each.systems])


def project_out(points: Pieces, span: range) -> Pieces:
    steps, (dims, symbols, _) = Steps(), columns.hidden(points.space, span)
    return Pieces(
        dims, symbols, [columns.project_out(x, span, steps).system for x in points.each()]
    )


def bounds_of(points: Pieces, form: Linear, steps: Steps) -> Bounds | None:
    """The least and the greatest value of a form; None if there is no point."""
    shared = points.space.num_named
    width, _, (objective, *divisions) = to_system(points.variables, Forms((), [form]))
    ranges = []
    for piece in points.systems:
        padded = selected(objective, [*range(width), *[None] * (piece.num_columns - shared)])
        both = System(width, (), divisions).join(piece, shared) if divisions else piece
        ranges.append(value_range(both, padded, steps))
    return hull(ranges)


def difference(first: Pieces, second: Pieces) -> Pieces:
    first, second = in_common_space(first, second)
    systems = []
    for forms, atoms in _outside(first, second, steps := Steps()):
        system = to_system(atoms, Forms.paired(irredundant(forms, steps=steps)))
        systems.append(system.without_unused(first.space.num_named))
        check_limit("cases", len(systems), "the number of pieces of a difference")
    return first._replace(systems=systems)


def is_subset(first: Pieces, second: Pieces) -> bool:
    first, second = in_common_space(first, second)
    return next(_outside(first, second, Steps()), None) is None


def _outside(
    first: Pieces, second: Pieces, steps: Steps
) -> Iterator[tuple[Conjunction, list[AffineExpr]]]:
    """The parts of a difference, each with the atoms that stand for its columns.

    Only the second set is negated, so only its locals must become floors. Those of the first that
    are not floors already stand as further dims.
    """
    named = first.variables
    mine = [system for system in first.systems if system not in second.systems]
    region = tuple(
        x for other in second.systems if mine for x in without_locals(other, named, steps)
    )
    for system in mine:
        meanings = meanings_of(system, enumerate(named))
        unknown = [column for column in range(system.num_columns) if column not in meanings]
        extra = [Dim(len(first.dims) + i) for i in range(len(unknown))]
        meanings |= dict(zip(unknown, map(Linear.atom, extra)))
        part = where(*(form_of(row, meanings) for row in system.as_inequalities()))
        yield from ((forms, [*named, *extra]) for forms in outside(part, region, steps))


def extreme(points: Pieces, sign: int, fixed: int = 0) -> Pieces:
    """The least (`sign` 1) or greatest (-1) point, for each value of `fixed` dims and symbols."""
    atoms, num_dims, steps = points.variables, len(points.dims), Steps()
    given, free = [*range(fixed), *range(num_dims, len(atoms))], range(fixed, num_dims)
    best: list[Solution] = []
    for system in points.systems:
        system = system.select([*given, *free, *range(len(atoms), system.num_columns)])
        system = system.mirrored(range(len(given), len(atoms))) if sign < 0 else system
        found = least_points(system, [atoms[column] for column in given], len(free), steps)
        best = _unbeaten(best, found, False, steps) + _unbeaten(found, best, True, steps)
        check_limit("cases", len(best), "the number of cases of this optimum")
    if any(len(case.values) < len(free) for case in best):
        raise UnboundedError(lacks="least point" if sign > 0 else "greatest point")
    systems = []
    for forms, values in best:
        at = [Linear.atom(Dim(dim)).plus(value, -sign) for dim, value in zip(free, values)]
        equalities, inequalities = Forms.paired(irredundant(forms, steps=steps))
        systems.append(to_system(atoms, Forms([*at, *equalities], inequalities)))
    return points._replace(systems=systems)


def _unbeaten(
    cases: Sequence[Solution], rivals: Sequence[Solution], ties_lose: bool, steps: Steps
) -> list[Solution]:
    """The parts of `cases` in which no rival has an earlier point."""

    def beaten(case: Solution, rival: Solution) -> Region:
        earlier: Region = ()
        same: Conjunction = ()
        for mine, theirs in zip(case.values, rival.values):
            earlier += where(*same, mine.minus(theirs).shifted(-1))
            same += mine.minus(theirs), theirs.minus(mine)
        # Values that stop sooner go on without bound, so they are the earlier ones.
        if len(rival.values) < len(case.values) + ties_lose:
            earlier += where(*same)
        return intersect((rival.where,), earlier)

    return [
        Solution(part, case.values)
        for case in cases
        for part in subtract((case.where,), sum((beaten(case, x) for x in rivals), ()), steps)
    ]
