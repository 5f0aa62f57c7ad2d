"""Products and quotients of flattened forms, for semi-affine expressions.

These are operations on `Linear`, not a second type of polynomial. A product of atoms, with its
factors in order, is itself an atom, so `s0 * d0` and `d0 * s0` are the same term. A product is
multiplied out only while it stays small. The integer 1 stands in as the empty product.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import reduce

from polyana.affine.expr import AffineExpr, Constant, Mul
from polyana.affine.linear import Linear, is_sum

WIDE = 32
"""The most terms of a sum that are ever multiplied out or copied."""
_MOST_FACTORS = 10
ONE = Constant(1)


def terms_of(form: Linear) -> list[tuple[AffineExpr, int]]:
    """The terms, with the constant as a multiple of `ONE`."""
    return [*form.terms, (ONE, form.constant)] if form.constant else list(form.terms)


def sum_of(terms: Iterable[tuple[AffineExpr, int]]) -> Linear:
    coefficients: dict[AffineExpr, int] = {}
    for atom, coefficient in terms:
        coefficients[atom] = coefficients.get(atom, 0) + coefficient
    constant = coefficients.pop(ONE, 0)
    return Linear.of(coefficients, constant)


def divisions_of(form: Linear) -> int:
    """How many divisions the text of the form has."""
    return sum(atom._divisions for atom, _ in form.terms)


def closed(form: Linear) -> Linear:
    """The form as one term: a sum becomes an atom, as if in parentheses."""
    return form if len(terms_of(form)) <= 1 else Linear.atom(form.to_expr())


def factors_of(atom: AffineExpr) -> list[AffineExpr]:
    factors: list[AffineExpr] = []
    while isinstance(atom, Mul) and not is_sum(atom) and len(factors) < _MOST_FACTORS:
        factors.append(atom.rhs)
        atom = atom.lhs
    return factors if atom is ONE else [*factors, atom]


def _product_of(factors: Iterable[AffineExpr]) -> AffineExpr:
    ordered = sorted(factors, key=lambda factor: (factor.is_symbolic_or_constant, factor.order))
    return reduce(Mul, ordered) if ordered else ONE


def cofactor(atom: AffineExpr, factor: AffineExpr) -> AffineExpr | None:
    """What `factor` must be multiplied by to give `atom`, if it divides it."""
    if atom is factor or factor is ONE:
        return ONE if atom is factor else atom
    if not isinstance(atom, Mul):
        return None
    have, need = Counter(factors_of(atom)), Counter(factors_of(factor))
    return _product_of((have - need).elements()) if need <= have else None


def _expand(first: Linear, second: Linear) -> Linear:
    """The product, multiplied out."""
    if not first.terms or not second.terms:
        return first.times(second.constant) if first.terms else second.times(first.constant)
    return sum_of(
        (_product_of(factors_of(a) + factors_of(b)), j * k)
        for a, j in terms_of(first)
        for b, k in terms_of(second)
    )


def multiply(first: Linear, second: Linear) -> Linear:
    """The product, multiplied out as far as that stays small and copies no division."""
    if not first.terms or not second.terms:
        return _expand(first, second)
    if _degree(first) + _degree(second) > _MOST_FACTORS:
        return Linear.atom(Mul(first.to_expr(), second.to_expr()))
    widths = len(terms_of(first)), len(terms_of(second))
    wide = widths[0] * widths[1] > WIDE
    if wide or (divisions_of(first) and widths[1] > 1):
        second = closed(second)
    if wide or (divisions_of(second) and widths[0] > 1):
        first = closed(first)
    return _expand(first, second)


def _degree(form: Linear) -> int:
    return max(len(factors_of(atom)) for atom, _ in form.terms)


def split(dividend: Linear, divisor: Linear) -> tuple[Linear, Linear]:
    """`quotient` and `rest` with `dividend == quotient * divisor + rest`, and a small rest."""
    if not divisor.terms:
        return _split_by_integer(dividend, divisor.constant)
    quotient, rest = _split_by_term(dividend, closed(divisor))
    if len(terms_of(divisor)) > 1 and len(rest.terms) <= WIDE:
        more, less = _long_division(rest, divisor)
        shorter = len(less.terms) < len(rest.terms)
        if shorter and divisions_of(more) + divisions_of(less) <= divisions_of(rest):
            return quotient.plus(more), less
    return quotient, rest


def exact_quotient(dividend: Linear, divisor: Linear) -> Linear | None:
    quotient, rest = split(dividend, divisor)
    return quotient if rest == Linear() else None


def _split_by_integer(dividend: Linear, divisor: int) -> tuple[Linear, Linear]:
    whole = 0 if dividend.constant % divisor else dividend.constant // divisor
    quotient = tuple([(atom, c // divisor) for atom, c in dividend.terms if c % divisor == 0])
    rest = tuple([term for term in dividend.terms if term[1] % divisor])
    return Linear(quotient, whole), Linear(rest, dividend.constant - whole * divisor)


def _split_by_term(dividend: Linear, divisor: Linear) -> tuple[Linear, Linear]:
    [(factor, scale)] = terms_of(divisor)
    quotient, rest = [], []
    for atom, coefficient in terms_of(dividend):
        other = None if coefficient % scale else cofactor(atom, factor)
        if other is None:
            rest.append((atom, coefficient))
        else:
            quotient.append((other, coefficient // scale))
    return (sum_of(quotient), sum_of(rest)) if quotient else (Linear(), dividend)


def _long_division(dividend: Linear, divisor: Linear) -> tuple[Linear, Linear]:
    """Cancel what the divisor's leading term divides; each round leaves only lower terms."""
    leading = max(divisor.terms, key=lambda term: _rank(term[0]))
    quotient = Linear()
    for _ in range(WIDE):
        step, _rest = _split_by_term(dividend, Linear((leading,)))
        if step == Linear() or len(step.terms) > WIDE:
            break
        quotient, dividend = quotient.plus(step), dividend.minus(_expand(step, divisor))
    return quotient, dividend


def _rank(atom: AffineExpr) -> tuple[int, list[tuple[int, ...]]]:
    """A monomial order: by degree, then by factors."""
    factors = sorted((factor.order for factor in factors_of(atom)), reverse=True)
    return len(factors), factors
