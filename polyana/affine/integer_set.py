"""`IntegerSet`: a conjunction of affine constraints, kept as expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

from polyana.affine import inputs
from polyana.affine.expr import AffineExpr, Context, as_expr
from polyana.affine.linear import Linear, as_sum, conjoin
from polyana.affine.map import AffineMap, feeding
from polyana.affine.parser import AffineParser
from polyana.arguments import listed, natural
from polyana.errors import InvalidArgumentError
from polyana.viewable import Mathematical


class Constraint(NamedTuple):
    """`expr == 0` or `expr >= 0`."""

    expr: AffineExpr
    is_equality: bool = False


@dataclass(frozen=True, init=False, repr=False)
class IntegerSet(Mathematical):
    """The points at which every constraint holds.

    A constraint is given as `(expr, is_equality)`, or as an expression that is `>= 0`.

    >>> below = IntegerSet.parse("(i)[N] : (i >= 0, i <= N - 1)")
    >>> below.contains([3], [4]), below.contains([4], [4])
    (True, False)
    """

    num_dims: int
    num_symbols: int
    constraints: tuple[Constraint, ...]

    def __init__(
        self,
        num_dims: int,
        num_symbols: int,
        constraints: Iterable[tuple[AffineExpr | int, bool] | AffineExpr | int] = (),
    ) -> None:
        vars(self).update(
            num_dims=natural(num_dims, "num_dims"),
            num_symbols=natural(num_symbols, "num_symbols"),
            constraints=tuple(map(_constraint, listed(constraints, "constraints"))),
        )
        inputs.check_declared(self._exprs, self.num_dims, self.num_symbols)

    @classmethod
    def parse(cls, text: str) -> IntegerSet:
        """A set in MLIR's syntax, with or without `affine_set<...>` around it."""
        parser = AffineParser(text)
        return cls(*parser.whole("affine_set", parser.set))

    @property
    def equalities(self) -> tuple[AffineExpr, ...]:
        """The expressions that are `== 0`."""
        return tuple(expr for expr, is_equality in self.constraints if is_equality)

    @property
    def inequalities(self) -> tuple[AffineExpr, ...]:
        """The expressions that are `>= 0`."""
        return tuple(expr for expr, is_equality in self.constraints if not is_equality)

    def contains(self, dims: Sequence[int] = (), symbols: Sequence[int] = ()) -> bool:
        """Whether every constraint holds at a point."""
        inputs.check_point(dims, symbols, self.num_dims, self.num_symbols)
        values = ((expr.evaluate(dims, symbols), flag) for expr, flag in self.constraints)
        return all(value == 0 if is_equality else value >= 0 for value, is_equality in values)

    def compose(self, other: AffineMap) -> IntegerSet:
        """The points that `other` takes into this set. Symbols are `self`'s, then `other`'s."""
        return self._rewritten(*feeding(other, self.num_dims, self.num_symbols))

    def simplify(self, context: Context | None = None) -> IntegerSet:
        """The same points, with each constraint simplified and reduced, and repeats dropped.

        A constraint that plainly never holds leaves `1 == 0` alone. This does not decide whether
        the set is empty: `FlatAffineConstraints` does.

        >>> IntegerSet.parse("(d0) : (d0 * 2 - 3 >= 0, d0 >= 0, d0 - d0 == 0)").simplify()
        (d0) : (d0 - 2 >= 0)
        """
        current, visited = self, set()
        while current not in visited:
            visited.add(current)
            equalities, inequalities = (
                [as_sum(expr.simplify(context)) for expr in exprs]
                for exprs in (current.equalities, current.inequalities)
            )
            current = IntegerSet(
                self.num_dims, self.num_symbols, _reduced(equalities, inequalities)
            )
        return current

    def drop_unused_inputs(self) -> IntegerSet:
        """The set without the dims and symbols that no constraint mentions."""
        return self._rewritten(*inputs.renumbering(inputs.variables_in(self._exprs)))

    @property
    def _exprs(self) -> tuple[AffineExpr, ...]:
        return tuple(constraint.expr for constraint in self.constraints)

    def _rewritten(
        self, num_dims: int, num_symbols: int, replacements: Mapping[AffineExpr, AffineExpr]
    ) -> IntegerSet:
        constraints = [(expr.substitute(replacements), flag) for expr, flag in self.constraints]
        return IntegerSet(num_dims, num_symbols, constraints)

    def __str__(self) -> str:
        return self._text(str)

    def __repr__(self) -> str:
        return self._text(repr)

    def _text(self, show: Callable[[AffineExpr], str]) -> str:
        parts = (f"{show(expr)} {'==' if flag else '>='} 0" for expr, flag in self.constraints)
        return f"{inputs.header(self.num_dims, self.num_symbols)} : ({', '.join(parts)})"


def _reduced(equalities: list[Linear], inequalities: list[Linear]) -> list[Constraint]:
    never = [Constraint(as_expr(1), True)]
    zeros: dict[Linear, None] = {}
    for form in equalities:
        common = gcd(*(c for _, c in form.terms))
        if form.constant % common if common else form.constant:
            return never
        if common and form.times(-1).floordiv(common) not in zeros:
            zeros[form.floordiv(common)] = None
    bounds = conjoin((), *inequalities)
    if bounds is None:
        return never
    return [Constraint(form.to_expr(), True) for form in zeros] + [
        Constraint(form.to_expr()) for form in bounds
    ]


def _constraint(given: tuple[AffineExpr | int, bool] | AffineExpr | int) -> Constraint:
    match given:
        case (expr, is_equality) if is_equality in (True, False):
            return Constraint(as_expr(expr), bool(is_equality))
        case bool() | tuple() | list():
            # `d0 == 0` compares structure in Python, and arrives here as False.
            raise InvalidArgumentError(f"a constraint is (expr, is_equality), not {given!r}")
    return Constraint(as_expr(given))
