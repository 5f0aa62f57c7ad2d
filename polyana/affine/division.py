"""The rules for one quotient or remainder, by a constant or by a symbolic divisor.

Every divisor is positive, or the expression has no value. All quotients are reasoned about as
floors, because `ceil(n / d)` is `-floor(-n / d)`. No rule adds a division, and every divisor that
a rule makes is positive wherever the ones that it came from are.
"""

from __future__ import annotations

from functools import cache
from math import gcd
from typing import NamedTuple

from polyana.affine.expr import AffineExpr, CeilDiv, Division, FloorDiv, Mod
from polyana.affine.linear import Linear
from polyana.affine.products import (
    WIDE,
    divisions_of,
    exact_quotient,
    multiply,
    split,
    sum_of,
    terms_of,
)
from polyana.affine.ranges import Ranges

_UNIT = Linear((), 1)
_MOST_TRIES = 4  # of factors that only some terms of a dividend share with the divisor


class Parts(NamedTuple):
    """An atom as `sign * floor(dividend / divisor)`, or as `dividend mod divisor`."""

    dividend: Linear
    divisor: Linear
    sign: int = 1


class _Factored(NamedTuple):
    """A dividend `factor * dividend + low` with `0 <= low < factor`, over `factor * divisor`."""

    factor: Linear
    dividend: Linear
    low: Linear
    divisor: Linear


class Divider:
    """Builds division atoms in their simplest form, and remembers their parts."""

    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self.parts: dict[AffineExpr, Parts] = {}
        self.quotient, self.remainder = cache(self._quotient), cache(self._remainder)

    def _quotient(self, dividend: Linear, divisor: Linear, up: bool = False) -> Linear:
        """`dividend floordiv divisor`, or `ceildiv`."""
        sign = -1 if up else 1
        whole, dividend = Linear(), dividend.times(sign)
        while (last := self.ranges.quotient(dividend, divisor)) is None:
            multiple, rest = split(dividend, divisor)
            if rest != dividend:
                # floor((q * d + r) / d) is q + floor(r / d), because q is an integer.
                whole, dividend = whole.plus(multiple), rest
            elif factored := self._factored(dividend, divisor):
                dividend, divisor = factored.dividend, factored.divisor
            elif merged := self._merged(dividend, divisor):
                dividend, divisor = merged
            else:
                atom = (CeilDiv if up else FloorDiv)(
                    dividend.times(sign).to_expr(), divisor.to_expr()
                )
                last = self._noted(atom, Parts(dividend, divisor, sign)).times(sign)
                break
        return whole.plus(last).times(sign)

    def _remainder(self, dividend: Linear, divisor: Linear) -> Linear:
        """`dividend mod divisor`."""
        low, scale = Linear(), _UNIT
        while (quotient := self.ranges.quotient(dividend, divisor)) is None:
            congruent = self._congruent(dividend, divisor)
            if congruent != dividend:
                dividend = congruent
            elif factored := self._factored(dividend, divisor):
                # (f * a + low) mod (f * d) is f * (a mod d) + low.
                low = low.plus(multiply(factored.low, scale))
                scale = multiply(scale, factored.factor)
                dividend, divisor = factored.dividend, factored.divisor
            else:
                atom = Mod(dividend.to_expr(), divisor.to_expr())
                return low.plus(multiply(self._noted(atom, Parts(dividend, divisor)), scale))
        return low.plus(multiply(dividend.minus(multiply(quotient, divisor)), scale))

    def _noted(self, atom: Division, parts: Parts) -> Linear:
        if atom not in self.parts:
            self.parts[atom] = parts
            self.ranges.note(atom)
        return self.settled(atom)

    def settled(self, atom: AffineExpr) -> Linear:
        """The atom, or its value if the context allows it only one."""
        form = Linear.atom(atom)
        value = None if self.ranges.context is None else self.ranges.constant(form)
        return form if value is None else Linear((), value)

    def _congruent(self, dividend: Linear, divisor: Linear) -> Linear:
        """A smaller dividend with the same remainder."""
        terms = []
        for atom, coefficient in terms_of(split(dividend, divisor)[1]):
            if not divisor.terms:
                coefficient = abs(coefficient) % divisor.constant * (1 if coefficient > 0 else -1)
            term = Linear.atom(atom).times(coefficient)
            if isinstance(atom, Mod) and atom in self.parts:
                # `a mod b` is `a` less a multiple of `b`, which the outer divisor may absorb.
                inner = self.parts[atom]
                if exact_quotient(inner.divisor.times(coefficient), divisor) is not None:
                    term = inner.dividend.times(coefficient)
            elif self.ranges.context is not None and not divisor.terms and atom.order[0] < 2:
                residue = self.ranges.constant(Linear.atom(atom * coefficient % divisor.constant))
                term = term if residue is None else Linear((), residue)
            terms += terms_of(term)
        return sum_of(terms)

    def _factored(self, dividend: Linear, divisor: Linear) -> _Factored | None:
        """Cancel a factor of the divisor from the dividend, but for a part below that factor.

        Such a part cannot carry the dividend past a multiple of the factor, so neither past a
        multiple of the divisor.
        """
        for factor, smaller in self._factors(dividend, divisor):
            high, low = split(dividend, factor)
            carry = self.ranges.quotient(low, factor) if high != Linear() else None
            if carry is not None:
                low = low.minus(multiply(carry, factor))
                return _Factored(factor, high.plus(carry), low, smaller)
        return None

    @staticmethod
    def _factors(dividend: Linear, divisor: Linear) -> list[tuple[Linear, Linear]]:
        """Ways to write the divisor as a product of two forms that are both positive."""
        content = gcd(*(c for _, c in terms_of(divisor)))
        shared = [gcd(content, c) for _, c in dividend.terms]
        integers = [gcd(content, *shared), *sorted(set(shared), reverse=True)[:_MOST_TRIES]]
        pairs = [(Linear((), g), divisor.floordiv(g)) for g in dict.fromkeys(integers) if g > 1]
        if divisor.terms and content > 1:
            pairs.append((divisor.floordiv(content), Linear((), content)))
        return pairs

    def _merged(self, dividend: Linear, divisor: Linear) -> tuple[Linear, Linear] | None:
        """Make one of two: `floor((floor(a / b) + m) / d)` is `floor((a + b * m) / (b * d))`.

        That needs the inner quotient to count once. A multiple of it would multiply its rounding
        error too, and a second inexact term in `m` stays a division: it does not commute.
        """
        if len(dividend.terms) > WIDE:
            return None
        for atom, coefficient in dividend.terms:
            if abs(coefficient) != 1 or isinstance(atom, Mod) or atom not in self.parts:
                continue
            a, b, sign = self.parts[atom]
            if sign != coefficient:
                a = b.minus(a).shifted(-1)  # -floor(a / b) is floor((b - 1 - a) / b)
            top = a.plus(multiply(dividend.plus(Linear.atom(atom), -coefficient), b))
            # Dividing by b and then by d is dividing by d and then by b; the first may be exact.
            exact = exact_quotient(top, divisor) if divisor.terms else None
            merged = (top, multiply(b, divisor)) if exact is None else (exact, b)
            before = divisions_of(dividend) + divisions_of(divisor)
            small = len(top.terms) <= WIDE and sum(x._size for x, _ in merged[1].terms) <= WIDE // 2
            if small and sum(map(divisions_of, merged)) < before:
                return merged
        return None
