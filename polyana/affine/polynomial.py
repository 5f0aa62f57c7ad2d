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
        if denominator == 1 and all(terms.values()):
            return Polynomial(terms)
        common = gcd(denominator, *terms.values()) * (1 if denominator > 0 else -1)
        return Polynomial({m: c // common for m, c in terms.items() if c}, denominator // common)

    @staticmethod
    def of(form: Linear, denominator: int = 1) -> Polynomial:
        terms: dict[Monomial, int] = {(atom,): c for atom, c in form.terms}
        if form.constant:
            terms[()] = form.constant
        return Polynomial.reduced(terms, denominator)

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
        if self is ONE:
            return other
        terms: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = tuple(sorted(left + right, key=id)) if left and right else left + right
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Polynomial.reduced(terms, self.denominator * other.denominator)

    def scaled(self, factor: int | Fraction) -> Polynomial:
        if factor == 1:
            return self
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
        stop, start = _powers(last.shifted(1), len(coefficients)), _powers(first, len(coefficients))
        parts = []
        for power, coefficient in enumerate(coefficients):
            if coefficient:
                numerators, denominator = _power_sum(power)
                terms: dict[Monomial, int] = {}
                for factor, high, low in zip(numerators, stop, start):
                    for sign, end in ((factor, high), (-factor, low)):
                        for monomial, c in end.terms.items():
                            terms[monomial] = terms.get(monomial, 0) + sign * c
                parts.append(coefficient * Polynomial(terms, denominator))
        return Polynomial.total(parts)

    def divided(self, form: Linear) -> Polynomial | None:
        """The quotient by a form that is not constant, or None if there is a remainder."""
        # By Gauss's lemma, a form with no common factor leaves integer numerators.
        common = gcd(form.constant, *[c for _, c in form.terms])
        (atom, lead), *others = form.terms
        left, quotient = dict(self.terms), {}
        for power in range(self.degree, 0, -1):
            for monomial in [m for m in left if m.count(atom) == power]:
                share, remainder = divmod(left.pop(monomial) * common, lead)
                if remainder:
                    return None
                at = monomial.index(atom)
                lower = monomial[:at] + monomial[at + 1 :]
                quotient[lower] = share
                left[lower] = left.get(lower, 0) - share * form.constant // common
                for other, c in others:
                    product = tuple(sorted((*lower, other), key=id))
                    left[product] = left.get(product, 0) - share * c // common
        if any(left.values()):
            return None
        return Polynomial.reduced(quotient, self.denominator * common)


ZERO, ONE = Polynomial({}), Polynomial({(): 1})


def _horner(coefficients: list[Polynomial], value: Polynomial) -> Polynomial:
    result = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        result = result * value + coefficient if coefficient else result * value
    return result


def _powers(form: Linear, highest: int) -> list[Polynomial]:
    """The powers of a form, from the first."""
    powers = [Polynomial.of(form)]
    while len(powers) < highest:
        powers.append(powers[-1] * powers[0])
    return powers


@lru_cache(maxsize=256)
def _power_sum(power: int) -> tuple[list[int], int]:
    """The sum of `y**power` for `0 <= y < x`: numerators of `x`, `x**2`, ..., and a denominator."""
    # The Bernoulli polynomial B of degree k has B(x + 1) - B(x) = k * x**(k - 1).
    coefficients = [c / (power + 1) for c in bernoulli(power + 1)[1:]]
    denominator = lcm(*[c.denominator for c in coefficients])
    return [int(c * denominator) for c in coefficients], denominator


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
