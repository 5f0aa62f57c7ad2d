"""The many forms in which users may hand over a set of points."""

from __future__ import annotations

from polyana.affine.integer_set import IntegerSet
from polyana.affine.values import IntegerValueSet
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.points import Points
from polyana.constraints.union import ConstraintUnion, PointSet, union
from polyana.isl.convert import from_isl, is_isl_object


def as_point_set(x: object) -> PointSet | None:
    """A system or a union with the same points, or None if `x` is no set.

    A list of sets stands for their union.
    """
    if isinstance(x, IntegerSet | IntegerValueSet):
        return FlatAffineConstraints.from_integer_set(x)
    if isinstance(x, Points):
        return union(x)
    if isinstance(x, list | tuple) and all(isinstance(part, Points) for part in x):
        return union(*x) if x else ConstraintUnion((), (), ())
    return from_isl(x) if is_isl_object(x) else None
