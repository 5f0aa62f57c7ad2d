"""Small tools for the model's regions, whose dims are loop indices."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, lru_cache

from polyana.affine.expr import AffineExpr, Dim, FloorDiv
from polyana.affine.linear import Linear, division_of
from polyana.constraints.region import Conjunction, Region
from polyana.constraints.union import PointSet
from polyana.constraints.union import points_of as points_of
from polyana.constraints.union import relation_of as relation_of


@cache
def dim_form(position: int) -> Linear:
    return Linear.atom(Dim(position))


def equal(first: Linear, second: Linear) -> Conjunction:
    return first.minus(second), second.minus(first)


@lru_cache(maxsize=1024)
def moved(form: Linear, offset: int) -> Linear:
    """The form with each dim `offset` positions later."""

    def move(atom: AffineExpr) -> Linear:
        if isinstance(atom, FloorDiv):
            numerator, divisor = division_of(atom)
            return moved(numerator, offset).floordiv(divisor)
        return dim_form(atom.position + offset) if isinstance(atom, Dim) else Linear.atom(atom)

    result = Linear((), form.constant)
    for atom, coefficient in form.terms:
        result = result.plus(move(atom), coefficient)
    return result


def anonymous(region: Region, num_dims: int, symbols: Sequence[str]) -> PointSet:
    return points_of(region, [f"d{i}" for i in range(num_dims)], symbols)
