"""Cancelling the divisions of one sum against each other and against its other terms.

A quotient and its remainder are tied by `n == d * (n floordiv d) + n mod d`, and so are two
divisions whose dividends differ by a multiple of the divisor. Each tie is a form that equals zero.
Adding a multiple of one to the sum keeps its value, and is done whenever that leaves fewer
divisions, or as many in fewer terms.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from math import gcd

from polyana.affine.division import Divider, Parts
from polyana.affine.expr import AffineExpr, Mod
from polyana.affine.linear import Linear
from polyana.affine.products import (
    WIDE,
    cofactor,
    exact_quotient,
    factors_of,
    multiply,
    sum_of,
    terms_of,
)

_UNIT = Linear((), 1)
Tie = tuple[Linear, Linear]
"""`(multiplier, value)`, for which `multiplier * atom == value`."""


def cancel(form: Linear, divider: Divider, zeros: Iterable[Linear] = ()) -> Linear:
    """An equal form that no single tie improves. `zeros` are further ties to try first."""
    if not any(atom._divisions for atom, _ in form.terms):
        return form
    terms = dict(terms_of(form))
    for zero in zeros:
        _add_if_better(terms, zero)
    while _improve(terms, divider):
        pass
    return sum_of(terms.items())


def _improve(terms: dict[AffineExpr, int], divider: Divider) -> bool:
    users: dict[AffineExpr, dict[AffineExpr, AffineExpr]] = defaultdict(dict)
    for term in sorted(terms, key=lambda term: term.order, reverse=True):
        for factor in factors_of(term):
            if factor in divider.parts and (other := cofactor(term, factor)) is not None:
                users[factor][term] = other
    families: dict[Hashable, list[AffineExpr]] = defaultdict(list)
    for atom in users:
        families[_family(divider.parts[atom])].append(atom)
    improved = False
    for family in families.values():
        for atom in family:
            weight = sum_of((other, terms.get(term, 0)) for term, other in users[atom].items())
            if weight == Linear():
                continue
            share = sum_of((term, terms.get(term, 0)) for term in users[atom])
            relatives = [other for other in family[:WIDE] if other is not atom]
            for multiplier, value in _ties(atom, weight, relatives, divider):
                times = exact_quotient(weight, multiplier)
                if times is not None and _add_if_better(terms, multiply(times, value).minus(share)):
                    improved = True
                    break
    return improved


def _add_if_better(terms: dict[AffineExpr, int], zero: Linear) -> bool:
    changed = {atom: terms.get(atom, 0) + c for atom, c in terms_of(zero)}
    growth = {atom: bool(c) - (atom in terms) for atom, c in changed.items()}
    if (sum(atom._divisions * n for atom, n in growth.items()), sum(growth.values())) >= (0, 0):
        return False
    for atom, coefficient in changed.items():
        if coefficient:
            terms[atom] = coefficient
        else:
            del terms[atom]
    return True


def _family(parts: Parts) -> Hashable:
    """Equal for divisions whose remainders are equal, or add up to `divisor - 1`."""
    dividend, divisor, _ = parts
    if divisor.terms:
        return frozenset({dividend, _mirrored(dividend, divisor)}), divisor
    residues = (
        sum_of((atom, c % divisor.constant) for atom, c in terms_of(form))
        for form in (dividend, _mirrored(dividend, divisor))
    )
    return frozenset(residues), divisor


def _mirrored(dividend: Linear, divisor: Linear) -> Linear:
    """The dividend whose quotient is the negative of this one's."""
    return divisor.minus(dividend).shifted(-1)


def _ties(
    atom: AffineExpr, weight: Linear, relatives: list[AffineExpr], divider: Divider
) -> Iterator[Tie]:
    dividend, divisor, sign = divider.parts[atom]
    if len(dividend.terms) * len(terms_of(divisor)) > WIDE:
        return
    remainders = [_remainder_through(other, dividend, divider) for other in relatives]
    if isinstance(atom, Mod):
        remainders.append(dividend.minus(multiply(divider.quotient(dividend, divisor), divisor)))
        yield from ((_UNIT, remainder) for remainder in remainders)
        return
    for remainder in remainders:
        multiple = dividend.minus(remainder).times(sign)
        exact = exact_quotient(multiple, divisor)
        yield (divisor, multiple) if exact is None else (_UNIT, exact)
    yield divisor, dividend.minus(divider.remainder(dividend, divisor)).times(sign)
    if not divisor.terms:
        yield from _ties_in_two_steps(divider.parts[atom], weight, divider)


def _remainder_through(relative: AffineExpr, dividend: Linear, divider: Divider) -> Linear:
    """`dividend mod divisor` in terms of a division of the same family."""
    other, divisor, sign = divider.parts[relative]
    remainder = Linear.atom(relative)
    if not isinstance(relative, Mod):
        remainder = other.minus(multiply(remainder.times(sign), divisor))
    same = exact_quotient(dividend.minus(other), divisor) is not None
    return remainder if same else _mirrored(remainder, divisor)


def _ties_in_two_steps(parts: Parts, weight: Linear, divider: Divider) -> Iterator[Tie]:
    """Ties between the digits of a number in mixed radix, whose divisions have been merged."""
    dividend, divisor, sign = parts
    radix = gcd(divisor.constant, *(c for _, c in terms_of(weight)))
    if 1 < radix < divisor.constant:
        # floor(n / (b * r)) is floor(q / r), where q is floor(n / b).
        inner = divider.quotient(dividend, divisor.floordiv(radix))
        digit = divider.remainder(inner, Linear((), radix))
        yield Linear((), radix), inner.minus(digit).times(sign)
    for inner_atom, coefficient in dividend.terms:
        if isinstance(inner_atom, Mod) and inner_atom in divider.parts:
            # `a mod b` is `a - b * floor(a / b)`, whose second term may leave the division.
            a, b, _ = divider.parts[inner_atom]
            leaving = exact_quotient(b.times(coefficient), divisor)
            if leaving is not None:
                opened = dividend.plus(a.minus(Linear.atom(inner_atom)), coefficient)
                left = multiply(divider.quotient(a, b), leaving)
                yield _UNIT, divider.quotient(opened, divisor).minus(left).times(sign)
