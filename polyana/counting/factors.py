"""The linear factors of a count, found among likely ones rather than by factoring."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from math import gcd
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.affine.polynomial import Polynomial


class Product(NamedTuple):
    scale: Fraction
    factors: list[Polynomial]


def factored(value: Polynomial, boundaries: Iterable[Linear]) -> Product:
    """`value`, which is not zero, as a number times polynomials with integer coefficients.

    A count is zero just outside its conditions, so its factors lie near those `boundaries`, or
    near an atom's zero.
    """
    atoms = sorted(value.atoms, key=lambda atom: atom.order)
    # A factor's value divides the polynomial's, which rules out nearly all at little cost.
    point = {atom: 1009 * 3**i + 101 * i * i for i, atom in enumerate(atoms)}
    number = value.numerator_at(point)
    factors: list[Polynomial] = []
    degree = value.degree
    shifts = range(-degree - 3, degree + 4)
    nearby = (form for boundary in boundaries for form in (boundary, Linear(boundary.terms)))
    for near in dict.fromkeys([*map(Linear.atom, atoms), *nearby]):
        if degree < 2 or not all(atom in point for atom, _ in near.terms):
            continue
        if near.terms[0][1] < 0 and len(near.terms) > 1:
            near = near.times(-1)
        base = near.constant + sum([c * point[atom] for atom, c in near.terms])
        for shift in [x for x in shifts if base + x and not number % (base + x)]:
            while degree > 1 and not number % (base + shift):
                if (quotient := value.divided(factor := near.shifted(shift))) is None:
                    break
                factors.append(Polynomial.of(factor))
                value, number, degree = quotient, quotient.numerator_at(point), degree - 1
    lead = max(value.terms, key=lambda m: (len(m), value.terms[m] > 0))
    content = gcd(*value.terms.values()) * (1 if value.terms[lead] > 0 else -1)
    rest = Polynomial({monomial: c // content for monomial, c in value.terms.items()})
    return Product(Fraction(content, value.denominator), [*factors, rest])
