"""Linearised subscripts, such as `A[i * N + j]`, as the several subscripts that they stand for.

Where `0 <= j < N` at both of two accesses, `i * N + j` is the same at both exactly when `i` and
`j` are. So a subscript is divided by a stride, as a polynomial, and the range of the remainder
is proved. All accesses to an array use the same strides; one that they don't fit may touch any
cell.
"""

from __future__ import annotations

from collections.abc import Sequence

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Linear
from polyana.analysis.accesses import uses_of
from polyana.analysis.model import AccessModel, Case, Interval
from polyana.analysis.polynomials import (
    Polynomial,
    add,
    as_linear,
    multiply,
    of_form,
    polynomial_of,
)
from polyana.analysis.regions import has_points
from polyana.ir.piecewise import intersect, where

_CARRIES = (0, 1, -1, 2, -2)  # `i * N + N - 1` divides into (i + 1, -1), but means (i, N - 1)


def delinearize(accesses: Sequence[AccessModel]) -> None:
    """Split the subscripts of the accesses to one array, while its model is being built."""
    rank = len(accesses[0].ref.subscripts)
    splits = [_split_dimension(accesses, position) for position in range(rank)]
    if not any(strides for strides, _ in splits):
        return
    for access in accesses:
        cases, affine = [], True
        for case in access.cases:
            cell = list(case.cell[: access.private_depth])
            for interval, (strides, parts) in zip(case.cell[access.private_depth :], splits):
                unknown: list[Interval] = [None] * (len(strides) + 1)
                split = [(x, x) for x in parts[access]] if access in parts else unknown
                cell += split if strides else [interval]
            cases.append(Case(case.where, tuple(cell)))
            affine = affine and None not in cell
        use = uses_of(access.statement).get((access.ref, access.is_write))
        access.exact = access.statement.exact and affine and use is not None and use.certain
        access.cases = tuple(cases)
        access.strides = tuple(strides for strides, _ in splits)
        access.rank += sum(map(len, access.strides))


def _split_dimension(
    accesses: Sequence[AccessModel], position: int
) -> tuple[tuple[Linear, ...], dict[AccessModel, list[Linear]]]:
    """The strides of one dimension, outermost first, and the parts of the accesses that fit."""
    rests: dict[AccessModel, Polynomial] = {}
    for access in accesses:
        if (
            found := polynomial_of(access.ref.subscripts[position], access.statement.scope)
        ) is not None:
            rests[access] = found
    parts: dict[AccessModel, list[Linear]] = {access: [] for access in rests}
    strides: list[Linear] = []
    while products := [access for access, rest in rests.items() if as_linear(rest) is None]:
        options = [
            (stride, {a: pair for a, p in rests.items() if (pair := _divide(a, p, stride))})
            for stride in dict.fromkeys(s for access in products for s in _strides(rests[access]))
        ]
        options = [option for option in options if any(a in option[1] for a in products)]
        if not options:
            break
        stride, divided = max(options, key=lambda option: len(option[1]))
        strides.insert(0, stride)
        rests = {access: quotient for access, (quotient, _) in divided.items()}
        for access, (_, remainder) in divided.items():
            parts[access].insert(0, remainder)
    return tuple(strides), {
        access: [first, *parts[access]]
        for access, rest in rests.items()
        if (first := as_linear(rest)) is not None
    }


def _strides(polynomial: Polynomial) -> list[Linear]:
    """Candidates: the coefficients of the indices that are affine in the parameters."""
    coefficients: dict[AffineExpr, Polynomial] = {}
    for factors, c in polynomial.items():
        indices = [atom for atom in factors if not atom.is_symbolic_or_constant]
        if len(indices) == 1:
            rest = tuple(atom for atom in factors if atom is not indices[0])
            coefficients.setdefault(indices[0], {})[rest] = c
    forms = [form for p in coefficients.values() if (form := as_linear(p)) and form.terms]
    # Each parameter alone too: in `2 * i * N + j`, the row is `2 * i`.
    alone = [
        Linear.atom(a) for f in polynomial if len(f) > 1 for a in f if a.is_symbolic_or_constant
    ]
    return alone + [form if form.terms[0][1] > 0 else form.times(-1) for form in forms]


def _divide(
    access: AccessModel, dividend: Polynomial, stride: Linear
) -> tuple[Polynomial, Linear] | None:
    """The quotient and the remainder, if that is proved to lie in `0 .. stride - 1`."""
    lead, scale = stride.terms[0]
    quotient: Polynomial = {}
    while terms := [f for f, c in dividend.items() if lead in f and c % scale == 0]:
        factors = max(terms, key=lambda f: f.count(lead))
        at = factors.index(lead)
        step = {factors[:at] + factors[at + 1 :]: dividend[factors] // scale}
        quotient = add(quotient, step)
        dividend = add(dividend, multiply(step, of_form(stride)), -1)
    rest = as_linear(dividend)
    if rest is None:
        return None
    scope, domain = access.statement.scope, tuple(case.where for case in access.cases)
    for carry in _CARRIES:
        remainder = rest.plus(stride, carry)
        outside = where(remainder.negated()) + where(remainder.minus(stride))
        if not has_points(intersect(domain, outside), len(scope.indices), scope.parameters):
            return add(quotient, {(): carry}, -1), remainder
    return None
