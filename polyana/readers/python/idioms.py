"""Python's usual ways of writing integer arithmetic, in the terms that the analysis reads."""

from __future__ import annotations

from functools import partial, reduce

from polyana.ir.expressions import (
    COMPARISONS,
    Cast,
    Expr,
    Literal,
    Op,
    features,
    op,
)
from polyana.ir.nodes import Program
from polyana.ir.traversal import rewrite_values
from polyana.passes.folding import folded
from polyana.passes.temporaries import is_closed, is_small


def on_integers(program: Program) -> Program:
    """`math.ceil(n / 4)`, `i < n / 2`, `n ** 2` and `~i`, without floats, powers or bits."""
    return rewrite_values(program, _on_integers, features("/", "pow", "~"))


def _on_integers(expr: Expr) -> Expr:
    match expr:
        case Cast("int64", Op("floor" | "ceil" as rounding, (x,))):
            x = x.operand if isinstance(x, Cast) and x.dtype == "float64" else x
            return op(f"{rounding}div", *ratio) if (ratio := _ratio(x)) else expr
        case Cast("int64", x) if ratio := _ratio(x):
            return op("truncdiv", *ratio)
        case Op(sign, (a, b)) if sign in COMPARISONS:
            if (ratio := _ratio(b)) and is_closed(a):
                return op(sign, folded("*", ratio[1], a), ratio[0])
            if (ratio := _ratio(a)) and is_closed(b):
                return op(sign, ratio[0], folded("*", ratio[1], b))
        case Op("pow", (base, Literal(int(times)))) if 2 <= times <= 4 and _is_plain(base):
            return reduce(partial(op, "*"), [base] * times)
        case Op("~", (x,)) if _is_plain(x):
            return op("-", -1, x)
    return expr


def _is_plain(expr: Expr) -> bool:
    """Whether it is one of Python's own integers, which no cast has made NumPy's."""
    return is_small(expr) and is_closed(expr) and not expr.features & features("cast")


def _ratio(expr: Expr) -> tuple[Expr, int] | None:
    match expr:
        case Op("/", (top, Literal(int(divisor)))) if divisor > 0 and is_closed(top):
            return top, divisor
    return None
