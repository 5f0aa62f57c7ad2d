"""Polynomials with rational coefficients over the atoms of linear forms.

An atom may be a floor division, so these are quasi-polynomials with no table of residues.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import comb, gcd, lcm, prod

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Linear

Monomial = tuple[AffineExpr, ...]
"""Atoms, each as often as its power. They are interned, so `id` is a cheap order for them."""


@dataclass(frozen=True, slots=True)
class Polynomial:
    """`sum(coefficient * monomial) / denominator` in lowest terms."""

    terms: Mapping[Monomial, int]
    denominator: int = 1

    @staticmethod
    def reduced(terms: Mapping[Monomial, int], denominator: int = 1) -> Polynomial:
        common = gcd(denominator, *terms.values()) * (1 if denominator > 0 else -1)
        return Polynomial({m: c // common for m, c in terms.items() if c}, denominator // common)

    @staticmethod
    def of(form: Linear, denominator: int = 1) -> Polynomial:
        terms: dict[Monomial, int] = {(atom,): c for atom, c in form.terms}
        return Polynomial.reduced({**terms, (): form.constant}, denominator)

    @staticmethod
    def total(parts: Iterable[Polynomial]) -> Polynomial:
        parts = list(parts)
        denominator = lcm(*[part.denominator for part in parts])
        terms: dict[Monomial, int] = {}
        for part in parts:
            scale = denominator // part.denominator
            for monomial, c in part.terms.items():
                terms[monomial] = terms.get(monomial, 0) + c * scale
        return Polynomial.reduced(terms, denominator)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial.total((self, other))

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + other.scaled(-1)

    def __mul__(self, other: Polynomial) -> Polynomial:
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = tuple(sorted(left + right, key=id)) if left and right else left + right
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Polynomial.reduced(terms, self.denominator * other.denominator)

    def scaled(self, factor: int | Fraction) -> Polynomial:
        terms = {monomial: c * factor.numerator for monomial, c in self.terms.items()}
        return Polynomial.reduced(terms, self.denominator * factor.denominator)

    @property
    def atoms(self) -> set[AffineExpr]:
        return {atom for monomial in self.terms for atom in monomial}

    @property
    def degree(self) -> int:
        """The total degree; -1 for zero."""
        return max(map(len, self.terms), default=-1)

    def as_linear(self) -> Linear | None:
        if self.degree > 1 or self.denominator > 1:
            return None
        return Linear.of({m[0]: c for m, c in self.terms.items() if m}, self.terms.get((), 0))

    def numerator_at(self, values: Mapping[AffineExpr, int]) -> int:
        return sum([c * prod([values[a] for a in m]) for m, c in self.terms.items()])

    def by_power(self, atom: AffineExpr) -> list[Polynomial]:
        """The coefficient of each power of `atom`, lowest first."""
        groups: list[dict[Monomial, int]] = [{}]
        for monomial, c in self.terms.items():
            power = monomial.count(atom)
            if power:
                groups += [{} for _ in range(power + 1 - len(groups))]
                monomial = tuple([other for other in monomial if other is not atom])
            groups[power][monomial] = c
        if len(groups) == 1:
            return [self]
        return [Polynomial.reduced(group, self.denominator) for group in groups]

    def substitute(self, atom: AffineExpr, value: Polynomial) -> Polynomial:
        return _horner(self.by_power(atom), value)

    def summed(self, atom: AffineExpr, first: Linear, last: Linear) -> Polynomial:
        """The sum as `atom` goes from `first` to `last`, right wherever `last >= first - 1`."""
        coefficients = self.by_power(atom)
        if len(coefficients) == 1:
            return self * Polynomial.of(last.minus(first).shifted(1))
        # The Bernoulli polynomial B of degree k has B(x + 1) - B(x) = k * x**(k - 1).
        primitive = [
            Polynomial.total(
                coefficient.scaled(bernoulli(k)[power] / k)
                for k, coefficient in enumerate(coefficients, 1)
                if coefficient and k >= power > 0
            )
            for power in range(len(coefficients) + 1)
        ]
        stop, start = Polynomial.of(last.shifted(1)), Polynomial.of(first)
        return _horner(primitive, stop) - _horner(primitive, start)

    def divided(self, form: Linear) -> Polynomial | None:
        """The quotient by a form that is not constant, or None if there is a remainder."""
        (atom, c), *rest = form.terms
        root = Polynomial.of(Linear(tuple(rest), form.constant), -c)
        quotient = [ZERO]
        for coefficient in reversed(self.by_power(atom)):
            quotient.insert(0, quotient[0] * root + coefficient)
        if quotient.pop(0):
            return None
        return _horner(quotient, Polynomial({(atom,): 1})).scaled(Fraction(1, c))


ZERO, ONE = Polynomial({}), Polynomial({(): 1})


def _horner(coefficients: list[Polynomial], value: Polynomial) -> Polynomial:
    result = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        result = result * value + coefficient if coefficient else result * value
    return result


@lru_cache(maxsize=256)
def bernoulli(degree: int) -> tuple[Fraction, ...]:
    """The coefficients of a Bernoulli polynomial, lowest power first.

    >>> [str(c) for c in bernoulli(2)]
    ['1/6', '-1', '1']
    """
    numbers = [Fraction(1)]
    for n in range(1, degree + 1):
        numbers.append(Fraction(-sum(comb(n + 1, k) * b for k, b in enumerate(numbers)), n + 1))
    return tuple(comb(degree, power) * numbers[degree - power] for power in range(degree + 1))
