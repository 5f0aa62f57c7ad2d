"""Expressions, maps, integer sets and boxes as LaTeX, term for term as they are written."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from polyana.affine.expr import (
    Add,
    AffineExpr,
    CeilDiv,
    Constant,
    Dim,
    Division,
    Mod,
    Mul,
    Variable,
)
from polyana.affine.integer_set import IntegerSet
from polyana.affine.map import AffineMap
from polyana.affine.values import AffineValueMap, IntegerValueSet
from polyana.constraints.box import HyperRectangularSet

_MOST_NODES = 300  # MathJax is slow on more, and the plain text is cut short instead
_SPECIAL = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", " ": r"\ "},
    **{"<": r"\lt ", ">": r"\gt "},
}
_SUM, _REMAINDER, _PRODUCT, _ATOM = range(4)


class _Names(NamedTuple):
    dims: Sequence[str] = ()
    symbols: Sequence[str] = ()


class _TooLongError(Exception):
    pass


def latex(value: object) -> str | None:
    r"""None for a value that is too long to typeset.

    >>> latex(AffineMap.parse("(d0)[s0] -> ((d0 - s0) floordiv 4)"))
    '$\\displaystyle (d_{0})[s_{0}] \\mapsto \\left(\\left\\lfloor \\frac{d_{0} - s_{0}}{4} ...$'
    """
    try:
        return rf"$\displaystyle {_formula(value)}$"
    except _TooLongError:
        return None


def name(label: Hashable) -> str:
    text = str(label)
    if match := re.fullmatch(r"([A-Za-z])([0-9]*)('*)", text):
        letter, number, primes = match.groups()
        return letter + f"_{{{number}}}" * bool(number) + primes
    return rf"\mathit{{{''.join(_SPECIAL.get(sign, sign) for sign in text)}}}"


def _formula(value: object) -> str:
    match value:
        case AffineMap():
            return _map(value, _inputs(value, ()))
        case AffineValueMap():
            return _map(value.map, _inputs(value.map, value.operands))
        case IntegerSet():
            return _set(value, _inputs(value, ()))
        case IntegerValueSet():
            return _set(value.set, _inputs(value.set, value.operands))
        case HyperRectangularSet():
            return _box(value)
    assert isinstance(value, AffineExpr)
    return _expressions([value], _Names())[0]


def _inputs(body: AffineMap | IntegerSet, operands: Sequence[Hashable]) -> _Names:
    _check_size(body.num_dims + body.num_symbols)
    dims, symbols = range(body.num_dims), range(body.num_symbols)
    labels = operands or [*(f"d{i}" for i in dims), *(f"s{i}" for i in symbols)]
    names = list(map(name, labels))
    return _Names(names[: body.num_dims], names[body.num_dims :])


def _header(names: _Names) -> str:
    return f"({', '.join(names.dims)})" + f"[{', '.join(names.symbols)}]" * bool(names.symbols)


def _map(body: AffineMap, names: _Names) -> str:
    results = r",\; ".join(_expressions(body.results, names))
    return rf"{_header(names)} \mapsto \left({results}\right)"


def _conditions(body: IntegerSet, names: _Names) -> str:
    sides = _expressions([expr for expr, _ in body.constraints], names)
    signs = ["=" if is_equality else r"\ge" for _, is_equality in body.constraints]
    return r",\; ".join(f"{side} {sign} 0" for side, sign in zip(sides, signs)) or r"\mathrm{true}"


def _set(body: IntegerSet, names: _Names) -> str:
    return rf"\left\{{ {_header(names)} \;:\; {_conditions(body, names)} \right\}}"


def _box(box: HyperRectangularSet) -> str:
    names = _Names((), list(map(name, box.symbol_names)))
    _check_size(sum(x._size for side in box.lower + box.upper for x in side) + box.num_dims)

    def side(function: str, bounds: Sequence[AffineExpr]) -> str:
        parts = ", ".join(_expressions(bounds, names))
        return rf"{function}\left({parts}\right)" if len(bounds) > 1 else parts

    rows = [
        r" \le ".join(filter(None, [side(r"\max", lower), name(dim), side(r"\min", upper)]))
        for dim, lower, upper in zip(box.dim_names, box.lower, box.upper)
    ] or [r"\text{no dims}"]
    if box.context is not None:
        context = box.context.to_integer_set().simplify()
        rows.append(rf"\text{{where }} {_conditions(context, names)}")
    return r"\begin{array}{l} " + r" \\ ".join(rows) + r" \end{array}"


def _check_size(nodes: int) -> None:
    if nodes > _MOST_NODES:
        raise _TooLongError


def _expressions(exprs: Iterable[AffineExpr], names: _Names) -> list[str]:
    exprs = list(exprs)
    _check_size(sum(expr._size for expr in exprs))
    return [_term(expr, names, _SUM) for expr in exprs]


def _term(expr: AffineExpr, names: _Names, around: int) -> str:
    text, tightness = _bare(expr, names)
    return rf"\left({text}\right)" if tightness < around else text


def _bare(expr: AffineExpr, names: _Names) -> tuple[str, int]:
    """The text, and how tightly it binds. A remainder is bracketed wherever it is an operand."""

    def operand(part: AffineExpr, around: int) -> str:
        return _term(part, names, _ATOM if isinstance(part, Mod) else around)

    match expr:
        case Constant(value):
            _check_size(value.bit_length() // 4)
            return str(value), _ATOM if value >= 0 else _SUM
        case Variable():
            known, letter = (names.dims, "d") if isinstance(expr, Dim) else (names.symbols, "s")
            found = known[expr.position : expr.position + 1]
            return found[0] if found else name(f"{letter}{expr.position}"), _ATOM
        case Add(lhs, Constant(value) | Mul(_, Constant(value)) as rhs) if value < 0:
            return f"{operand(lhs, _SUM)} - {operand(-rhs, _PRODUCT)}", _SUM
        case Add(lhs, rhs):
            return f"{operand(lhs, _SUM)} + {operand(rhs, _PRODUCT)}", _SUM
        case Mul(lhs, Constant(value) as rhs):
            factor = "-" if value == -1 else rf"{_term(rhs, names, _SUM)}\,"
            return factor + operand(lhs, _ATOM), _PRODUCT if value >= 0 else _SUM
        case Mul(lhs, rhs):
            return rf"{operand(lhs, _PRODUCT)} \cdot {operand(rhs, _ATOM)}", _PRODUCT
        case Mod(lhs, rhs):
            return rf"{operand(lhs, _ATOM)} \bmod {operand(rhs, _ATOM)}", _REMAINDER
    assert isinstance(expr, Division)
    bracket = "ceil" if isinstance(expr, CeilDiv) else "floor"
    above, below = _term(expr.lhs, names, _SUM), _term(expr.rhs, names, _SUM)
    return rf"\left\l{bracket} \frac{{{above}}}{{{below}}} \right\r{bracket}", _ATOM
