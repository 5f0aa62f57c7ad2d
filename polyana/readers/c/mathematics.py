"""Translates calls to `<math.h>`, and to the `min` and `floord` that loop bounds are written in."""

from __future__ import annotations

import math

from polyana.ir.expressions import Expr, Literal, Opaque, op
from polyana.ir.types import is_float
from polyana.passes.folding import folded, has_call
from polyana.passes.temporaries import is_small
from polyana.readers.c import library, values
from polyana.readers.c.context import Context
from polyana.readers.c.syntax.tree import (
    DOUBLE,
    Binary,
    Call,
    Conversion,
    Scalar,
    Syntax,
    is_plain,
)
from polyana.readers.c.values import Value

_RENAMED = {"fabs": "abs", "nearbyint": "rint"}
_ROUNDED = {"floord": "floordiv", "ceild": "ceildiv"}
_EXTREMES = {"min": "min", "max": "max", "MIN": "min", "MAX": "max"}
_SPECIAL_VALUES = {"inf": math.inf, "huge_val": math.inf, "nan": math.nan}


def mathematical(reader: Context, spelling: str, call: Call, declared: object) -> Value | None:
    """`declared` is the type of the result, if a prototype gives one."""
    name, arguments = spelling.removeprefix("std::").removeprefix("__builtin_"), call.arguments
    count, source = len(arguments), reader.unit.source
    is_overloaded = source.is_cpp or spelling.startswith("std::")
    known = name in library.MATH or name in _SPECIAL_VALUES
    base = name if known else name.removesuffix("f")
    if base in _SPECIAL_VALUES and spelling.startswith("__builtin_"):
        return values.number(_SPECIAL_VALUES[base], "float64" if known else "float32")
    if name in ("floor", "ceil") and count == 1 and (pair := _ratio(reader, arguments[0])):
        return values.as_double(Value(folded(f"{name}div", *pair), "int32"))
    if library.MATH.get(base) == count:
        operands = [reader.value(x) for x in arguments]
        if name in ("fmin", "fmax") and all(x.whole or x.dtype == "int32" for x in operands):
            wholes = [x if x.whole else values.as_double(x) for x in operands]
            return values.extreme(name[1:], wholes)
        is_generic = source.generic_math or is_overloaded
        single = is_generic and all(x.dtype == "float32" for x in operands)
        dtype = "float32" if single or base != name else "float64"
        exprs = tuple(values.convert(x, dtype).expr for x in operands)
        if base in library.OTHER_MATH:
            return Value(Opaque(name, exprs, dtype=dtype), dtype)
        return Value(op(_RENAMED.get(base, base), *exprs), dtype)
    if count == 1 and (rounding := library.TO_LONG.get(base)):
        dtype = "float64" if base == name else "float32"
        real = op(rounding, values.convert(reader.value(arguments[0]), dtype).expr)
        return values.convert(Value(real, dtype), "int64")
    if name in library.ABSOLUTE and count == 1:
        operand = reader.value(arguments[0])
        keeps_type = is_overloaded and (is_float(operand.dtype) or operand.dtype == "int64")
        operand = operand if keeps_type else values.convert(operand, library.ABSOLUTE[name])
        return Value(folded("abs", operand.expr), operand.dtype)
    if name in _EXTREMES and count >= 2:
        operands = [reader.value(x) for x in arguments]
        if isinstance(declared, Scalar):
            operands = [values.convert(x, declared.dtype) for x in operands]
        if is_overloaded and count == 2 and is_float(operands[0].dtype):
            # With a NaN, C++ gives the first argument.
            a, b = (x if _repeatable(x.expr) else reader.saved(x) for x in operands)
            return values.conditional(values.binary(">" if name == "min" else "<", a, b), b, a)
        extreme = values.extreme(_EXTREMES[name], operands)
        is_narrow = is_overloaded and len({x.dtype for x in operands}) == 1
        return extreme._replace(dtype=operands[0].dtype) if is_narrow else extreme
    if name in _ROUNDED and count == 2:
        integers, dtype = values.balanced(*(reader.integer(x, "an argument") for x in arguments))
        return Value(folded(_ROUNDED[name], *integers), dtype)
    if name == "isnan" and count == 1:
        operand = reader.value(arguments[0])
        operand = operand if _repeatable(operand.expr) else reader.saved(operand)
        return values.binary("!=", operand, operand)
    if name == "expect" and name != spelling and count == 2:
        return reader.value(arguments[0]) if is_plain(arguments[1]) else None
    return None


def _repeatable(expr: Expr) -> bool:
    return is_small(expr) and not has_call(expr)


def _ratio(reader: Context, node: Syntax) -> tuple[Expr, int] | None:
    """The parts of `(double)n / 32.0`, for an `int` and a positive whole constant."""
    if not isinstance(node, Binary) or node.sign != "/" or not is_plain(node):
        return None  # trying each of nested calls twice would take exponential time
    top = node.left
    if cast := isinstance(top, Conversion) and top.ctype == DOUBLE:
        top = getattr(top, "operand", top)
    dividend, divisor = reader.value(top), reader.value(node.right)
    in_doubles = divisor.dtype == "float64" or (cast and divisor.dtype == "int32")
    if dividend.dtype != "int32" or not in_doubles or not isinstance(divisor.expr, Literal):
        return None
    by = divisor.expr.value
    return (dividend.expr, int(by)) if 0 < by < 2**20 and by == int(by) else None
