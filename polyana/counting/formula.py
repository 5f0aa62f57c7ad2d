"""Cases as sympy formulas. Importing this module loads sympy.

sympy's constructors ask about the sign and kind of every argument, which would take many times
longer than the count. What we build is already in sympy's normal form, so they are bypassed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cmp_to_key
from typing import Any

import sympy
from sympy import Basic

from polyana.affine.expr import AffineExpr, FloorDiv, Symbol
from polyana.affine.formulas import floor, symbol
from polyana.affine.linear import Linear, division_of
from polyana.affine.polynomial import Polynomial
from polyana.constraints.region import Conjunction
from polyana.counting.cases import Chamber
from polyana.counting.factors import Product, factored
from polyana.counting.forms import has_floor, slabs, without

_IN_ORDER = cmp_to_key(Basic.compare)


class Writer:
    """Writes polynomials and conditions over the parameters with the given names."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._atoms: dict[AffineExpr, Any] = {}

    def cases(self, cases: Sequence[Chamber]) -> Any:
        boundaries = [form for case in cases for forms in case.where for form in forms]
        values = [self._shortest(case.value, boundaries) for case in cases]
        if len(cases) == 1:
            return values[0]
        pairs = [(value, self.condition(case.where)) for value, case in zip(values, cases)]
        return sympy.Piecewise(*pairs, evaluate=False)

    def _shortest(self, value: Polynomial, boundaries: Iterable[Linear]) -> Any:
        """The polynomial, factored unless that is longer."""
        if len(value.terms) > 1 and value.degree > 1:
            product = factored(value, boundaries)
            if len(product.factors) > 1 and sum(map(_length, product.factors)) <= _length(value):
                return self._factors(product)
        return self._expanded(value)

    def condition(self, where: Sequence[Conjunction]) -> Any:
        return sympy.Or(*map(self._all, where)) if len(where) != 1 else self._all(where[0])

    def _factors(self, product: Product) -> Any:
        powers = Counter(product.factors).items()
        factors = [_power(self._expanded(factor), power) for factor, power in powers]
        return _times(product.scale, factors)

    def _expanded(self, value: Polynomial) -> Any:
        terms = [
            _times(
                Fraction(c, value.denominator) if value.denominator > 1 else c,
                [_power(self._atom(atom), monomial.count(atom)) for atom in set(monomial)],
            )
            for monomial, c in value.terms.items()
            if monomial
        ]
        terms.sort(key=_IN_ORDER)
        if () in value.terms:
            terms.insert(0, _number(Fraction(value.terms[()], value.denominator)))
        return sympy.Add._from_args(terms, True)

    def _atom(self, atom: AffineExpr) -> Any:
        if atom not in self._atoms:
            if isinstance(atom, FloorDiv):
                quotient = self._expanded(Polynomial.of(*division_of(atom)))
                self._atoms[atom] = floor(quotient, evaluate=False)
            else:
                assert isinstance(atom, Symbol)
                self._atoms[atom] = symbol(self._names[atom.position])
        return self._atoms[atom]

    def _all(self, forms: Conjunction) -> Any:
        pinned = [form for form, width in slabs(forms) if width == 0]
        paired = {*pinned, *(form.times(-1) for form in pinned)}
        tests = [self._test(form, equal=False) for form in forms if form not in paired]
        tests += [self._test(form.times(-1), equal=True) for form in pinned]
        if len(tests) < 2:
            return tests[0] if tests else sympy.true
        if all(type(t) is sympy.Ge and t.lhs.is_Symbol and t.rhs.is_Integer for t in tests):
            tests.sort(
                key=lambda test: test.lhs.name
            )  # the order of `sympy.ordered`, found quickly
        else:
            tests = list(sympy.ordered(tests))
        both = Basic.__new__(sympy.And, *tests)
        both._argset = frozenset(tests)
        return both

    def _test(self, form: Linear, equal: bool) -> Any:
        """`form >= 0` or `form == 0`, with no minus sign on an atom."""
        if (test := self._remainder_test(form, equal)) is not None:
            return test
        relation = sympy.Ge
        if form.terms[0][1] < 0:
            form, relation = form.times(-1), sympy.Le
        sides = (self._expanded(Polynomial.of(side)) for side in form.balanced())
        return Basic.__new__(sympy.Eq if equal else relation, *sides)

    def _remainder_test(self, form: Linear, equal: bool) -> Any:
        """The test as one on a `Mod`, or None. sympy gets some nested `Mod` wrong, so none is."""
        atom, c = form.terms[-1]
        if not isinstance(atom, FloorDiv):
            return None
        numerator, divisor = division_of(atom)
        rest = without(form, atom).plus(numerator, c // divisor)
        if abs(c) != divisor or rest.terms or has_floor(numerator):
            return None
        limit = rest.constant if c > 0 else -rest.constant
        if equal or limit == (0 if c > 0 else divisor - 1):
            relation, limit = sympy.Eq, (limit - numerator.constant) % divisor
            numerator = Linear(numerator.terms)
        else:
            relation = sympy.Le if c > 0 else sympy.Ge
        remainder = sympy.Mod(self._expanded(Polynomial.of(numerator)), divisor, evaluate=False)
        return Basic.__new__(relation, remainder, sympy.Integer(limit))


def _length(value: Polynomial) -> int:
    """About how many names and numbers it takes to write."""
    fraction = value.denominator > 1
    return sum(len(m) + (not m or abs(c) > 1) + fraction for m, c in value.terms.items())


def _number(value: int | Fraction) -> Any:
    return sympy.Rational(value.numerator, value.denominator)


def _power(base: Any, exponent: int) -> Any:
    return base if exponent == 1 else sympy.Pow(base, exponent, evaluate=False)


def _times(scale: int | Fraction, factors: list[Any]) -> Any:
    factors.sort(key=_IN_ORDER)
    return sympy.Mul._from_args(factors if scale == 1 else [_number(scale), *factors], True)
