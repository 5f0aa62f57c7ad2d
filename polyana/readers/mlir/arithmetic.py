"""`arith`, `index` and `math` on scalars.

An integer of any width is held as its signed value, and `i1` as 0 or 1. An operation reads its
operands as signed or unsigned, and wraps its result back. Each of those is a `Cast` only where
the range of the value leaves room for it to matter, because a `Cast` may not be affine.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from polyana.ir.expressions import UNARY_MATH, Cast, Expr, Literal, Op, Opaque, Ref, subexpressions
from polyana.ir.intervals import overflows, range_of, type_range
from polyana.ir.types import is_float, type_of
from polyana.passes.folding import ONE, ZERO, constant, on_integers
from polyana.readers.mlir.builder import Builder, Rule
from polyana.readers.mlir.opaque import opaque
from polyana.readers.mlir.syntax.tree import Number, Operation, Type
from polyana.readers.mlir.views import choose

_SIGNED = {
    **{"addi": "+", "subi": "-", "muli": "*", "andi": "&", "ori": "|", "xori": "^", "shli": "<<"},
    **{"divsi": "truncdiv", "remsi": "rem", "floordivsi": "floordiv", "ceildivsi": "ceildiv"},
    **{"minsi": "min", "maxsi": "max", "shrsi": ">>"},
}
_UNSIGNED = {
    **{"divui": "floordiv", "remui": "mod", "ceildivui": "ceildiv"},
    **{"minui": "min", "maxui": "max", "shrui": ">>"},
}
_BOOLEAN = {"&": "and", "*": "and", "|": "or", "^": "!=", "+": "!=", "-": "!="}
_FLOAT_BINARY = {
    **{"addf": "+", "subf": "-", "mulf": "*", "divf": "/", "remf": "rem", "powf": "pow"},
    **{"minimumf": "minimum", "maximumf": "maximum", "minf": "minimum", "maxf": "maximum"},
    **{"minnumf": "fmin", "maxnumf": "fmax", "atan2": "atan2", "copysign": "copysign"},
}
_FLOAT_UNARY = {
    **{name: name for name in UNARY_MATH - {"rint"}},
    **{"negf": "neg", "absf": "abs", "roundeven": "rint"},
}
_FROM_SIGNED = ("extsi", "trunci", "index_cast", "sitofp")
_FROM_UNSIGNED = ("extui", "index_castui", "uitofp")
_FROM_FLOAT = ("fptosi", "fptoui", "extf", "truncf")
_ON_INTEGERS = {*_SIGNED, *_UNSIGNED, *_FROM_SIGNED, *_FROM_UNSIGNED, "cmpi", "absi"}
_ARITY = {
    **dict.fromkeys([*_SIGNED, *_UNSIGNED, *_FLOAT_BINARY, "cmpi", "cmpf", "fpowi"], 2),
    **dict.fromkeys([*_FLOAT_UNARY, *_FROM_SIGNED, *_FROM_UNSIGNED, *_FROM_FLOAT], 1),
    **dict.fromkeys(["rsqrt", "absi", "isnan"], 1),
    **dict.fromkeys(["select", "fma", "clampf"], 3),
}
_INDEX_NAMES = {
    **{name.removesuffix("i"): name for name in (*_SIGNED, *_UNSIGNED, "cmpi")},
    **{"casts": "index_cast", "castu": "index_castui"},
}
_PREDICATES = {
    "cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
    "cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_NEGATED = {"ueq": "one", "ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt", "uno": "ord"}


def literal(value: int | float, type: Type) -> Literal:
    return Literal(value, None if type.name == "index" else type.dtype)


def _as_signed(expr: Expr, dtype: str) -> Expr:
    return on_integers("-", ZERO, expr) if dtype == "bool" else expr


def as_unsigned(b: Builder, expr: Expr, dtype: str) -> Expr:
    least, greatest = range_of(expr, b.ranges)
    if dtype == "bool" or (least >= 0 and (greatest < inf or _is_position(expr))):
        return expr
    dtype = "u" + dtype.removeprefix("u")
    value = constant(expr)
    return Cast(dtype, expr) if value is None else Literal(_wrapped(value, dtype), dtype)


def _is_position(expr: Expr) -> bool:
    """Whether it grows only as fast as indices do. Such a value is assumed not to overflow."""
    return not any(
        isinstance(x, Ref | Opaque)
        or (isinstance(x, Op) and x.name == "*" and not any(map(constant, x.operands)))
        or (isinstance(x, Op) and x.name == "<<" and constant(x.operands[1]) is None)
        for x in subexpressions(expr)
    )


def _hashes(expr: Expr, dtype: str) -> bool:
    """Whether it scales by so much that it is likely meant to wrap."""
    if not isinstance(expr, Op) or expr.name not in ("*", "<<"):
        return False
    factors = [constant(x) or 0 for x in expr.operands]
    bits = factors[1] + 1 if expr.name == "<<" else max(map(int.bit_length, factors))
    return bits > (16 if dtype == "int32" else 32)


def _wrapped(value: int, dtype: str) -> int:
    low, high = map(int, type_range(dtype))
    return (value - low) % (high - low + 1) + low


def _wrap(b: Builder, expr: Expr, type: Type, dtype: str) -> Expr:
    """An integer as a value of `type`."""
    if (value := constant(expr)) is not None:
        return literal(_wrapped(value, dtype), type)
    if dtype == "bool":
        return Op("!=", (on_integers("&", expr, ONE), ZERO))
    values, (low, high), held = range_of(expr, b.ranges), type_range(dtype), type_of(expr, b.arrays)
    inside = low <= values[0] and values[1] <= high
    if (
        dtype in ("int32", "int64")
        and not inside
        and (overflows(values, dtype) or _hashes(expr, dtype))
    ):
        # A cast to these types is taken to keep its value; through unsigned it is not.
        return Cast(dtype, Cast(f"u{dtype}", expr))
    return expr if held == dtype or (held == "int64" and inside) else Cast(dtype, expr)


def binary(b: Builder, name: str, lhs: Expr, rhs: Expr, type: Type) -> Expr:
    """What `arith.<name>` gives for two values of `type`."""
    dtype = type.dtype
    if dtype is None or name not in (_FLOAT_BINARY if is_float(dtype) else _ON_INTEGERS):
        return Opaque(f"arith.{name}", (lhs, rhs), dtype=dtype)
    if is_float(dtype):
        return Op(_FLOAT_BINARY[name], (lhs, rhs))
    sign = _SIGNED.get(name) or _UNSIGNED[name]
    if dtype == "bool" and sign in _BOOLEAN:
        if sign == "^" and constant(rhs) == 1:
            return Op("not", (lhs,))
        return Op(_BOOLEAN[sign], (lhs, rhs))
    if name in _UNSIGNED:
        if any(as_unsigned(b, x, dtype) is not x for x in (lhs, rhs)):
            lhs, rhs = (Cast("u" + dtype.removeprefix("u"), x) for x in (lhs, rhs))
    else:
        lhs, rhs = _as_signed(lhs, dtype), _as_signed(rhs, dtype)
    result = on_integers(sign, lhs, rhs)
    if dtype == "int64" and isinstance(result, Op) and type_of(result, b.arrays) == "int32":
        result = Op(sign, (Cast(dtype, lhs), rhs))
    return _wrap(b, result, type, dtype)


def _predicate(b: Builder, op: Operation, name: str) -> str:
    key, choices = "pred" if op.name == "index.cmp" else "predicate", _PREDICATES[name].split()
    given = op.attributes.get(key)
    if isinstance(given, str):
        given = given.rstrip("> ").rpartition(" ")[2]  # also `#index<cmp_predicate slt>`
    else:
        given = dict(enumerate(choices)).get(b.file.integer(op, key))
    if given not in choices:
        raise b.error(op, f"the predicate of {op.name} must be one of {', '.join(choices)}")
    return str(given)


def _compare_floats(predicate: str, x: Expr, y: Expr) -> Expr:
    match predicate:
        case "true" | "false":
            return Literal(int(predicate == "true"), "bool")
        case "one":
            return Op("or", (Op("<", (x, y)), Op(">", (x, y))))
        case "ord":
            return Op("and", (Op("==", (x, x)), Op("==", (y, y))))
        case _ if predicate in _NEGATED:
            return Op("not", (_compare_floats(_NEGATED[predicate], x, y),))
    return Op(_RELATIONS[predicate[1:]], (x, y))


def _convert(b: Builder, name: str, x: Expr, source: str, type: Type, target: str) -> Expr:
    if is_float(source):
        if name == "fptoui" and target.startswith("int"):
            x = Cast(f"u{target}", x)
        return Cast(target, Cast("int8", x) if target == "bool" else x)
    x = as_unsigned(b, x, source) if name in _FROM_UNSIGNED else _as_signed(x, source)
    return Cast(target, x) if is_float(target) else _wrap(b, x, type, target)


def _meaning(b: Builder, op: Operation, name: str, xs: Sequence[Expr], source: str) -> Expr:
    type = op.results[0].type
    target = type.dtype or source
    match name:
        case "select":
            return Op("select", tuple(xs))
        case "cmpf":
            return _compare_floats(_predicate(b, op, name), *xs)
        case "isnan":
            return Op("!=", (xs[0], xs[0]))
        case "cmpi":
            predicate = _predicate(b, op, name)
            if predicate[0] == "u":
                xs = [as_unsigned(b, x, source) for x in xs]
            elif predicate[0] == "s":
                xs = [_as_signed(x, source) for x in xs]
            return Op(_RELATIONS[predicate[-2:]], tuple(xs))
        case "absi":
            return _wrap(b, Op("abs", tuple(xs)), type, target)
        case "rsqrt":
            return Op("/", (Literal(1.0, target), Op("sqrt", tuple(xs))))
        case "fma":
            return Op("+", (Op("*", (xs[0], xs[1])), xs[2]))
        case "clampf":
            return Op("maximum", (Op("minimum", (xs[0], xs[2])), xs[1]))
        case "fpowi":
            return Op("pow", (xs[0], Cast(target, xs[1])))
        case _ if name in _FLOAT_UNARY:
            return Op(_FLOAT_UNARY[name], tuple(xs))
        case _ if len(xs) == 1:
            return _convert(b, name, xs[0], source, type, target)
    return binary(b, name, xs[0], xs[1], type)


def _fits(name: str, dtypes: Sequence[str]) -> bool:
    """Whether an operation can have these types of operands and, last, of its result."""
    first, *rest, result = dtypes
    if name == "select":
        return first == "bool" and rest == [result] * 2
    if (name in _ON_INTEGERS) == is_float(first):
        return False
    if name in (*_FROM_SIGNED, *_FROM_UNSIGNED, *_FROM_FLOAT):
        return is_float(result) == name.endswith(("fp", "f"))
    tests = name in ("cmpi", "cmpf", "isnan")
    return result == ("bool" if tests else first) and (name == "fpowi" or set(rest) <= {first})


def _compute(b: Builder, op: Operation) -> None:
    dialect, _, name = op.name.partition(".")
    name = _INDEX_NAMES[name] if dialect == "index" else name
    if len(op.operands) != _ARITY[name]:
        raise b.error(op, f"{op.name} takes {_ARITY[name]} operands, not {len(op.operands)}")
    dtypes = [value.type.dtype for value in (*op.operands, *op.results)]
    if name == "select" and op.results[0].type.may_point:
        return choose(b, op)
    if None in dtypes or "roundingmode" in op.attributes:
        return opaque(b, op)
    if not _fits(name, [str(dtype) for dtype in dtypes]):
        *taken, given = (value.type.name for value in (*op.operands, *op.results))
        raise b.error(op, f"{op.name} cannot take {', '.join(taken)} and give {given}")
    b.define(op, op.results[0], _meaning(b, op, name, b.scalars(op.operands), str(dtypes[0])))


def _constant(b: Builder, op: Operation) -> None:
    value, result = op.attributes.get("value"), op.results[0]
    b.file.dense(value)  # reports its faults even if nothing reads it
    if not (isinstance(value, Number) and result.type.number and result.type.dtype):
        return opaque(b, op)
    b.values[result] = literal(b.file.number(value, result.type.number), result.type)


def _undefined(b: Builder, op: Operation) -> None:
    """Give an undefined value any number, since no valid program depends on it."""
    type = op.results[0].type
    if type.dtype is None:
        return opaque(b, op)
    b.values[op.results[0]] = literal(0.0 if is_float(type.dtype) else 0, type)


_COMPUTE = Rule(_compute, 1, 1)
_CONSTANTS = ("arith.constant", "index.constant", "index.bool.constant", "llvm.mlir.constant")
RULES = {
    **{f"{dialect}.{name}": _COMPUTE for name in _ARITY for dialect in ("arith", "math")},
    **{f"index.{name}": _COMPUTE for name in _INDEX_NAMES},
    **dict.fromkeys(_CONSTANTS, Rule(_constant, 0, 1)),
    **dict.fromkeys(["llvm.mlir.undef", "llvm.mlir.poison", "ub.poison"], Rule(_undefined, 0, 1)),
}
