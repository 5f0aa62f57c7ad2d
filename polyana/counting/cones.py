"""Summing over any parametric polytope, by the theorems of Brion and Barvinok.

The sum of `weight(x) * exp(t * direction . x)` over a polytope is the total of the same sums
over the cones at its vertices, each continued as a function of `t`. We want the constant term.

Loosening inequality `i` by `epsilon ** (i + 1)` adds no integer point, and leaves exactly as
many inequalities tight at each vertex as there are variables, whatever the parameters are. So
a vertex is a choice of inequalities, and it exists under a linear condition on the parameters.

Its cone is a signed total of unimodular ones, whose number grows with the logarithm of the
coefficients. In the right coordinates each of those is `y >= corner`, where the sum is a
product of geometric series.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, count
from math import comb, factorial, prod
from typing import NamedTuple

from polyana.affine.expr import AffineExpr, Dim
from polyana.affine.linear import Linear
from polyana.affine.polynomial import ZERO, Polynomial, bernoulli
from polyana.constraints.conjunction import is_empty
from polyana.constraints.lattice import reduced_basis
from polyana.constraints.region import Conjunction, conjoin
from polyana.constraints.rows import Row, combined, dot, nearest_quotient, unit
from polyana.constraints.steps import Steps
from polyana.counting.forms import coefficient, floor
from polyana.counting.work import Work


class _Cone(NamedTuple):
    """The points `sum(y[j] * rays[j])` for integers `y[j] >= corner[j]`, counted `sign` times."""

    sign: int
    rays: list[Row]
    corner: list[Linear]


def is_bounded(variables: Sequence[AffineExpr], forms: Sequence[Linear]) -> bool:
    """Whether no ray stays inside the polyhedron."""
    slopes = [Linear.of({x: coefficient(form, x) for x in variables}) for form in forms]
    moves = (Linear(((x, sign),), -1) for x in variables for sign in (1, -1))
    return all(is_empty([*slopes, move]) for move in moves)


def vertex_sums(
    variables: Sequence[AffineExpr],
    forms: Sequence[Linear],
    weight: Polynomial,
    given: Conjunction,
    work: Work,
) -> Iterator[tuple[Conjunction, Polynomial]]:
    """For each vertex that is possible with `given`: where it exists, and what it then adds."""
    normals = [tuple(coefficient(form, x) for x in variables) for form in forms]
    offsets = [
        Linear(tuple(t for t in f.terms if t[0] not in variables), f.constant) for f in forms
    ]
    work.spend(comb(len(forms), len(variables)) // 4)
    vertices: dict[frozenset[Linear], tuple[Conjunction, list[_Cone]]] = {}
    for tight in combinations(range(len(forms)), len(variables)):
        volume, edges = _inverse([normals[i] for i in tight])
        guard = conjoin((), *_existence(tight, volume, edges, normals, offsets)) if volume else None
        if guard is None or is_empty(given + guard):
            continue
        _, cones = vertices.setdefault(frozenset(guard), (guard, []))
        apex = [offsets[i] for i in tight]
        for sign, facets, rays in _unimodular([normals[i] for i in tight], work):
            slacks = (_mix([dot(facet, edge) for edge in edges], apex) for facet in facets)
            cones.append(_Cone(sign, rays, [floor(slack, volume).times(-1) for slack in slacks]))
    rays = list({ray for _, cones in vertices.values() for cone in cones for ray in cone.rays})
    directions = ([base**power for power in range(len(variables))] for base in count())
    direction = next(d for d in directions if all(dot(d, ray) for ray in rays))
    for guard, cones in vertices.values():
        parts = (_constant_term(cone, variables, weight, direction, work) for cone in cones)
        yield guard, Polynomial.total(parts)


def _mix(factors: Sequence[int], forms: Sequence[Linear]) -> Linear:
    total = Linear()
    for factor, form in zip(factors, forms):
        total = total.plus(form, factor)
    return total


def _existence(
    tight: Sequence[int], volume: int, edges: list[Row], normals: list[Row], offsets: list[Linear]
) -> Iterator[Linear]:
    """The other inequalities, at the point where the loosened `tight` ones meet."""
    for index, (normal, offset) in enumerate(zip(normals, offsets)):
        if index not in tight:
            shares = [dot(normal, edge) for edge in edges]
            slack = offset.times(volume).minus(_mix(shares, [offsets[i] for i in tight]))
            # With no slack, the largest of the epsilons decides.
            decisive = next((x for i, x in zip(tight, shares) if x and i < index), 0)
            yield slack.shifted(-1) if decisive > 0 else slack


def _inverse(matrix: Sequence[Row]) -> tuple[int, list[Row]]:
    """The size of the determinant, and the columns of the inverse times it (Bareiss)."""
    size = len(matrix)
    rows = [(*row, *unit(size, i)[:-1]) for i, row in enumerate(matrix)]
    previous = 1
    for i in range(size):
        found = next((j for j in range(i, size) if rows[j][i]), None)
        if found is None:
            return 0, []
        rows[i], rows[found] = rows[found], rows[i]
        pivot = rows[i]
        for j, row in enumerate(rows):
            if j != i:
                rows[j] = tuple(x // previous for x in combined(row, pivot[i], pivot, -row[i]))
        previous = pivot[i]
    sign = 1 if previous > 0 else -1
    return abs(previous), [tuple(sign * row[size + j] for row in rows) for j in range(size)]


def _unimodular(normals: list[Row], work: Work) -> Iterator[tuple[int, list[Row], list[Row]]]:
    """The sign, normals and rays of unimodular cones that add up to the one with `normals`.

    Splitting the cone of the normals errs by cones that hold a line, and those sum to zero.
    """
    pending = [(1, normals)]
    while pending:
        work.spend()
        sign, normals = pending.pop()
        volume, edges = _inverse(normals)
        if volume == 1:
            yield sign, normals, edges
            continue
        # A new normal that is a small mix of the old ones makes every volume smaller.
        mixes = ([dot(v, edge) for edge in edges] for v in reduced_basis(edges, Steps()))
        small = ([x - volume * nearest_quotient(x, volume) for x in mix] for mix in mixes)
        shares = min(filter(any, small), key=lambda mix: sum(map(abs, mix)))
        if max(shares) <= 0:
            shares = [-share for share in shares]
        new = tuple(dot(shares, column) // volume for column in zip(*normals))
        pending += [
            (sign if share > 0 else -sign, [*normals[:i], new, *normals[i + 1 :]])
            for i, share in enumerate(shares)
            if share
        ]


def _constant_term(
    cone: _Cone,
    variables: Sequence[AffineExpr],
    weight: Polynomial,
    direction: Sequence[int],
    work: Work,
) -> Polynomial:
    """What one cone adds to the sum."""
    used = [atom.position for atom in (*variables, *weight.atoms) if isinstance(atom, Dim)]
    ys = [Dim(max(used) + 1 + j) for j in range(len(variables))]
    for x, along in zip(variables, zip(*cone.rays)):
        weight = weight.substitute(x, Polynomial.of(Linear.of(dict(zip(ys, along)))))
    # The series so far, by power of t. Later factors have negative powers, so high ones are kept.
    series = {0: weight.scaled(cone.sign)}
    for j, (y, ray, corner) in enumerate(zip(ys, cone.rays, cone.corner)):
        later, rate = ys[j + 1 :], dot(direction, ray)
        products: dict[int, list[Polynomial]] = {}
        for order, polynomial in series.items():
            for power, factor in enumerate(polynomial.by_power(y)):
                poles = len(later) + max(
                    (sum(map(m.count, later)) for m in factor.terms), default=0
                )
                for step in range(-1 - power if later else -order, poles - order + 1):
                    term = factor * _geometric(power, step, rate, y) if factor else ZERO
                    products.setdefault(order + step, []).append(term)
        start = Polynomial.of(corner)
        series = {n: Polynomial.total(parts).substitute(y, start) for n, parts in products.items()}
        work.spend(1 + sum(len(polynomial.terms) for polynomial in series.values()) // 16)
    return series.get(0, ZERO)


@lru_cache(maxsize=4096)
def _geometric(power: int, order: int, rate: int, start: AffineExpr) -> Polynomial:
    """The coefficient of `t**order` in the sum of `y**power * exp(rate * t * y)` from `start` on.

    For power 0 that sum is `-sum(B[n](start) * s**(n - 1) / n!)` at `s = rate * t`, with
    Bernoulli's polynomials B, and each power of `y` is one more derivative by `s`.
    """
    n = order + power + 1
    if n < 0:
        return ZERO
    scale = -prod(range(n - power, n)) * Fraction(rate) ** order / factorial(n)
    terms = (Polynomial({(start,) * k: 1}).scaled(c * scale) for k, c in enumerate(bernoulli(n)))
    return Polynomial.total(terms)
