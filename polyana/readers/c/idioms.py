"""Recognises the macros with which code generators spell rounded division in C."""

from __future__ import annotations

from polyana.ir.expressions import Expr, Literal, Op, op
from polyana.passes.temporaries import is_closed


def rounded_division(expr: Expr) -> Expr:
    """`floord`, `ceild` or `floormod` as one operation, which keeps a bound in one piece."""
    match expr:
        case Op(
            "select",
            (Op("<", (n, Literal(0))), below, Op("truncdiv", (top, Literal(int(d)) as divisor))),
        ) if d > 0 and is_closed(n):

            def raised(x: Expr) -> Expr:
                return op("-", op("+", x, divisor), 1)

            def negated(x: Expr) -> Expr:
                return op("neg", op("truncdiv", x, divisor))

            if (below, top) == (negated(raised(op("neg", n))), n):
                return op("floordiv", n, d)
            if (below, top) == (negated(op("neg", n)), raised(n)):
                return op("ceildiv", n, d)
        case Op("rem", (Op("+", (Op("rem", (n, Literal(int(d)) as a)), b)), c)):
            if d > 0 and a == b == c:
                return op("mod", n, d)
    return expr
