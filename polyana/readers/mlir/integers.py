"""Integer expressions: building them with constants folded, and bounding their values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import islice

from polyana.ir.expressions import Cast, Expr, Literal, Op, subexpressions

ZERO: Expr = Literal(0)
ONE: Expr = Literal(1)


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_FOLDS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "min": min,
    "max": max,
}
_DIVISIONS: dict[str, Callable[[int, int], int]] = {
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
    "truncdiv": _truncated,
    "rem": lambda a, b: a - b * _truncated(a, b),
}


def constant(expr: Expr | None) -> int | None:
    return int(expr.value) if isinstance(expr, Literal) and isinstance(expr.value, int) else None


def fold(name: str, lhs: Expr, rhs: Expr) -> Expr:
    """`lhs name rhs` on mathematical integers."""
    a, b = constant(lhs), constant(rhs)
    if a is not None and b is not None:
        if name in _FOLDS:
            return Literal(_FOLDS[name](a, b))
        if name in _DIVISIONS and b:
            return Literal(_DIVISIONS[name](a, b))
        if name in ("<<", ">>") and 0 <= b < 64:
            return Literal(a << b if name == "<<" else a >> b)
    if (name, b) in (("+", 0), ("-", 0), ("*", 1), ("floordiv", 1), ("ceildiv", 1)):
        return lhs
    if (name, a) in (("+", 0), ("*", 1)):
        return rhs
    if name == "*" and 0 in (a, b):
        return ZERO
    if name == "+" and b is not None and -(2**31) < b < 0:
        return Op("-", (lhs, Literal(-b)))
    return Op(name, (lhs, rhs))


def extreme(name: str, exprs: Sequence[Expr]) -> Expr:
    """The `min` or the `max` of one expression or more."""
    if all(isinstance(expr, Literal) for expr in exprs):
        return reduce(lambda a, b: fold(name, a, b), exprs)
    return exprs[0] if len(exprs) == 1 else Op(name, tuple(exprs))


def linearized(indices: Sequence[Expr], extents: Sequence[Expr]) -> Expr:
    """The row-major position of `indices`. `extents` are those of all but the first."""
    position = indices[0] if indices else ZERO
    for index, extent in zip(indices[1:], extents):
        position = fold("+", fold("*", position, extent), index)
    return position


def delinearized(position: Expr, extents: Sequence[Expr]) -> list[Expr]:
    """The inverse of `linearized`: one more index than there are `extents`."""
    indices = []
    step = ONE
    for extent in reversed(extents):
        indices.append(fold("mod", fold("floordiv", position, step), extent))
        step = fold("*", step, extent)
    return [fold("floordiv", position, step), *reversed(indices)]


def larger_than(size: int, *exprs: Expr) -> bool:
    """Whether there are more nodes than `size`, written out. Takes no longer than that."""
    return next(islice(subexpressions(*exprs), size, None), None) is not None


def collected(expr: Expr, dtype: str) -> Expr:
    """`expr` with like terms added up, which keeps a long chain of sums small.

    Sums and multiples commute with wrapping, so conversions to `dtype` on the way are dropped.
    """
    terms: dict[Expr, int] = {}
    stack = [(expr, 1)]
    while stack:
        node, factor = stack.pop()
        match node:
            case Literal(int(value)):
                terms[ONE] = terms.get(ONE, 0) + factor * value
            case Op("+" | "-" as name, (lhs, rhs)):
                stack += [(rhs, factor if name == "+" else -factor), (lhs, factor)]
            case Op("*", (other, Literal(int(value))) | (Literal(int(value)), other)):
                stack.append((other, factor * value))
            case Cast(target, Op("+" | "-" | "*") as operand) if target == dtype:
                stack.append((operand, factor))
            case _:
                terms[node] = terms.get(node, 0) + factor
    if any(abs(factor) >> (63 if dtype == "int64" else 31) for factor in terms.values()):
        return expr
    parts = [fold("*", term, Literal(factor)) for term, factor in terms.items()]
    total = reduce(lambda a, b: fold("+", a, b), parts)
    return total if dtype == "int64" else Cast(dtype, total)
