"""Affine expressions to and from sympy, which loads on first use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache, reduce
from math import lcm
from operator import mul
from typing import Any, NamedTuple

from polyana.affine import inputs
from polyana.affine.expr import (
    AffineExpr,
    Binary,
    CeilDiv,
    Constant,
    Dim,
    Division,
    FloorDiv,
    Mul,
    Variable,
    as_expr,
    combine,
)
from polyana.affine.parser import positional
from polyana.affine.printer import check_written_size
from polyana.arguments import in_order, integer
from polyana.budget import check_limit
from polyana.errors import InvalidArgumentError, UnknownNameError, UnsupportedError


def to_sympy(e: AffineExpr | int, dims: Sequence[Any] = (), symbols: Sequence[Any] = ()) -> Any:
    """Convert an affine expression to sympy.

    Args:
        e: The expression.
        dims: A name, a sympy expression or an integer to put for each dim. By default `d0`, `d1`,
            ...
        symbols: The same for the symbols.

    Raises:
        InvalidArgumentError: `e` is not an expression.

    Examples:
        >>> import polyana as pa
        >>> pa.to_sympy(pa.parse_expr("d0 mod 4 + s0 floordiv 2"), ["i"], ["N"])
        Mod(i, 4) + floor(N/2)
    """
    import sympy

    from polyana.affine.formulas import OPERATIONS, symbol

    dims, symbols = in_order(dims, "dims"), in_order(symbols, "symbols")

    def leaf(node: AffineExpr) -> Any:
        if isinstance(node, Constant):
            return sympy.Integer(node.value)
        assert isinstance(node, Variable)
        given = dims if isinstance(node, Dim) else symbols
        name = given[node.position] if node.position < len(given) else str(node)
        if isinstance(name, str):
            return symbol(name)
        return name if isinstance(name, sympy.Expr) else sympy.Integer(integer(name, str(node)))

    def binary(node: Binary, lhs: Any, rhs: Any) -> Any:
        if isinstance(node, Division) and rhs.is_Integer:
            node.apply(0, int(rhs))  # refuses a divisor that is not positive
            # sympy gets only nested `Mod` wrong, so an innermost remainder can be one.
            if node.keyword == "mod" and not lhs.has(sympy.Mod, sympy.floor, sympy.ceiling):
                return sympy.Mod(lhs, rhs)
        return OPERATIONS[node.keyword](lhs, rhs)

    e = as_expr(e)
    check_written_size(e)
    depth = e.fold(lambda _: 0, lambda node, lhs, rhs: max(lhs, rhs) + isinstance(node, Division))
    check_limit("nesting", depth, "the depth of these divisions")
    try:
        return e.fold(leaf, binary)
    except RecursionError:
        raise UnsupportedError("this expression is nested too deeply for sympy") from None


def from_sympy(s: Any, dims: Sequence[Any] = (), symbols: Sequence[Any] = ()) -> AffineExpr:
    """Convert a sympy expression to an affine one.

    A symbolic denominator becomes a divisor, so the result has values only where it is positive.

    Args:
        s: The sympy expression.
        dims: The names or sympy symbols that are dims, in order.
        symbols: Those that are symbols. With neither, it reads `d0` and `s0` as `to_sympy` writes
            them.

    Raises:
        PolyanaError: The expression is not affine, or has a name that was not given.

    Examples:
        >>> import polyana as pa
        >>> import sympy
        >>> i, N = sympy.symbols("i N", integer=True)
        >>> pa.from_sympy(sympy.floor(i / 2 + N / 3), dims=[i], symbols=[N])
        (d0 * 3 + s0 * 2) floordiv 6
    """
    import sympy

    dims, symbols = in_order(dims, "dims"), in_order(symbols, "symbols")
    meanings = dict(zip(map(str, dims + symbols), inputs.variables(len(dims), len(symbols))))
    if len(meanings) < len(dims + symbols):
        raise InvalidArgumentError("the dims and symbols must have distinct names")
    if not isinstance(s, sympy.Basic):
        return as_expr(s)
    if not meanings:
        meanings = {name: x for name in map(str, s.free_symbols) if (x := positional(name))}
    try:
        return _Reader(meanings).integral(s)
    except RecursionError:
        raise UnsupportedError("this expression is nested too deeply for sympy") from None


class _Ratio(NamedTuple):
    """`numerator / (scale * product(divisors))`, where each divisor uses no dim."""

    numerator: AffineExpr
    scale: int = 1
    divisors: tuple[AffineExpr, ...] = ()

    def plus(self, other: _Ratio) -> _Ratio:
        scale = lcm(self.scale, other.scale)
        divisors = Counter(self.divisors) | Counter(other.divisors)
        lhs, rhs = (
            reduce(mul, (divisors - Counter(r.divisors)).elements(), r.numerator)
            * (scale // r.scale)
            for r in (self, other)
        )
        return _Ratio(lhs + rhs, scale, tuple(divisors.elements()))

    def times(self, other: _Ratio) -> _Ratio:
        numerator = self.numerator * other.numerator
        return _Ratio(numerator, self.scale * other.scale, self.divisors + other.divisors)

    @property
    def denominator(self) -> AffineExpr:
        return reduce(mul, self.divisors, as_expr(self.scale))


class _Reader:
    """Reads sympy's terms as ratios, since it spreads a division over the sum above it."""

    def __init__(self, meanings: dict[str, AffineExpr]) -> None:
        self.meanings = meanings
        self.ratio = cache(self._ratio)

    def integral(self, s: Any) -> AffineExpr:
        ratio = self.ratio(s)
        if ratio.denominator is not Constant(1):
            raise InvalidArgumentError(f"{s} may not be an integer; put floor or ceiling around it")
        return ratio.numerator

    def _ratio(self, s: Any) -> _Ratio:
        import sympy

        if s.is_Rational:
            return _Ratio(Constant(s.p), s.q)
        if s.is_Symbol:
            if s.name not in self.meanings:
                raise UnknownNameError("dim or symbol", s.name, self.meanings)
            return _Ratio(self.meanings[s.name])
        if s.is_Add:
            terms = sorted(map(self.ratio, s.args), key=lambda term: _leading(term.numerator))
            return reduce(_Ratio.plus, terms)
        if s.is_Mul:
            return reduce(_Ratio.times, map(self.ratio, reversed(s.args)))
        if s.is_Pow and s.exp.is_Integer:
            check_limit("nesting", abs(int(s.exp)), "this power")
            base = self.ratio(s.base)
            if s.exp < 0:
                base = _Ratio(base.denominator, 1, (base.numerator,))
            return reduce(_Ratio.times, [base] * abs(int(s.exp)), _Ratio(Constant(1)))
        if isinstance(s, sympy.floor | sympy.ceiling):
            inner = self.ratio(s.args[0])
            kind = FloorDiv if isinstance(s, sympy.floor) else CeilDiv
            return _Ratio(combine(kind, inner.numerator, inner.denominator))
        if isinstance(s, sympy.Mod):
            return _Ratio(self.integral(s.args[0]) % self.integral(s.args[1]))
        raise InvalidArgumentError(f"{s} is not an affine expression")


def _leading(term: AffineExpr) -> tuple[int, ...]:
    """Sorts the terms of a sum: those with dims, those with symbols, the constant."""
    atom = term.lhs if isinstance(term, Mul) else term
    return isinstance(term, Constant), term.is_symbolic_or_constant, *atom.order
