"""From the IR's regions of forms to constraint systems."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from polyana.affine.expr import AffineExpr, Dim, FloorDiv
from polyana.affine.linear import Linear, division_of
from polyana.budget import check_limit
from polyana.constraints.flat import FlatAffineConstraints, from_forms
from polyana.constraints.forms import Forms
from polyana.constraints.region import Conjunction, Region
from polyana.constraints.union import PointSet, Relation, union_of


@cache
def dim_form(position: int) -> Linear:
    return Linear.atom(Dim(position))


def equal(first: Linear, second: Linear) -> Conjunction:
    return first.minus(second), second.minus(first)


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


def _system(
    forms: Conjunction, dims: Sequence[str], symbols: Sequence[str]
) -> FlatAffineConstraints:
    system = from_forms(dims, symbols, *Forms.paired(forms))
    check_limit("divisions", system.num_locals, "the number of divisions in one system")
    return system


def points_of(region: Region, dims: Sequence[str], symbols: Sequence[str]) -> PointSet:
    """The region as constraints, with these names for its columns."""
    return union_of([_system(forms, dims, symbols) for forms in region], dims, symbols)


def relation_of(
    region: Region,
    source_dims: Sequence[str],
    target_dims: Sequence[str],
    symbols: Sequence[str],
    source_name: str = "",
    target_name: str = "",
) -> Relation:
    dims = (*source_dims, *target_dims)
    pieces = tuple(_system(forms, dims, symbols) for forms in region)
    return Relation(pieces, dims, tuple(symbols), len(source_dims), source_name, target_name)


def anonymous(region: Region, num_dims: int, symbols: Sequence[str]) -> PointSet:
    return points_of(region, [f"d{i}" for i in range(num_dims)], symbols)
