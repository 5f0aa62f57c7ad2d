"""Cross-checks of expressions, maps and integer sets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial, reduce
from operator import and_

from polyana.affine.expr import AffineExpr
from polyana.affine.inputs import variables
from polyana.affine.integer_set import IntegerSet
from polyana.affine.linear import linearize
from polyana.affine.map import AffineMap
from polyana.affine.parser import parse_expr
from polyana.affine.symbolic import from_sympy, to_sympy
from polyana.checking.evaluation import Point, formula_at, points_for, values_at
from polyana.checking.report import ENUMERATION, ISL, Comparison, Outcome, Outcomes, compare, equal
from polyana.checking.sets import AGREED, Check, same_sets
from polyana.constraints.flat import FlatAffineConstraints
from polyana.errors import UnsupportedError
from polyana.isl.judge import IslFunction, IslSet

_MOST_DIVISIONS = 500
_UNDEFINED = "undefined"
_FEW = 4  # points for sympy and isl to evaluate at, which they do slowly


class _Space:
    """The variables of some expressions, with points at which to compare them."""

    def __init__(
        self, exprs: Sequence[AffineExpr], num_dims: int, num_symbols: int, count: int
    ) -> None:
        self.num_dims = num_dims
        self.names = [str(variable) for variable in variables(num_dims, num_symbols)]
        self.points = points_for(exprs, num_dims, num_symbols, count)
        self.universe = IslSet.universe(len(self.names))

    def named(self, point: Point) -> dict[str, int]:
        return dict(zip(self.names, point))

    def split(self, point: Point) -> tuple[Point, Point]:
        return point[: self.num_dims], point[self.num_dims :]

    def in_isl(self, expr: AffineExpr) -> IslFunction:
        return self.universe.function(expr, self.num_dims)


class _Expression:
    """The answers about one expression, against its values as it is written."""

    def __init__(self, expr: AffineExpr, space: _Space, label: str = "") -> None:
        self.expr, self.space, self.label = expr, space, label
        values = zip(space.points, values_at(expr, space.num_dims, space.points))
        self.values = {point: value for point, value in values if value is not None}

    @cached_property
    def in_isl(self) -> IslFunction:
        return self.space.in_isl(self.expr)

    def all(self, simplify: Callable[[], AffineExpr]) -> list[Check]:
        def flatten() -> AffineExpr:
            if self.expr._divisions > _MOST_DIVISIONS:
                raise UnsupportedError("flattening this many divisions takes too long")
            return linearize(self.expr).to_expr()

        return [
            partial(self.rewrite, "simplify", simplify),
            *[partial(self.rewrite, "flattening", flatten)] * self.expr.is_pure_affine,
            self.evaluate,
            self.divisor,
            self.text,
            self.sympy,
        ]

    def rewrite(self, answer: str, make: Callable[[], AffineExpr]) -> Iterator[Comparison]:
        rewritten = cache(make)
        yield compare(answer + self.label, ISL, self.same_for_isl(rewritten))
        yield compare(answer + self.label, ENUMERATION, self.same_values(rewritten))

    def evaluate(self) -> Iterator[Comparison]:
        yield compare(f"evaluate{self.label}", ISL, self.evaluated_by_isl())
        yield compare(f"evaluate{self.label}", ENUMERATION, self.evaluated())

    def divisor(self) -> Iterator[Comparison]:
        answer, ours = f"largest_known_divisor{self.label}", cache(self.expr.largest_known_divisor)
        yield compare(answer, ISL, self.divides_for_isl(ours))
        yield compare(answer, ENUMERATION, self.divides(ours))

    def text(self) -> Iterator[Comparison]:
        cases = self.same_values(lambda: parse_expr(str(self.expr)))
        yield compare(f"text{self.label}", ENUMERATION, cases)

    def sympy(self) -> Iterator[Comparison]:
        yield compare(f"to_sympy and from_sympy{self.label}", ENUMERATION, self.through_sympy())

    def evaluated(self) -> Outcomes:
        for point, value in self.values.items():
            yield equal(self.space.named(point), self._ours(self.expr, point), value)

    def evaluated_by_isl(self) -> Outcomes:
        for point in list(self.values)[:_FEW]:
            yield equal(
                self.space.named(point), self._ours(self.expr, point), self.in_isl.at(point)
            )

    def same_values(self, rewritten: Callable[[], AffineExpr]) -> Outcomes:
        ours = values_at(rewritten(), self.space.num_dims, list(self.values))
        for (point, value), new in zip(self.values.items(), ours):
            yield equal(self.space.named(point), _UNDEFINED if new is None else new, value)

    def same_for_isl(self, rewritten: Callable[[], AffineExpr]) -> Outcomes:
        theirs, ours = self.in_isl, self.space.in_isl(rewritten())
        point = ours.apply("-", theirs).where("!=", 0).sample()
        if point is None:
            yield AGREED
        else:
            yield Outcome(self.space.named(point), ours.at(point), theirs.at(point), False)

    def divides(self, divisor: Callable[[], int]) -> Outcomes:
        for point, value in self.values.items():
            rest = value % divisor() if divisor() else value
            yield Outcome(self.space.named(point), divisor(), f"the value {value}", not rest)

    def divides_for_isl(self, divisor: Callable[[], int]) -> Outcomes:
        rest = self.in_isl.apply("mod", divisor()) if divisor() else self.in_isl
        point = rest.where("!=", 0).sample()
        if point is None:
            yield AGREED
        else:
            value = f"the value {self.in_isl.at(point)}"
            yield Outcome(self.space.named(point), divisor(), value, False)

    def through_sympy(self) -> Outcomes:
        if not self.values:
            return
        formula, names = to_sympy(self.expr), self.space.names
        for point, value in list(self.values.items())[:_FEW]:
            named = self.space.named(point)
            yield equal(named, formula_at(formula, named), value)
        dims, symbols = names[: self.space.num_dims], names[self.space.num_dims :]
        back = self.same_values(lambda: from_sympy(formula, dims, symbols))
        # sympy cancels factors whatever their sign, so what is left to divide by may be negative.
        yield from (case for case in back if case.ours != _UNDEFINED)

    def _ours(self, expr: AffineExpr, point: Point) -> int:
        return expr.evaluate(*self.space.split(point))


def expression_checks(
    expr: AffineExpr, num_dims: int, num_symbols: int, points: int
) -> list[Check]:
    return _Expression(expr, _Space([expr], num_dims, num_symbols, points)).all(expr.simplify)


def check_map(map: AffineMap, points: int) -> Iterator[Comparison]:
    space, simplified = _Space(map.results, map.num_dims, map.num_symbols, points), map.simplify()
    for position, result in enumerate(map.results):
        checks = _Expression(result, space, f" of result {position}")
        for check in checks.all(partial(simplified.results.__getitem__, position)):
            yield from check()
    yield compare("evaluate", ENUMERATION, _evaluated(map, space))
    yield compare("to constraints", ISL, _graph(map, space))


def _evaluated(map: AffineMap, space: _Space) -> Outcomes:
    columns = [values_at(result, map.num_dims, space.points) for result in map.results]
    for point, *values in zip(space.points, *columns):
        if None not in values:
            yield equal(space.named(point), map.evaluate(*space.split(point)), tuple(values))


def _graph(map: AffineMap, space: _Space) -> Outcomes:
    ours = FlatAffineConstraints.from_map(map)
    graph = wide = space.universe.with_free(map.num_dims, map.num_results)
    for position, result in enumerate(map.results, map.num_dims):
        graph &= wide.function(result, ours.num_dims).where("==", wide.variable(position))
    yield from same_sets(IslSet.of(ours), graph, ours.dim_names + ours.symbol_names)


def check_integer_set(given: IntegerSet, points: int) -> Iterator[Comparison]:
    exprs = [constraint.expr for constraint in given.constraints]
    space, simplified = _Space(exprs, given.num_dims, given.num_symbols, points), given.simplify()
    inside = _members(given, space)

    def contained(ours: Callable[[Point, Point], bool]) -> Outcomes:
        for point, member in inside.items():
            yield equal(space.named(point), ours(*space.split(point)), member)

    def same_for_isl(ours: Callable[[], IslSet]) -> Outcomes:
        yield from same_sets(ours(), _in_isl(given, space), space.names)

    yield compare("contains", ENUMERATION, contained(given.contains))
    yield compare("simplify", ISL, same_for_isl(lambda: _in_isl(simplified, space)))
    yield compare("simplify", ENUMERATION, contained(simplified.contains))
    if all(expr.is_pure_affine for expr in exprs):
        flat = FlatAffineConstraints.from_integer_set(given)
        yield compare("to constraints", ISL, same_for_isl(lambda: IslSet.of(flat)))
        yield compare("to constraints", ENUMERATION, contained(flat.contains))


def _members(given: IntegerSet, space: _Space) -> dict[Point, bool]:
    columns = [values_at(expr, given.num_dims, space.points) for expr, _ in given.constraints]
    return {
        point: all(v == 0 if c.is_equality else v >= 0 for v, c in zip(values, given.constraints))
        for point, *values in zip(space.points, *columns)
        if None not in values
    }


def _in_isl(given: IntegerSet, space: _Space) -> IslSet:
    parts = (space.in_isl(e).where("==" if flag else ">=", 0) for e, flag in given.constraints)
    return reduce(and_, parts, space.universe)
