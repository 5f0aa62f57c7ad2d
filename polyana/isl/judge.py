"""isl as a judge: functions and sets built by isl's own operations, with none of our algebra.

Dims and symbols are all plain variables here, by position. These objects live only for the
length of one cross-check, in the thread that made them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from polyana.affine.expr import AffineExpr, Constant, Dim, Variable
from polyana.constraints.union import PointSet
from polyana.errors import UnsupportedError
from polyana.isl.context import budgeted
from polyana.isl.library import SET, isl
from polyana.isl.matrices import number, set_space, to_set, value
from polyana.isl.values import without_parameters

Point = tuple[int, ...]

_MOST_DIVISIONS = 64  # isl's budget counts steps, and past this each one is slow
_TOTAL: dict[str, Callable[..., isl.PwAff]] = {
    "+": lambda a, b: a.add(b),
    "-": lambda a, b: a.sub(b),
    "neg": lambda a: a.neg(),
    "abs": lambda a: a.max(a.neg()),
    "min": lambda *operands: reduce(isl.PwAff.min, operands),
    "max": lambda *operands: reduce(isl.PwAff.max, operands),
}
_BY_CONSTANT: dict[str, Callable[[isl.PwAff, isl.PwAff], isl.PwAff]] = {
    "floordiv": lambda a, b: a.div(b).floor(),
    "ceildiv": lambda a, b: a.div(b).ceil(),
    "mod": lambda a, b: a.sub(a.div(b).floor().mul(b)),
    "truncdiv": lambda a, b: a.tdiv_q(b),
    "rem": lambda a, b: a.tdiv_r(b),
}
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


class IslFunction(NamedTuple):
    """An integer function of the variables, affine piece by piece."""

    raw: isl.PwAff

    @budgeted()
    def apply(self, operation: str, *others: IslFunction | int) -> IslFunction:
        """An operation, by its name in the loop IR, on this function and `others`."""
        operands = [self.raw, *map(self._operand, others)]
        if operation in _TOTAL:
            return IslFunction(_TOTAL[operation](*operands))
        if operation == "*" and any(operand.is_cst() for operand in operands):
            return IslFunction(operands[0].mul(operands[1]))
        if operation in _BY_CONSTANT and _is_positive_constant(operands[1]):
            return IslFunction(_BY_CONSTANT[operation](*operands))
        raise UnsupportedError(f"isl cannot express this use of {operation}")

    @budgeted()
    def where(self, comparison: str, other: IslFunction | int) -> IslSet:
        """The points at which a comparison holds."""
        return IslSet(getattr(self.raw, f"{_COMPARISONS[comparison]}_set")(self._operand(other)))

    @budgeted()
    def choose(self, where: IslSet, otherwise: IslFunction) -> IslFunction:
        """This function in `where`, and the other one elsewhere."""
        here, there = self.raw.intersect_domain(where.raw), otherwise.raw.subtract_domain(where.raw)
        return IslFunction(here.union_add(there))

    @budgeted()
    def at(self, point: Point) -> int:
        found: int = self.raw.eval(_point(point)).to_python()
        return found

    def _operand(self, other: IslFunction | int) -> isl.PwAff:
        if isinstance(other, IslFunction):
            return other.raw
        return isl.PwAff.val_on_domain(isl.Set.universe(self.raw.get_domain_space()), value(other))


def _is_positive_constant(function: isl.PwAff) -> bool:
    return function.is_cst() and function.min_val().is_pos()


def _point(coordinates: Point) -> isl.Point:
    point = isl.Point.zero(set_space(len(coordinates), 0))
    for position, coordinate in enumerate(coordinates):
        point = point.set_coordinate_val(SET, position, value(coordinate))
    return point


def _coordinates(point: isl.Point, count: int) -> Point:
    return tuple([point.get_coordinate_val(SET, i).to_python() for i in range(count)])


class IslSet(NamedTuple):
    """A set of integer points."""

    raw: isl.Set

    @staticmethod
    @budgeted()
    def of(points: PointSet) -> IslSet:
        """Our rows as they stand: the dims, then the symbols."""
        return IslSet(without_parameters(to_set(points)))

    @staticmethod
    @budgeted()
    def universe(width: int) -> IslSet:
        return IslSet(isl.Set.universe(set_space(width, 0)))

    @property
    def width(self) -> int:
        return self.raw.dim(SET)

    @budgeted()
    def variable(self, position: int) -> IslFunction:
        space = isl.LocalSpace.from_space(self.raw.get_space())
        return IslFunction(isl.PwAff.var_on_domain(space, SET, position))

    @budgeted()
    def constant(self, integer: int) -> IslFunction:
        everywhere = isl.Set.universe(self.raw.get_space())
        return IslFunction(isl.PwAff.val_on_domain(everywhere, value(integer)))

    @budgeted()
    def function(self, expr: AffineExpr, num_dims: int) -> IslFunction:
        """An expression, node by node; its symbols follow the first `num_dims` variables."""
        if sum(getattr(node, "keyword", "+") not in "+*" for node in expr.walk()) > _MOST_DIVISIONS:
            raise UnsupportedError(f"isl is too slow on more than {_MOST_DIVISIONS} divisions")

        def leaf(node: AffineExpr) -> IslFunction:
            if isinstance(node, Constant):
                return self.constant(node.value)
            assert isinstance(node, Variable)
            return self.variable(node.position + (0 if isinstance(node, Dim) else num_dims))

        return expr.fold(leaf, lambda node, lhs, rhs: lhs.apply(node.keyword, rhs))

    @budgeted()
    def __and__(self, other: IslSet) -> IslSet:
        return IslSet(self.raw.intersect(other.raw))

    @budgeted()
    def __or__(self, other: IslSet) -> IslSet:
        return IslSet(self.raw.union(other.raw))

    @budgeted()
    def __sub__(self, other: IslSet) -> IslSet:
        return IslSet(self.raw.subtract(other.raw))

    @budgeted()
    def coalesced(self) -> IslSet:
        """The same points in fewer pieces."""
        return IslSet(self.raw.coalesce())

    @budgeted()
    def without(self, position: int, count: int = 1) -> IslSet:
        """The projection onto the other variables."""
        return IslSet(self.raw.project_out(SET, position, count))

    @budgeted()
    def with_free(self, position: int, count: int = 1) -> IslSet:
        """With more variables, on which there is no constraint."""
        return IslSet(self.raw.insert_dims(SET, position, count))

    @budgeted()
    def given(self, last: Sequence[int]) -> IslSet:
        """The values of the first variables, when the last ones have these."""
        points, first = self.raw, self.width - len(last)
        for offset, coordinate in enumerate(last):
            points = points.fix_val(SET, first + offset, value(coordinate))
        return IslSet(points.project_out(SET, first, len(last)))

    @budgeted()
    def sample(self) -> Point | None:
        point = self.raw.sample_point()
        return None if point.is_void() else _coordinates(point, self.width)

    @budgeted()
    def sample_outside(self, other: IslSet) -> Point | None:
        """A point of this set that the other lacks."""
        point = self.raw.subtract(other.raw).sample_point()
        return None if point.is_void() else _coordinates(point, self.width)

    @budgeted()
    def greatest(self, function: IslFunction) -> int | None:
        """The greatest value of a function with one piece, on a set with a point; or None."""
        return number(self.raw.max_val(function.raw.as_aff()))

    @budgeted()
    def points(self, most: int) -> list[Point]:
        """All the points, or `most` of them."""
        points, width, found = self.raw, self.width, list[Point]()
        if not points.is_bounded():  # isl enumerates only what is bounded
            for position, middle in enumerate(self.sample() or ()):
                points = points.lower_bound_val(SET, position, value(middle - 64 * most))
                points = points.upper_bound_val(SET, position, value(middle + 64 * most))

        def keep(point: isl.Point) -> isl.stat:
            found.append(_coordinates(point, width))
            return isl.stat.ok if len(found) < most else isl.stat.error  # the only way to stop

        try:
            points.foreach_point(keep)  # type: ignore[arg-type]
        except isl.Error:
            if len(found) < most:
                raise
        return found
