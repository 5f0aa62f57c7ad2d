"""Builds integer expressions with their constants folded, for all readers and passes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from polyana.ir.expressions import (
    CALL,
    FOLDABLE,
    Cast,
    Expr,
    Literal,
    Op,
    op,
    subexpressions,
)
from polyana.ir.operators import ON_INTEGERS
from polyana.ir.traversal import rewrite_values
from polyana.ir.types import integer_range, is_float

ZERO: Expr = Literal(0)
ONE: Expr = Literal(1)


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
    if not expr.features & FOLDABLE:
        return expr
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


def on_integers(name: str, lhs: Expr, rhs: Expr) -> Expr:
    """`folded`, for operands that are known to be integers: `x + 0` is `x`, and `x * 0` is 0."""
    a, b = constant(lhs), constant(rhs)
    if a is not None and b is not None:
        result = folded(name, a, b)
        return result if isinstance(result, Literal) else Op(name, (lhs, rhs))
    if (name, b) in (("+", 0), ("-", 0), ("*", 1), ("floordiv", 1), ("ceildiv", 1)):
        return lhs
    if (name, a) in (("+", 0), ("*", 1)):
        return rhs
    if name == "*" and 0 in (a, b):
        return ZERO
    if name == "+" and b is not None and -(2**31) < b < 0:
        return op("-", lhs, -b)
    return Op(name, (lhs, rhs))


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


def flattened(name: str, operands: Sequence[Expr]) -> list[Expr]:
    """The operands of a `min` or a `max`, with those of any that is directly inside it."""
    parts = [x.operands if isinstance(x, Op) and x.name == name else (x,) for x in operands]
    return [x for part in parts for x in part]


def extremum(name: str, *operands: Expr) -> Expr:
    """A `min` or `max` of integers, with those nested in it flattened."""
    flat = flattened(name, operands)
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


def conjuncts(test: Expr) -> list[Expr]:
    """The tests that must all hold for `test` to, in the order in which they are made."""
    if isinstance(test, Op) and test.name == "and":
        return [part for operand in test.operands for part in conjuncts(operand)]
    return [] if isinstance(test, Literal) and test.value else [test]


def conjunction(*tests: Expr) -> Expr:
    """A test that all of these hold."""
    return _junction("and", tests)


def disjunction(*tests: Expr) -> Expr:
    """A test that one of these holds."""
    return _junction("or", tests)


def _junction(name: str, tests: Sequence[Expr]) -> Expr:
    neutral, parts = name == "and", list[Expr]()
    for test in tests:
        if not isinstance(test, Literal):
            parts.append(test)
        elif bool(test.value) != neutral:
            parts = [*parts, test] if has_call(*parts) else [test]
            break
    while len(parts) > 8:  # in pairs, which keeps a long test shallow
        parts = [reduce(partial(op, name), parts[at : at + 2]) for at in range(0, len(parts), 2)]
    return reduce(partial(op, name), parts) if parts else Literal(int(neutral))


def as_test(expr: Expr) -> Expr:
    """A plainer expression that is zero when `expr` is. Flags give choices between 0 and 1."""
    match expr:
        case Op("not", (Op("select" | "not") | Literal() as operand,)):
            return negation(as_test(operand))
        case Op("and" | "or" as name, operands):
            parts = tuple(map(as_test, operands))
            return expr if parts == operands else _junction(name, parts)
        case Op("select", (test, then, otherwise)):
            test, then, otherwise = map(as_test, (test, then, otherwise))
            if isinstance(otherwise, Literal):
                test, then, otherwise = negation(test), otherwise, then
            if isinstance(then, Literal) and then.value:
                return disjunction(test, otherwise)
            if isinstance(then, Literal):
                return conjunction(negation(test), otherwise)
    return expr


def larger_than(size: int, *exprs: Expr) -> bool:
    """Whether there are more nodes than `size`, written out."""
    return sum(expr.size for expr in exprs) > size


def substitute(expr: Expr, old: Expr, new: Expr) -> Expr:
    return rewrite_values(expr, lambda part: new if part == old else fold(part))


def has_call(*exprs: Expr) -> bool:
    """Whether evaluating the expressions may change something."""
    found = 0
    for expr in exprs:
        found |= expr.features
    return bool(found & CALL)


def split(expr: Expr, index: Expr, unwrapped: list[Cast]) -> tuple[int, Expr] | None:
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
        case Op("select", (test, a, b)) if index not in subexpressions(test):
            first, second = split(a, index, unwrapped), split(b, index, unwrapped)
            if first and second and first[0] == second[0]:
                return first[0], op("select", test, first[1], second[1])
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
