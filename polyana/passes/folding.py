"""Builds integer expressions with their constants folded, for the C and Python readers."""

from __future__ import annotations

from polyana.ir.expressions import Cast, Expr, Index, Literal, Op, Opaque, op, subexpressions
from polyana.ir.operators import ON_INTEGERS
from polyana.ir.traversal import rewrite_values
from polyana.ir.types import is_float


def integer_range(dtype: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    if dtype == "bool":
        return 0, 1
    size = 1 << int(dtype.rpartition("int")[2])
    return (0, size - 1) if dtype.startswith("u") else (-size // 2, size // 2 - 1)


def constant(expr: Expr | None) -> int | None:
    """The value of an integer literal, and None for anything else."""
    return int(expr.value) if isinstance(expr, Literal) and isinstance(expr.value, int) else None


def integer(value: int, dtype: str) -> Literal:
    """`value` converted to an integer type. The literal is typed only to keep 64 bits."""
    least, greatest = integer_range(dtype)
    value = int(value != 0) if dtype == "bool" else (value - least) % (greatest - least + 1) + least
    if dtype.endswith("64"):
        return Literal(value, "int64" if value < 2**63 else "uint64")
    return Literal(value)


def fold(expr: Expr) -> Expr:
    """One node, folded if its operands are constants."""
    match expr:
        case Cast(dtype, Literal(int(value)), False) if not is_float(dtype) and dtype != "bool":
            return integer(value, dtype)
        case Op("neg", (Literal(float(value), dtype),)):
            return Literal(-value, dtype)
        case Op("select", (Literal(test), Literal(int()) as a, Literal(int()) as b)):
            return a if test else b
        case Op(name, operands) if name in ON_INTEGERS:
            literals = [x for x in operands if isinstance(x, Literal) and constant(x) is not None]
            values = [x.value for x in literals]
            if len(values) < len(operands) or (name == "<<" and values[1] > 64):
                return expr
            if all(x.dtype == "bool" for x in literals):  # in Python, `True & True` is no integer
                return expr
            try:
                result = int(ON_INTEGERS[name](*values))
            except (ZeroDivisionError, ValueError):
                return expr
            if abs(result) < 2**128:
                wide = any(x.dtype for x in literals) and abs(result) < 2**63
                return Literal(result, "int64" if wide else None)
    return expr


def folded(name: str, *operands: Expr | int) -> Expr:
    return fold(op(name, *operands))


def plus(expr: Expr, amount: int) -> Expr:
    """`expr + amount`, merged with a constant that `expr` ends in."""
    match expr:
        case Literal(int(value), None | "int64"):
            return Literal(value + amount)
        case Op("+" | "-" as sign, (rest, Literal(int(value), None | "int64"))):
            expr, amount = rest, amount + (value if sign == "+" else -value)
    return op("+" if amount > 0 else "-", expr, abs(amount)) if amount else expr


def total(a: Expr, b: Expr) -> Expr:
    if (value := constant(b)) is not None:
        return plus(a, value)
    return b if a == Literal(0) else op("+", a, b)


def minus(a: Expr, b: Expr) -> Expr:
    return op("-", a, b) if (value := constant(b)) is None else plus(a, -value)


def extremum(name: str, *operands: Expr) -> Expr:
    """A `min` or `max` of integers, with those nested in it flattened."""
    parts = [x.operands if isinstance(x, Op) and x.name == name else (x,) for x in operands]
    flat = [x for part in parts for x in part]
    return folded(name, *flat) if len(flat) > 1 else flat[0]


def choice(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    """`test ? then : otherwise` on integers, as a `min` or `max` where it is one."""
    if isinstance(test, Op) and test.name in ("<", "<=", ">", ">=") and not has_call(test):
        if test.operands == (then, otherwise):
            return extremum("min" if "<" in test.name else "max", then, otherwise)
        if test.operands == (otherwise, then):
            return extremum("max" if "<" in test.name else "min", otherwise, then)
    return folded("select", test, then, otherwise)


def negation(test: Expr) -> Expr:
    """The opposite test. Comparisons stay as they are, since a NaN fails both ways."""
    if isinstance(test, Literal):
        return Literal(int(not test.value))
    return test.operands[0] if isinstance(test, Op) and test.name == "not" else op("not", test)


def substitute(expr: Expr, old: Expr, new: Expr) -> Expr:
    return rewrite_values(expr, lambda part: new if part == old else fold(part))


def has_call(*exprs: Expr) -> bool:
    """Whether evaluating the expressions may change something."""
    return any(isinstance(part, Opaque) and part.writes for part in subexpressions(*exprs))


def split(expr: Expr, index: Index, unwrapped: list[Cast]) -> tuple[int, Expr] | None:
    """`expr` as `factor * index + rest`, if the casts that it adds to `unwrapped` do not wrap."""
    if expr == index:
        return 1, Literal(0)
    if index not in subexpressions(expr):
        return 0, expr
    match expr:
        case Cast(dtype, operand) if not is_float(dtype) and dtype != "bool":
            unwrapped.append(expr)
            return split(operand, index, unwrapped)
        case Op("neg", (operand,)):
            return split(op("*", -1, operand), index, unwrapped)
        case Op("+" | "-" | "*" as name, (a, b)):
            first, second = split(a, index, unwrapped), split(b, index, unwrapped)
            if first is None or second is None:
                return None
            if name == "-":
                return first[0] - second[0], minus(first[1], second[1])
            if name == "+":
                return first[0] + second[0], total(first[1], second[1])
            for (factor, rest), other in ((first, b), (second, a)):
                if (scale := constant(other)) is not None:
                    return factor * scale, folded("*", scale, rest)
    return None
