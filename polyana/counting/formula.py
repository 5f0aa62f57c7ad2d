"""Cases as sympy formulas. Importing this module loads sympy.

sympy's constructors ask about the sign and kind of every argument, which would take many times
longer than the count. What we build is already in sympy's normal form, so they are bypassed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cmp_to_key
from operator import attrgetter
from typing import Any

import sympy
from sympy import Basic
from sympy.core.cache import cacheit
from sympy.functions.elementary.piecewise import ExprCondPair

from polyana.affine.expr import AffineExpr, FloorDiv, Symbol
from polyana.affine.formulas import floor, symbol
from polyana.affine.linear import Linear, division_of
from polyana.affine.polynomial import Polynomial
from polyana.constraints.region import Conjunction
from polyana.counting.cases import Chamber
from polyana.counting.factors import Product, factored
from polyana.counting.forms import has_floor, slabs, without

_IN_ORDER = cmp_to_key(Basic.compare)
_NAME = attrgetter("name")  # the same order, for symbols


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
        pairs = []
        for value, case in zip(values, cases):
            test = self.condition(case.where)
            pairs.append(Basic.__new__(ExprCondPair, value, test))
            if test is sympy.true:
                break
        return Basic.__new__(sympy.Piecewise, *pairs) if len(pairs) > 1 else values[0]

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
        return _times(_number(*product.scale.as_integer_ratio()), factors)

    def _expanded(self, value: Polynomial) -> Any:
        if not value.terms:
            return sympy.S.Zero
        terms = [
            _times(
                _number(c, value.denominator),
                [_power(self._atom(atom), monomial.count(atom)) for atom in set(monomial)],
            )
            for monomial, c in value.terms.items()
            if monomial
        ]
        terms.sort(key=_IN_ORDER)
        if () in value.terms:
            terms.insert(0, _number(value.terms[()], value.denominator))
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
        least = [
            (self._names[terms[0][0].position], -constant)
            for terms, constant in forms
            if len(terms) == 1 and terms[0][1] == 1 and isinstance(terms[0][0], Symbol)
        ]
        if len(least) == len(forms):  # by name is then the order of `sympy.ordered`
            tests = [_at_least(*bound) for bound in sorted(least)]
        else:
            pinned = [form for form, width in slabs(forms) if width == 0]
            paired = {*pinned, *(form.times(-1) for form in pinned)}
            tests = [self._test(form, equal=False) for form in forms if form not in paired]
            tests += [self._test(form.times(-1), equal=True) for form in pinned]
            tests = list(sympy.ordered(tests))
        if len(tests) < 2:
            return tests[0] if tests else sympy.true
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


def _number(numerator: int, denominator: int) -> Any:
    return sympy.Integer(numerator) if denominator == 1 else sympy.Rational(numerator, denominator)


@cacheit  # type: ignore[untyped-decorator]
def _at_least(name: str, least: int) -> Any:
    return Basic.__new__(sympy.Ge, symbol(name), sympy.Integer(least))


def _power(base: Any, exponent: int) -> Any:
    return base if exponent == 1 else sympy.Pow(base, exponent, evaluate=False)


def _times(scale: Any, factors: list[Any]) -> Any:
    if len(factors) > 1:
        factors.sort(key=_NAME if all(x.is_Symbol for x in factors) else _IN_ORDER)
    return sympy.Mul._from_args(factors if scale is sympy.S.One else [scale, *factors], True)
