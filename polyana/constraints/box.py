"""`HyperRectangularSet`: a box whose bounds are expressions in the symbols."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

from polyana.affine.expr import AffineExpr, Dim, Symbol, as_expr
from polyana.affine.inputs import counts_of, variables
from polyana.affine.integer_set import IntegerSet
from polyana.affine.interval import Interval
from polyana.affine.linear import Linear, linearize
from polyana.affine.printer import print_expr
from polyana.affine.symbolic import from_sympy, to_sympy
from polyana.arguments import in_order, listed
from polyana.constraints import columns, names
from polyana.constraints.algebra import Pieces
from polyana.constraints.bounding import Sides, sides_around, written_sides
from polyana.constraints.bounds import tightest
from polyana.constraints.columns import Labelled
from polyana.constraints.flat import FlatAffineConstraints, from_forms, from_labelled
from polyana.constraints.forms import Forms, satisfiable, to_forms, to_system
from polyana.constraints.names import Names, Values
from polyana.constraints.points import Points, box_around
from polyana.constraints.rows import Row, System
from polyana.constraints.steps import Steps
from polyana.constraints.text import condition_text, read_expr
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.viewable import Mathematical

Bound = AffineExpr | int | str
Bounds = tuple[tuple[AffineExpr, ...], ...]
Context = FlatAffineConstraints | IntegerSet | str | None


@dataclass(frozen=True, init=False, repr=False)
class HyperRectangularSet(Points, Mathematical):
    """Per dim, `max(lower) <= dim <= min(upper)`, where the symbols satisfy `context`.

    Only the bounds that matter are kept. A side with no bound is unbounded. Where the context
    fails the box has no point.

    >>> HyperRectangularSet(
    ...     lower=[["128 * M", 0]],
    ...     upper=[["128 * M + 127", "N - 1"]],
    ...     context="N % 128 == 0 and 128 * M < N",
    ...     symbol_names=["M", "N"],
    ... )
    max(M * 128, 0) <= d0 <= M * 128 + 127
    where N mod 128 == 0 and M * -128 + N - 1 >= 0
    """

    lower: Bounds
    upper: Bounds
    context: FlatAffineConstraints | None
    num_symbols: int
    dim_names: Names = field(compare=False)
    symbol_names: Names = field(compare=False)

    def __init__(
        self,
        lower: Iterable[Iterable[Bound] | Bound],
        upper: Iterable[Iterable[Bound] | Bound],
        context: Context = None,
        dim_names: Sequence[str] = (),
        symbol_names: Sequence[str] = (),
    ) -> None:
        sides = in_order(lower, "lower"), in_order(upper, "upper")
        if len(sides[0]) != len(sides[1]):
            raise InvalidArgumentError(f"lower has {len(sides[0])} dims and upper {len(sides[1])}")
        dims = names.checked("dim", dim_names, len(sides[0]))
        assumed = _read_context(context, names.checked("symbol", symbol_names))
        lows, highs = ([_read_bounds(each, dims, assumed.symbols) for each in s] for s in sides)
        _, used = counts_of(bound for bounds in lows + highs for bound in bounds)
        assumed = columns.intersection(assumed, _anywhere(names.numbered("symbol", used)))
        symbols, steps = variables(0, len(assumed.symbols)), Steps()
        # Going through forms makes every local a division, which `difference` needs to negate it.
        system = to_system(symbols, to_forms(assumed.system, symbols, steps))

        def merged(bounds: list[AffineExpr], sign: int) -> tuple[AffineExpr, ...]:
            written: dict[Linear, AffineExpr] = {}
            for bound in bounds:
                written.setdefault(linearize(bound), bound)
            return tuple(written[f] for f in tightest([*written], sign, system, symbols, steps))

        vars(self).update(
            lower=tuple(merged(bounds, 1) for bounds in lows),
            upper=tuple(merged(bounds, -1) for bounds in highs),
            context=from_labelled(assumed._replace(system=system)) if system.rows() else None,
            num_symbols=len(symbols),
            dim_names=dims,
            symbol_names=assumed.symbols,
        )

    @staticmethod
    def from_constraints(constraints: FlatAffineConstraints) -> HyperRectangularSet:
        """The box with the same points. If there is none, see `bounding_box`."""
        if not isinstance(constraints, FlatAffineConstraints):
            raise InvalidArgumentError(f"expected FlatAffineConstraints, not {constraints!r}")
        num_dims, steps = constraints.num_dims, Steps()
        sides, oblique = written_sides(constraints._forms(steps).as_inequalities(), num_dims)
        box = _box(sides, constraints._pieces)
        if oblique:  # the rows on several dims must cut nothing off
            box = box.intersect(constraints.bounding_box())
            with suppress(UnsupportedError):  # the check below decides whether this was needed
                room = constraints.project_out(0, num_dims)._forms(steps)
                box = box._assuming(room.as_inequalities())
            system = box.to_constraints()._system
            if any(satisfiable(system, box._variables, [x.negated()], steps) for x in oblique):
                raise InvalidArgumentError(
                    "found no box with exactly these points; "
                    "bounding_box() gives one that holds them"
                )
        return box

    @property
    def num_dims(self) -> int:
        return len(self.lower)

    @property
    def pieces(self) -> tuple[FlatAffineConstraints, ...]:
        """`to_constraints()` alone, so that code for a `ConstraintUnion` takes a box too."""
        return (self.to_constraints(),)

    def to_constraints(self) -> FlatAffineConstraints:
        """The same points: a row for each bound, then the context."""
        bounds = [(Dim(dim) - bound) * sign for dim, sign, bound in self._faces()]
        inside = Labelled.of(
            self.dim_names, self.symbol_names, Forms((), [*map(linearize, bounds)])
        )
        assumed = columns.inserted(self._assumed.system, 0, self.num_dims)
        return from_labelled(inside._replace(system=inside.system.join(assumed, inside.num_named)))

    def contains(self, dims: Values = (), symbols: Values = ()) -> bool:
        """Whether a point is in the box. A list may go on past the last symbol that it has."""
        if not isinstance(symbols, Mapping):
            symbols = in_order(symbols, "symbols")[: self.num_symbols]
        point = names.values_of("dim", dims, self.dim_names)
        values = names.values_of("symbol", symbols, self.symbol_names)
        intervals = _intervals(self, tuple(values))
        return intervals is not None and all(a <= x <= b for x, (a, b) in zip(point, intervals))

    def intersect(self, other: HyperRectangularSet) -> HyperRectangularSet:
        """The points in both. Dims match by position; symbols by name if both boxes name them."""
        first, second = self._in_common_space(other)
        return first._with(
            [a + b for a, b in zip(first.lower, second.lower)],
            [a + b for a, b in zip(first.upper, second.upper)],
            columns.intersection(first._assumed, second._assumed),
        )

    def union(self, other: HyperRectangularSet) -> tuple[HyperRectangularSet, ...]:
        """The points in either, as disjoint boxes, none of them empty."""
        first, second = self._in_common_space(other)
        if not first.difference(second):
            return () if second.is_empty() else (second,)
        return (first, *second.difference(first))

    def difference(self, other: Points | IntegerSet | str) -> Any:
        """The points that are not in another box, as a tuple of disjoint boxes, none of them empty.

        If `other` is a set of another kind, the result is a system or a union.
        """
        if not isinstance(other, HyperRectangularSet):
            return super().difference(other)
        rest, other = self._in_common_space(other)
        if rest.intersect(other).is_empty():
            return () if rest.is_empty() else (rest,)
        # Each constraint of `other` in turn cuts off the part that breaks it.
        parts = []
        for form in from_labelled(other._assumed)._forms(Steps()).as_inequalities():
            parts.append(rest._assuming([form.negated()]))
            if not parts[-1].is_empty():
                rest = rest._assuming([form])
        for dim, sign, bound in other._faces():
            beyond = linearize(bound).shifted(-sign).to_expr()
            parts.append(rest._bounded(dim, -sign, beyond))
            if not parts[-1].is_empty():
                rest = rest._bounded(dim, sign, bound)
        return tuple(part for part in parts if not part.is_empty())

    def project_out(self, position: int | str, count: int = 1) -> HyperRectangularSet:
        """Exactly the values of the other dims: that these have a value joins the context."""
        span = names.span_of("dim", position, count, self.dim_names, self.num_dims)
        room = [gap for dim in span for gap in self._gaps(dim)]
        kept = [dim for dim in range(self.num_dims) if dim not in span]
        return HyperRectangularSet(
            [self.lower[dim] for dim in kept],
            [self.upper[dim] for dim in kept],
            self._assuming([gap for gap in room if self._allows(gap.negated())]).context,
            names.spliced("dim", self.dim_names, span.start, span.stop),
            self.symbol_names,
        )

    def volume(self) -> Any:
        """The number of points as a sympy formula, right for every value of the symbols."""
        import sympy

        from polyana.affine.formulas import whole

        if self.is_empty():
            return sympy.Integer(0)
        product = sympy.Mul(*map(self._extent, range(self.num_dims)))
        if self.context is None:
            return whole(product)
        zeros, bounds = (
            [to_sympy(form.to_expr(), (), self.symbol_names) for form in forms]
            for forms in self.context._forms(Steps())
        )
        holds = sympy.And(*(sympy.Eq(x, 0) for x in zeros), *(x >= 0 for x in bounds))
        return whole(sympy.Piecewise((product, holds), (0, True)))

    def __repr__(self) -> str:
        def text(function: str, bounds: Sequence[AffineExpr]) -> str:
            parts = ", ".join(print_expr(bound, (), self.symbol_names) for bound in bounds)
            return f"{function}({parts})" if len(bounds) > 1 else parts

        def comparison(form: Linear, sign: str) -> str:
            return f"{text('', [form.to_expr().simplify()])} {sign} 0"

        lines = [
            " <= ".join(filter(None, [text("max", lower), name, text("min", upper)]))
            for name, lower, upper in zip(self.dim_names, self.lower, self.upper)
        ] or ["(no dims)"]
        if self.context is not None:
            forms = tuple(self.context._forms(Steps()).as_inequalities())
            lines.append(f"where {condition_text(forms, comparison)}")
        return "\n".join(lines)

    @property
    def _assumed(self) -> Labelled:
        return _anywhere(self.symbol_names) if self.context is None else self.context._labelled

    def _extent(self, dim: int) -> Any:
        import sympy

        lower, upper = (
            [to_sympy(bound, (), self.symbol_names) for bound in side[dim]]
            for side in (self.lower, self.upper)
        )
        if not (lower and upper):
            raise InvalidArgumentError(
                f"{self.dim_names[dim]} is unbounded, so the box is infinite"
            )
        # The bounds are merged already, and sympy's attempts to compare them are slow.
        length = sympy.Min(*upper, evaluate=False) - sympy.Max(*lower, evaluate=False) + 1
        can_be_negative = any(self._allows(gap.shifted(1).negated()) for gap in self._gaps(dim))
        return sympy.Max(0, length, evaluate=False) if can_be_negative else length

    def _faces(self) -> list[tuple[int, int, AffineExpr]]:
        """Each bound with its dim, and the sign of the direction in which the box lies."""
        return [
            (dim, sign, bound)
            for dim in range(self.num_dims)
            for sign, side in ((1, self.lower), (-1, self.upper))
            for bound in side[dim]
        ]

    def _gaps(self, dim: int) -> list[Linear]:
        """Each upper bound minus each lower bound."""
        return [linearize(high - low) for low in self.lower[dim] for high in self.upper[dim]]

    def _allows(self, form: Linear) -> bool:
        """Whether the context has a point where `form >= 0`."""
        return satisfiable(self._assumed.system, variables(0, self.num_symbols), [form], Steps())

    def _with(
        self,
        lower: Iterable[Iterable[Bound]],
        upper: Iterable[Iterable[Bound]],
        assumed: Labelled,
    ) -> HyperRectangularSet:
        return HyperRectangularSet(
            lower, upper, from_labelled(assumed), self.dim_names, assumed.symbols
        )

    def _assuming(self, forms: Sequence[Linear]) -> HyperRectangularSet:
        extra = Labelled.of((), self.symbol_names, Forms((), forms))
        return self._with(self.lower, self.upper, columns.intersection(self._assumed, extra))

    def _bounded(self, dim: int, sign: int, bound: AffineExpr) -> HyperRectangularSet:
        lower, upper = list(self.lower), list(self.upper)
        (lower if sign > 0 else upper)[dim] += (bound,)
        return self._with(lower, upper, self._assumed)

    def _in_common_space(
        self, other: HyperRectangularSet
    ) -> tuple[HyperRectangularSet, HyperRectangularSet]:
        if not isinstance(other, HyperRectangularSet):
            raise InvalidArgumentError(f"expected a HyperRectangularSet, not {other!r}")
        if other.num_dims != self.num_dims:
            raise InvalidArgumentError(
                f"one box has {self.num_dims} dims and the other {other.num_dims}"
            )
        if (other.dim_names, other.symbol_names) == (self.dim_names, self.symbol_names):
            return self, other
        mine, theirs = columns.in_common_space(self._assumed, other._assumed)
        _, positions = names.merged_symbols(self.symbol_names, other.symbol_names)
        moved = dict(zip(variables(0, other.num_symbols), map(Symbol, positions)))
        lower, upper = (
            [[bound.substitute(moved) for bound in bounds] for bounds in side]
            for side in (other.lower, other.upper)
        )
        return self._with(self.lower, self.upper, mine), self._with(lower, upper, theirs)


@box_around.define
def _box_around(points: Pieces) -> HyperRectangularSet:
    return _box(sides_around(points), points)


def _box(sides: Sides, like: Pieces) -> HyperRectangularSet:
    context = from_forms((), like.symbols, (), sides.assumed)
    lower, upper = ([[form.to_expr() for form in dim] for dim in side] for side in sides[:2])
    return HyperRectangularSet(lower, upper, context, like.dims, like.symbols)


@lru_cache(maxsize=256)  # plots and enumerations ask about many points for the same symbols
def _intervals(box: HyperRectangularSet, symbols: Row) -> list[Interval] | None:
    """Each dim's first and last value, or None where the context fails."""
    if box.context is not None and not box.context.contains((), symbols):
        return None
    lower, upper = ([[*map(linearize, dim)] for dim in side] for side in (box.lower, box.upper))
    return Sides(lower, upper, []).at(symbols.__getitem__)


def _anywhere(symbols: Names) -> Labelled:
    return Labelled((), symbols, System(len(symbols)))


def _read_context(context: Context, symbols: Names) -> Labelled:
    if context is None:
        return _anywhere(symbols)
    if isinstance(context, str):
        context = FlatAffineConstraints.parse(context, (), symbols)
    elif not isinstance(context, FlatAffineConstraints):
        context = FlatAffineConstraints.from_integer_set(context)
    if any(map(context._system.uses, range(context.num_dims))):
        raise InvalidArgumentError("the context of a box may constrain symbols only, not dims")
    assumed = columns.removed(context._labelled, range(context.num_dims))
    return columns.intersection(_anywhere(symbols), assumed)


def _read_bound(given: Any, dims: Names, symbols: Names) -> AffineExpr:
    if isinstance(given, str):
        return read_expr(given, dims, symbols)
    return from_sympy(given, (), symbols) if hasattr(given, "free_symbols") else as_expr(given)


def _read_bounds(given: Iterable[Bound] | Bound, dims: Names, symbols: Names) -> list[AffineExpr]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    bounds = []
    for each in listed(cast(Any, given if several else [given]), "a dim's bounds"):
        bound = _read_bound(each, dims, symbols)
        if not bound.is_symbolic_or_constant:
            raise InvalidArgumentError(
                f"the bound {print_expr(bound, dims, symbols)} uses a dim; "
                "a box's bounds use symbols only, so use FlatAffineConstraints"
            )
        bounds.append(bound)
    return bounds
