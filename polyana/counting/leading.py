"""The term of a formula that dominates as parameters grow."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce
from math import prod
from typing import Any

import sympy

from polyana.affine.linear import linearize
from polyana.affine.symbolic import from_sympy
from polyana.constraints.conjunction import is_empty
from polyana.counting.labels import Label
from polyana.errors import InvalidArgumentError, PolyanaError, UnknownNameError, UnsupportedError

_MOST_CASES = 64


def leading_term(formula: Any, names: Sequence[Any] = ()) -> Any:
    """The terms of highest degree in the parameters `names`, or in all, where those are large."""
    if not isinstance(formula, sympy.Expr | int):
        raise InvalidArgumentError(f"leading_term takes a sympy formula, not {formula!r}")
    formula = sympy.sympify(formula)
    symbols = {symbol.name: symbol for symbol in sorted(formula.free_symbols, key=str)}
    for name in map(str, names):
        if name not in symbols:
            raise UnknownNameError("symbol of this formula", name, symbols)
    return _Growth([symbols[str(name)] for name in names or symbols]).of(formula)


def _either(*tests: Any) -> Any:
    """`Or`, but true where comparisons of remainders leave no residue out."""
    either = sympy.Or(*tests)
    names = sorted(map(str, either.free_symbols))
    failing = []
    for test in tests:
        if isinstance(test, sympy.Ge | sympy.Le):
            with suppress(PolyanaError):
                failing.append(linearize(from_sympy(test.gts - test.lts, (), names)).negated())
    return sympy.true if is_empty(failing) else either


class _Growth:
    def __init__(self, growing: list[Any]) -> None:
        self.growing = growing

    def of(self, formula: Any) -> Any:
        if not formula.has(*self.growing):
            return formula
        if isinstance(formula, Label):
            return formula.func(self.of(formula.bound))
        if formula.is_Mul and formula.has(Label):
            return sympy.Mul(*map(self.of, formula.args))
        if formula.is_Pow and formula.has(Label):
            return self.of(formula.base) ** formula.exp
        if formula.has(Label):
            raise UnsupportedError("take the leading term of each bound before adding them")
        settled = formula.replace(lambda part: part.is_Relational, self.settle)
        if prod(len(part.args) for part in settled.atoms(sympy.Piecewise)) > _MOST_CASES:
            raise UnsupportedError(
                "the leading term has too many cases; assume more about the parameters"
            )
        for kind in (sympy.Min, sympy.Max):
            settled = settled.replace(kind, partial(self.extreme, kind))
        return self.by_cases(settled)

    def settle(self, test: Any) -> Any:
        """The outcome of a test where the parameters are large, or the test if that can vary."""
        gap = (test.lhs - test.rhs).replace(sympy.floor, lambda x: x)
        gap = sympy.expand(gap.replace(sympy.Mod, lambda *_: sympy.S.Zero))
        slopes = [slope for symbol in self.growing if (slope := gap.diff(symbol)) != 0]
        for sign in (1, -1):
            if slopes and all(slope.is_number and slope * sign > 0 for slope in slopes):
                return test.func(sign, 0)
        return test

    def extreme(self, kind: Any, *options: Any) -> Any:
        """`Min` or `Max`, without the options that lose once the parameters are large."""

        def winner(a: Any, b: Any) -> Any:
            if not (a.is_polynomial() and b.is_polynomial()):
                return kind(a, b)
            gap = self.top(a - b if kind is sympy.Min else b - a)
            signs = {c > 0 for c in sympy.Poly(gap, *self.growing).coeffs()}
            return b if signs == {sympy.true} else a if signs == {sympy.false} else kind(a, b)

        return reduce(winner, options)

    def rises_with(self, formula: Any, part: Any) -> bool:
        """Whether the formula is proved never to fall as that part of it grows."""
        x = sympy.Dummy(real=True)
        large = {symbol: sympy.Dummy(positive=True) for symbol in self.growing}
        function = formula.xreplace({part: x}).xreplace(large)
        return bool(function.is_polynomial(x) and function.diff(x).is_nonnegative)

    def by_cases(self, formula: Any) -> Any:
        folded = sympy.piecewise_fold(formula)
        if isinstance(folded, sympy.Piecewise):
            merged = sympy.Piecewise(*[(self.by_cases(value), test) for value, test in folded.args])
            return merged.replace(sympy.Or, _either)
        if choice := next(sympy.ordered(folded.atoms(sympy.Min, sympy.Max)), None):
            if not self.rises_with(folded, choice):
                return self.of(folded.xreplace({choice: choice.rewrite(sympy.Piecewise)}))
            options = [self.by_cases(folded.xreplace({choice: x})) for x in choice.args]
            return self.extreme(choice.func, *options)
        numerator, denominator = folded.as_numer_denom()
        return sympy.factor(self.top(numerator) / self.top(denominator))

    def top(self, polynomial: Any) -> Any:
        """A floor is its argument less a fraction that stays below 1, and so has degree 0."""
        fractions: dict[Any, Any] = {}

        def smooth(part: Any) -> Any:
            if not part.args or not part.has(*self.growing):
                return part
            if isinstance(part, sympy.Mod):
                return fractions.setdefault(part, sympy.Dummy())
            if isinstance(part, sympy.floor | sympy.ceiling):
                fraction = fractions.setdefault(part.args[0] - part, sympy.Dummy())
                return smooth(part.args[0]) - fraction
            return part.func(*map(smooth, part.args))

        smoothed = smooth(polynomial)
        if not smoothed.is_polynomial(*self.growing):
            raise UnsupportedError(f"{polynomial} is not a polynomial, with or without floors")
        expanded = sympy.Poly(smoothed, *self.growing)
        terms = {m: c for m, c in expanded.terms() if sum(m) == expanded.total_degree()}
        top = sympy.Poly.from_dict(terms, *self.growing).as_expr()
        return sympy.expand(top.xreplace({dummy: part for part, dummy in fractions.items()}))
