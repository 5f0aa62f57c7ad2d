"""Flattened expressions: a constant plus integer multiples of atoms.

An atom is a dim, a symbol, or a floor division by a constant whose numerator is itself in
flattened form. Equal divisions are then the same atom, so they share a local and cancel.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import lru_cache
from heapq import heappop, heappush
from math import gcd
from typing import NamedTuple

from polyana.affine.expr import (
    Add,
    AffineExpr,
    Binary,
    CeilDiv,
    Constant,
    FloorDiv,
    Mod,
    Mul,
    Symbol,
)
from polyana.errors import UnsupportedError


class Linear(NamedTuple):
    """`sum(atom * coefficient) + constant`, with terms in order and none of them zero."""

    terms: tuple[tuple[AffineExpr, int], ...] = ()
    constant: int = 0

    @staticmethod
    def of(coefficients: Mapping[AffineExpr, int], constant: int = 0) -> Linear:
        terms = [term for term in coefficients.items() if term[1]]
        if len(terms) > 1:
            terms.sort(key=lambda term: term[0].order)
        return Linear(tuple(terms), constant)

    @staticmethod
    def atom(atom: AffineExpr) -> Linear:
        return Linear(((atom, 1),))

    def plus(self, other: Linear, factor: int = 1) -> Linear:
        """`self + other * factor`."""
        constant = self.constant + other.constant * factor
        if not other.terms:
            return Linear(self.terms, constant)
        coefficients = dict(self.terms)
        for atom, coefficient in other.terms:
            coefficients[atom] = coefficients.get(atom, 0) + coefficient * factor
        return Linear.of(coefficients, constant)

    def minus(self, other: Linear) -> Linear:
        return self.plus(other, -1)

    def shifted(self, amount: int) -> Linear:
        return Linear(self.terms, self.constant + amount)

    def times(self, factor: int) -> Linear:
        if not factor:
            return Linear()
        return Linear(tuple([(a, c * factor) for a, c in self.terms]), self.constant * factor)

    def negated(self) -> Linear:
        """The form that is `>= 0` exactly where this one is not."""
        return self.times(-1).shifted(-1)

    def floordiv(self, divisor: int) -> Linear:
        """The quotient by a positive integer, rounded down."""
        # Take whole multiples of the divisor out, then cancel a factor common to the rest.
        whole = tuple((atom, c // divisor) for atom, c in self.terms if c % divisor == 0)
        rest = [(atom, c) for atom, c in self.terms if c % divisor]
        quotient, remainder = divmod(self.constant, divisor)
        if not rest:
            return Linear(whole, quotient)
        common = gcd(divisor, *(c for _, c in rest))
        numerator = Linear(tuple((atom, c // common) for atom, c in rest), remainder // common)
        atom = FloorDiv(numerator.to_expr(), divisor // common)
        return Linear(whole, quotient).plus(Linear.atom(atom))

    def ceildiv(self, divisor: int) -> Linear:
        return self.shifted(divisor - 1).floordiv(divisor)

    def mod(self, divisor: int) -> Linear:
        return self.plus(self.floordiv(divisor), -divisor)

    def substituted(self, values: Mapping[AffineExpr, Linear]) -> Linear:
        """With forms in place of some dims and symbols, all at once, and under floors too."""
        coefficients: dict[AffineExpr, int] = {}
        constant = self.constant
        for atom, factor in self.terms:
            value = values.get(atom)
            if type(atom) is FloorDiv:
                numerator, divisor = division_of(atom)
                changed = numerator.substituted(values)
                value = None if changed == numerator else changed.floordiv(divisor)
            if value is None:
                coefficients[atom] = coefficients.get(atom, 0) + factor
                continue
            constant += factor * value.constant
            for other, c in value.terms:
                coefficients[other] = coefficients.get(other, 0) + factor * c
        return Linear.of(coefficients, constant)

    def coefficient(self, atom: AffineExpr) -> int:
        return next((factor for own, factor in self.terms if own is atom), 0)

    def bound_on(self, atom: AffineExpr) -> Linear:
        """The bound that `self >= 0` puts on an atom; a lower one for a positive coefficient."""
        factor = self.coefficient(atom)
        rest = self.plus(Linear.atom(atom), -factor)
        return rest.times(-1).ceildiv(factor) if factor > 0 else rest.floordiv(-factor)

    def balanced(self) -> tuple[Linear, Linear]:
        """Two sides whose difference this is, with no negative term and the constant second."""
        left = Linear(tuple([term for term in self.terms if term[1] > 0]))
        return left, left.minus(self)

    def at(self, symbols: Callable[[int], int]) -> int:
        """The value of a form that has no dim, given each symbol's by its position."""
        total = self.constant
        for atom, coefficient in self.terms:
            if isinstance(atom, Symbol):
                total += coefficient * symbols(atom.position)
            else:
                assert isinstance(atom, FloorDiv)
                numerator, divisor = division_of(atom)
                total += coefficient * (numerator.at(symbols) // divisor)
        return total

    def to_expr(self) -> AffineExpr:
        if not self.terms:
            return Constant(self.constant)
        first, *rest = (atom * coefficient for atom, coefficient in self.terms)
        total = sum(rest, first)
        return total + self.constant if self.constant else total


def padded(time: Sequence[Linear], length: int) -> list[Linear]:
    """A time with zeros after it, since only times of one length can be compared."""
    return [*time, *[Linear()] * (length - len(time))]


def is_sum(node: AffineExpr) -> bool:
    """Whether the node is a sum or an integer multiple."""
    return bool(_summands(node))


def _summands(node: AffineExpr) -> tuple[tuple[AffineExpr, int], ...]:
    if isinstance(node, Add):
        return (node.lhs, 1), (node.rhs, 1)
    if isinstance(node, Mul) and isinstance(node.rhs, Constant):
        return ((node.lhs, node.rhs.value),)
    return ()


def as_sum(expr: AffineExpr, whole: Container[AffineExpr] = ()) -> Linear:
    """The outermost sum of `expr`. All below it are atoms as they stand, and so are `whole`."""
    weights = {expr: 1}
    atoms: dict[AffineExpr, int] = {}
    constant = 0
    waiting = [(0, 0, expr)]  # parents first, so a shared part's weight is complete when it is met
    while waiting:
        node = heappop(waiting)[-1]
        weight = weights[node]
        if isinstance(node, Constant):
            constant += weight * node.value
        elif node in whole or not is_sum(node):
            atoms[node] = weight
        else:
            for operand, scale in _summands(node):
                if operand not in weights:
                    heappush(waiting, (-operand.order[1], len(weights), operand))
                weights[operand] = weights.get(operand, 0) + weight * scale
    return Linear.of(atoms, constant)


Conjunction = tuple[Linear, ...]
"""Forms that are all `>= 0`."""


def conjoin(known: Conjunction, *forms: Linear) -> Conjunction | None:
    """`known` and every `form >= 0`: in lowest terms, and of parallel forms the tightest.

    None when a constant, or a pair of opposite forms, shows that there is no point.
    """
    bounds = {form[0]: form for form in known}
    for form in forms:
        terms, constant = form
        if not terms:
            if constant < 0:
                return None
            continue
        if abs(terms[0][1]) > 1 and (common := gcd(*[c for _, c in terms])) > 1:
            terms, constant = tuple([(a, c // common) for a, c in terms]), constant // common
            form = Linear(terms, constant)
        if (parallel := bounds.get(terms)) is None or parallel[1] > constant:
            bounds[terms] = form
        opposite = bounds.get(tuple([(a, -c) for a, c in terms]))
        if opposite is not None and opposite[1] + constant < 0:
            return None
    return tuple(bounds.values())


def linearize(expr: AffineExpr) -> Linear:
    """Flatten a pure affine expression.

    >>> from polyana.affine.parser import parse_expr
    >>> linearize(parse_expr("d0 mod 4 + ((d0 * 2) floordiv 8) * 4")).to_expr()
    d0
    """

    def leaf(node: AffineExpr) -> Linear:
        return Linear((), node.value) if isinstance(node, Constant) else Linear.atom(node)

    def binary(node: Binary, lhs: Linear, rhs: Linear) -> Linear:
        match node:
            case Add():
                return lhs.plus(rhs)
            case Mul() if not lhs.terms:
                return rhs.times(lhs.constant)
            case _ if rhs.terms:
                raise UnsupportedError(f"{node!r} is semi-affine: no linear constraint states it")
            case Mul():
                return lhs.times(rhs.constant)
        node.apply(0, rhs.constant)  # refuses a divisor that is not positive
        if isinstance(node, Mod):
            return lhs.mod(rhs.constant)
        return (lhs.ceildiv if isinstance(node, CeilDiv) else lhs.floordiv)(rhs.constant)

    return expr.fold(leaf, binary)


@lru_cache(maxsize=1024)
def division_of(atom: FloorDiv) -> tuple[Linear, int]:
    """The numerator and the divisor of a division atom."""
    assert isinstance(atom.rhs, Constant)
    return as_sum(atom.lhs), atom.rhs.value


def divisions_in(forms: Iterable[Linear]) -> dict[FloorDiv, tuple[Linear, int]]:
    """Every division atom under `forms` with its numerator and divisor, inner ones first."""
    found: dict[FloorDiv, tuple[Linear, int]] = {}
    stack = list(forms)
    while stack:
        for atom, _ in stack.pop().terms:
            if isinstance(atom, FloorDiv) and atom not in found:
                found[atom] = division_of(atom)
                stack.append(found[atom][0])
    return dict(sorted(found.items(), key=lambda item: item[0].order))
