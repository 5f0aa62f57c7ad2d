"""Boxes from constraints: one that holds a set, and the one that equals it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

from polyana.affine.expr import AffineExpr, Dim
from polyana.affine.linear import Linear
from polyana.constraints.bounds import column_bounds
from polyana.constraints.box import HyperRectangularSet
from polyana.constraints.flat import FlatAffineConstraints, from_forms
from polyana.constraints.forms import form_of, meanings_of, satisfiable, unknown_columns
from polyana.constraints.points import Points
from polyana.constraints.solver import has_point
from polyana.constraints.steps import Steps
from polyana.constraints.union import union
from polyana.errors import InvalidArgumentError, UnsupportedError


def bounding_box(*sets: Points) -> HyperRectangularSet:
    """A box that holds every point of `sets`.

    A bound of one piece need not hold for the others, but it suggests a slope in the symbols.
    Each such slope, and the constant one, is pushed up against the union as a whole.
    """
    points, steps = union(*sets), Steps()
    dims, symbols = points.dim_names, points.symbol_names
    systems = [piece._system for piece in points.pieces if has_point(piece._system, steps)]
    if not systems:
        never = from_forms((), symbols, (), [Linear((), -1)])
        return HyperRectangularSet([0] * len(dims), [-1] * len(dims), never, dims, symbols)
    known = dict(list(enumerate(points._variables))[len(dims) :])

    def touching(dim: int, side: int, suggested: Iterable[Linear]) -> Iterator[AffineExpr]:
        for terms in dict.fromkeys([*(bound.terms for bound in suggested), ()]):
            offset = points._range_of(Linear.atom(Dim(dim)).minus(Linear(terms)), steps)[side]
            if offset is not None:
                yield Linear(terms, offset).to_expr()

    lower, upper = [], []
    for dim in range(len(dims)):
        found = [column_bounds(system, dim, known, steps) for system in systems]
        lower.append([*touching(dim, 0, (bound for each in found for bound in each[0]))])
        upper.append([*touching(dim, 1, (bound for each in found for bound in each[1]))])

    meanings = meanings_of(systems[0], known.items())
    rows = [row for row in systems[0].as_inequalities() if not unknown_columns(row, meanings)]
    shared = [
        form
        for form in (form_of(row, meanings) for row in rows)
        if not any(satisfiable(s, points._variables, [form.negated()], steps) for s in systems)
    ]
    return HyperRectangularSet(lower, upper, from_forms((), symbols, (), shared), dims, symbols)


def equal_box(constraints: FlatAffineConstraints) -> HyperRectangularSet:
    """The box that the rows on one dim or none describe, if the other rows cut nothing off it."""
    if not isinstance(constraints, FlatAffineConstraints):
        raise InvalidArgumentError(f"expected FlatAffineConstraints, not {constraints!r}")
    dims, symbols, steps = constraints.dim_names, constraints.symbol_names, Steps()
    lower: list[list[AffineExpr]] = [[] for _ in dims]
    upper: list[list[AffineExpr]] = [[] for _ in dims]
    assumed, oblique = [], []
    for form in constraints._forms(steps).as_inequalities():
        match [term for term in form.terms if not term[0].is_symbolic_or_constant]:
            case []:
                assumed.append(form)
            case [(Dim(position) as dim, factor)]:
                rest = form.plus(Linear.atom(dim), -factor)
                if factor > 0:
                    lower[position].append(rest.times(-1).ceildiv(factor).to_expr())
                else:
                    upper[position].append(rest.floordiv(-factor).to_expr())
            case _:
                oblique.append(form)
    box = HyperRectangularSet(lower, upper, from_forms((), symbols, (), assumed), dims, symbols)
    if oblique:
        box = box.intersect(bounding_box(constraints))
        with suppress(UnsupportedError):  # the check below decides whether this was needed
            box = box._assuming(
                constraints.project_out(0, len(dims))._forms(steps).as_inequalities()
            )
        system = box.to_constraints()._system
        if any(satisfiable(system, box._variables, [form.negated()], steps) for form in oblique):
            raise InvalidArgumentError(
                "found no box with exactly these points; bounding_box() gives one that holds them"
            )
    return box
