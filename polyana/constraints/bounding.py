"""The bounds of boxes from constraints: of one that holds a set, and of one inside its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from math import inf
from typing import NamedTuple

from polyana.affine.expr import Dim
from polyana.affine.interval import Bounds, Interval
from polyana.affine.linear import Linear
from polyana.constraints.algebra import Pieces, bounds_of
from polyana.constraints.bounds import column_bounds
from polyana.constraints.forms import form_of, meanings_of, satisfiable, unknown_columns
from polyana.constraints.solver import has_point
from polyana.constraints.steps import Steps


class Sides(NamedTuple):
    """The lower and the upper bounds of each dim, and forms in the symbols that are `>= 0`."""

    lower: list[list[Linear]]
    upper: list[list[Linear]]
    assumed: list[Linear]

    def at(self, symbols: Callable[[int], int]) -> list[Interval] | None:
        """The values of each dim at these values of the symbols; None where `assumed` fails."""
        if any(form.at(symbols) < 0 for form in self.assumed):
            return None
        return [
            Interval(
                max([bound.at(symbols) for bound in lower], default=-inf),
                min([bound.at(symbols) for bound in upper], default=inf),
            )
            for lower, upper in zip(self.lower, self.upper)
        ]


def sides_around(points: Pieces) -> Sides:
    """A box that holds every point.

    A bound of one piece need not hold for the others, but it suggests a slope in the symbols.
    Each such slope, and the constant one, is pushed up against the union as a whole.
    """
    steps, dims = Steps(), range(len(points.dims))
    systems = [system for system in points.systems if has_point(system, steps)]
    if not systems:
        return Sides([[Linear()] for _ in dims], [[Linear((), -1)] for _ in dims], [Linear((), -1)])
    known = dict(list(enumerate(points.variables))[len(dims) :])

    @cache
    def range_of(form: Linear) -> Bounds | None:
        return bounds_of(points, form, steps)

    def touching(dim: int, side: int, suggested: Iterable[Linear]) -> Iterator[Linear]:
        for terms in dict.fromkeys([*(bound.terms for bound in suggested), ()]):
            offsets = range_of(Linear.atom(Dim(dim)).minus(Linear(terms)))
            if offsets and (offset := offsets[side]) is not None:
                yield Linear(terms, offset)

    lower, upper = [], []
    for dim in dims:
        found = [column_bounds(system, dim, known, steps) for system in systems]
        lower.append([*touching(dim, 0, (bound for each in found for bound in each[0]))])
        upper.append([*touching(dim, 1, (bound for each in found for bound in each[1]))])

    meanings = meanings_of(systems[0], known.items())
    rows = [row for row in systems[0].as_inequalities() if not unknown_columns(row, meanings)]
    shared = [
        form
        for form in (form_of(row, meanings) for row in rows)
        if not any(satisfiable(s, points.variables, [form.negated()], steps) for s in systems)
    ]
    return Sides(lower, upper, shared)


def written_sides(forms: Sequence[Linear], num_dims: int) -> tuple[Sides, list[Linear]]:
    """The box that the forms on one dim or none describe, and the other forms."""
    sides = Sides([[] for _ in range(num_dims)], [[] for _ in range(num_dims)], [])
    oblique = []
    for form in forms:
        match [term for term in form.terms if not term[0].is_symbolic_or_constant]:
            case []:
                sides.assumed.append(form)
            case [(Dim(position), factor)]:
                rest = Linear(form.terms[1:], form.constant)  # dims come first
                if factor > 0:
                    bound = rest.times(-1)
                    sides.lower[position].append(bound.ceildiv(factor) if factor > 1 else bound)
                else:
                    sides.upper[position].append(rest.floordiv(-factor) if factor < -1 else rest)
            case _:
                oblique.append(form)
    return sides, oblique
