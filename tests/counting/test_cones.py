"""Cones alone, on polytopes that summation would otherwise take from them."""

import itertools
import random

import pytest

from polyana.affine.expr import Dim, Symbol
from polyana.affine.linear import Linear
from polyana.affine.polynomial import ONE, Polynomial
from polyana.counting.cones import vertex_sums
from polyana.counting.work import Work


@pytest.mark.parametrize("seed", range(18))
def test_weighted_sums_against_enumeration(seed):
    rng = random.Random(seed)
    dims = [Dim(i) for i in range(rng.choice([1, 2, 2, 3]))]

    def form():
        return Linear.of({x: rng.randint(-3, 3) for x in [*dims, Symbol(0)]}, rng.randint(-2, 4))

    # Zero offsets make degenerate vertices, and the last form can flatten the polytope.
    forms = [Linear.atom(x) for x in dims] + [Linear.of(dict.fromkeys(dims, -1), 5), form()]
    forms.append(rng.choice([form(), forms[-1].times(-1)]))
    factors = [form() for _ in range(rng.randint(0, 2))]
    weight = ONE
    for factor in factors:
        weight *= Polynomial.of(factor)
    terms = list(vertex_sums(dims, forms, weight, (), Work()))
    for n in range(-4, 7):

        def holds(conjunction, point=(), n=n):
            return all(x.to_expr().evaluate(point, [n]) >= 0 for x in conjunction)

        def value(polynomial, point=(), n=n):
            return polynomial.numerator_at({a: a.evaluate(point, [n]) for a in polynomial.atoms})

        points = [p for p in itertools.product(range(6), repeat=len(dims)) if holds(forms, p)]
        total = Polynomial.total(term for guard, term in terms if holds(guard))
        assert value(total) == sum(value(weight, p) for p in points) * total.denominator
