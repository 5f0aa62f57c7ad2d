"""Questions about the points of one set, for all parameter values together."""

from __future__ import annotations

from collections.abc import Sequence

from polyana.affine.interval import Bounds
from polyana.constraints.union import PointSet
from polyana.isl.context import budgeted
from polyana.isl.library import PARAM, SET, isl
from polyana.isl.matrices import from_set, number, to_set


def without_parameters(points: isl.Set) -> isl.Set:
    """The set with its parameters as further dims, after its own."""
    return points.move_dims(SET, points.dim(SET), PARAM, 0, points.dim(PARAM))


def at_any_sizes(points: isl.Set) -> isl.Set:
    """A superset, without the constraints on parameters alone.

    Storage is sized from this. Under `N <= 100000`, a row should still have `N` cells.
    """
    return points.gist_params(points.params())


def coordinate(points: isl.Set, position: int) -> isl.Aff:
    return isl.Aff.var_on_domain(isl.LocalSpace.from_space(points.get_space()), SET, position)


def range_of(points: isl.Set, objective: isl.Aff) -> Bounds:
    """The least and greatest value over a set that is not empty; None where unbounded."""
    return number(points.min_val(objective)), number(points.max_val(objective))


@budgeted()
def parameters_of(points: PointSet) -> PointSet:
    """The parameter values at which there is a point, as a set with no dims."""
    return from_set(isl.Set.from_params(to_set(points).params().coalesce()))


@budgeted()
def cover_of(points: PointSet) -> PointSet:
    """One polyhedron without divisions that holds all the points."""
    return from_set(isl.Set.from_basic_set(to_set(points).remove_divs().simple_hull()))


@budgeted()
def smallest_point(
    points: PointSet, avoid: Sequence[PointSet] = ()
) -> tuple[list[int], list[int]] | None:
    """The dims and symbols of a point that a person can check; None if there is none."""
    return smallest_in(to_set(points), avoid)


def smallest_in(
    points: isl.Set, avoid: Sequence[PointSet] = ()
) -> tuple[list[int], list[int]] | None:
    """Parameters are not negative where possible, with the least sum; then dims are near 0.

    They stay out of the first set in `avoid` that leaves a point.
    """
    for sizes in avoid:
        allowed = points.intersect_params(to_set(sizes).params().complement())
        if not allowed.is_empty():
            points = allowed
            break
    num_dims = points.dim(SET)
    rest = without_parameters(points.flatten())
    if rest.is_empty():
        return None
    dims, symbols = range(num_dims), range(num_dims, rest.dim(SET))
    size = isl.Aff.zero_on_domain(isl.LocalSpace.from_space(rest.get_space()))
    zero = size
    for position in symbols:
        rest, magnitude = _with_one_sign(rest, position, zero)
        size = size.add(magnitude)
    rest = _at_least_value(rest, size, zero)
    for position in (*symbols, *dims):
        rest = _at_least_value(*_with_one_sign(rest, position, zero), zero)
    point = rest.sample_point()
    values = [point.get_coordinate_val(SET, i).to_python() for i in range(rest.dim(SET))]
    return values[:num_dims], values[num_dims:]


def _with_one_sign(points: isl.Set, position: int, zero: isl.Aff) -> tuple[isl.Set, isl.Aff]:
    """The points where a dim is not negative, if there are any, and that dim's magnitude."""
    x = coordinate(points, position)
    nonnegative = points.intersect(x.ge_set(zero))
    return (points, x.neg()) if nonnegative.is_empty() else (nonnegative, x)


def _at_least_value(points: isl.Set, objective: isl.Aff, zero: isl.Aff) -> isl.Set:
    return points.intersect(objective.eq_set(zero.add_constant_val(points.min_val(objective))))
