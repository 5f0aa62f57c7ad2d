"""Integer arithmetic for subscripts and bounds that polyana makes, written as a person would."""

from __future__ import annotations

from functools import lru_cache

from polyana.ir.expressions import Cast, Expr, Index, Literal, Op, Parameter, op, subexpressions
from polyana.passes.folding import ONE as ONE
from polyana.passes.folding import ZERO as ZERO
from polyana.passes.folding import constant, plus

Terms = dict[Expr, int]
"""A factor for each term. The constant is the factor of `ONE`."""


def terms_of(expr: Expr, dtype: str | None = None) -> Terms:
    """`expr` as a sum of multiples of whatever is not a sum or a multiple.

    Sums and multiples commute with wrapping, so conversions to `dtype` on the way are dropped.
    """
    if type(expr) is Index or type(expr) is Parameter:
        return {expr: 1}
    if type(expr) is Literal and isinstance(expr.value, int):
        return {ONE: int(expr.value)} if expr.value else {}
    if type(expr) is Op and expr.name in ("+", "-") and len(expr.operands) == 2:
        terms, sign = terms_of(expr.operands[0], dtype), 1 if expr.name == "+" else -1
        for term, factor in terms_of(expr.operands[1], dtype).items():
            terms[term] = terms.get(term, 0) + sign * factor
        return terms if all(terms.values()) else _scaled(terms, 1)
    match expr:
        case Cast("int64", Literal(int()) as number, False):
            return terms_of(number)
        case Cast(target, Op("+" | "-" | "*") as operand) if target == dtype:
            return terms_of(operand, dtype)
        case Op("neg", (operand,)):
            return _scaled(terms_of(operand, dtype), -1)
        case Op("*", (a, b)):
            for scale, other in ((constant(a), b), (constant(b), a)):
                if scale is not None:
                    return _scaled(terms_of(other, dtype), scale)
        case Op("floordiv", (a, Literal(int(divisor)))) if divisor > 0:
            terms = terms_of(a)
            if all(factor % divisor == 0 for term, factor in terms.items() if term != ONE):
                return _scaled({term: factor // divisor for term, factor in terms.items()}, 1)
    return {expr: 1}


def _scaled(terms: Terms, by: int) -> Terms:
    return {term: factor * by for term, factor in terms.items() if factor and by}


def sum_of(terms: Terms) -> Expr:
    """What is added comes first, with indices in front, and the constant comes last."""
    offset = terms.get(ONE, 0)
    rest = [(term, factor) for term, factor in terms.items() if term != ONE and factor]
    rest.sort(key=lambda pair: (pair[1] < 0, not isinstance(pair[0], Index)))
    total: Expr | None = None
    if not rest or (rest[0][1] < 0 < offset):
        total, offset = Literal(offset), 0
    for term, factor in rest:
        multiple = term if abs(factor) == 1 else op("*", abs(factor), term)
        if total is None:
            total = multiple if factor > 0 else op("neg", multiple)
        else:
            total = op("+" if factor > 0 else "-", total, multiple)
    return plus(total or ZERO, offset)


@lru_cache(maxsize=4096)
def collected(expr: Expr) -> Expr:
    """An integer with like terms added up.

    >>> i = Index("i")
    >>> collected(op("-", op("+", 2, op("*", i, 3)), op("+", i, 2))) == op("*", 2, i)
    True
    """
    return sum_of(terms_of(expr))


def tidied(expr: Expr) -> Expr:
    """`collected`, for a sum from the source: it stays as it is if a part of it may wrap."""
    if not isinstance(expr, Op) or expr.name not in ("+", "-", "*", "neg"):
        return expr
    for part in subexpressions(expr):
        if isinstance(part, Cast | Literal) and part.dtype not in (None, "int32", "int64"):
            return expr
        if isinstance(part, Cast) and part.strong:
            return expr
    terms = terms_of(expr)
    return expr if any(abs(factor) >> 31 for factor in terms.values()) else sum_of(terms)


def add(a: Expr, b: Expr | int) -> Expr:
    return collected(op("+", a, b))


def subtract(a: Expr, b: Expr | int) -> Expr:
    return collected(op("-", a, b))


def multiply(a: Expr, b: Expr | int) -> Expr:
    return collected(op("*", a, b))
