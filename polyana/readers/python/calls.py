"""Translates calls: the scalar functions of Python, math and NumPy, and unknown ones."""

from __future__ import annotations

import ast
import math
from typing import TYPE_CHECKING

from polyana.ir.expressions import (
    BINARY_MATH,
    COMPARISONS,
    LOGIC,
    OF_NUMPY,
    UNARY_MATH,
    Cast,
    Expr,
    Literal,
    Op,
    Opaque,
    Ref,
    op,
    subexpressions,
)
from polyana.ir.nodes import WORLD
from polyana.ir.types import DTYPES
from polyana.passes.folding import folded
from polyana.passes.kinds import is_from_math
from polyana.passes.reach import whole
from polyana.passes.temporaries import is_closed
from polyana.readers.python.variables import subscripted

if TYPE_CHECKING:
    from polyana.readers.python.expressions import Expressions

CONSTANTS = {
    f"{module}.{name}": getattr(math, name)
    for module in ("math", "numpy")
    for name in ("pi", "e", "inf", "nan")
} | {"math.tau": math.tau}
TYPES = {f"numpy.{dtype}": dtype for dtype in DTYPES} | {
    "builtins.int": "int64",
    "builtins.float": "float64",
    "builtins.bool": "bool",
    "numpy.bool_": "bool",
    "numpy.intp": "int64",
    "numpy.double": "float64",
    "numpy.single": "float32",
}
_ROUNDINGS = {"math.floor": "floor", "math.ceil": "ceil", "math.trunc": "trunc"}
_ROUNDINGS |= {"builtins.round": "rint"}
_OF_MATH = {name: name for name in UNARY_MATH | BINARY_MATH if hasattr(math, name)}
_OF_NUMPY = {name: name for name in (UNARY_MATH | BINARY_MATH) - {"erf", "erfc"}} | {
    **{f"arc{name[1:]}": name for name in (*UNARY_MATH, "atan2") if name.startswith("a")},
    **{name: name for name in OF_NUMPY},
    **{"round": "around", "pow": "power", "abs": "absolute"},
}
_OPERATIONS = (
    {f"math.{name}": operation for name, operation in (_OF_MATH | {"fabs": "abs"}).items()}
    | {f"numpy.{name}": operation for name, operation in _OF_NUMPY.items()}
    | {"builtins.abs": "abs", "builtins.pow": "pow"}
)
_OTHER_PURE = {
    f"{module}.{name}"
    for module, names in (
        ("math", "comb degrees factorial fma fmod gamma gcd isclose isfinite isinf isqrt lcm"),
        ("math", "ldexp lgamma nextafter perm radians remainder ulp"),
        ("numpy", "add deg2rad degrees divide float_power floor_divide fmod gcd heaviside isclose"),
        ("numpy", "lcm ldexp logaddexp logaddexp2 mod multiply negative nextafter rad2deg radians"),
        ("numpy", "reciprocal remainder signbit sinc subtract true_divide"),
    )
    for name in names.split()
}
_NEVER_RETURN = ("sys.exit", "builtins.exit", "builtins.quit")
LIBRARY_NAMES = (*CONSTANTS, *_OPERATIONS, *_OTHER_PURE, "numpy.zeros", "numpy.empty")


def translate_call(reader: Expressions, node: ast.Call) -> Expr:
    name = reader.variables.qualified(node.func) or ""
    if name in _NEVER_RETURN:
        raise reader.error(f"a call to {name}", node, "check for errors before the loops")
    return (None if node.keywords else _known(reader, name, node.args)) or _unknown(reader, node)


def _known(reader: Expressions, name: str, arguments: list[ast.expr]) -> Expr | None:
    def values() -> list[Expr]:
        return [reader.value(argument) for argument in arguments]

    match name, arguments:
        case "builtins.len", [array]:
            return reader.extent(array, 0)
        case "builtins.float", [ast.Constant("inf" | "-inf" | "nan" as text)]:
            return Literal(float(text))
        case "builtins.min" | "builtins.max", [_, _, *_]:
            return folded(name[-3:], *values())
        case "builtins.min" | "builtins.max", [
            ast.List([_, *_] as items) | ast.Tuple([_, *_] as items)
        ]:
            parts = [reader.value(item) for item in items]
            return folded(name[-3:], *parts) if parts[1:] else parts[0]
        case "math.log", [_, _]:
            return op("/", *(op("log", Cast("float64", value)) for value in values()))
        case "math.isnan", [argument]:
            return op("!=", *[Cast("float64", reader.repeatable(argument))] * 2)
        case _, [_] if name in TYPES:
            (value,) = values()
            if name == "builtins.int" and _is_python_integer(value):
                return value
            return Cast(TYPES[name], value, strong=name.startswith("numpy."))
        case _, [_] if name in _ROUNDINGS:
            return Cast("int64", op(_ROUNDINGS[name], Cast("float64", values()[0])))
    if name in _OTHER_PURE:
        return Opaque(name, tuple(values()))
    operation = _OPERATIONS.get(name)
    if operation is None or len(arguments) != OF_NUMPY.get(
        operation, 1 + (operation in BINARY_MATH)
    ):
        return None
    if name.startswith("math."):
        return folded(operation, *(Cast("float64", x) for x in values()))
    call = op(operation, *values())
    if name.startswith("numpy.") and is_from_math(call):  # np.sqrt(float(x)) is not math's
        doubles = [Cast("float64", x.operand, True) for x in call.operands if isinstance(x, Cast)]
        return op(operation, *doubles)
    return folded(operation, *call.operands)


def _is_python_integer(expr: Expr) -> bool:
    return is_closed(expr) and not any(
        isinstance(x, Cast)
        or (isinstance(x, Literal) and x.dtype == "bool")
        or (isinstance(x, Op) and x.name in {*COMPARISONS, *LOGIC, *OF_NUMPY})
        for x in subexpressions(expr)
    )


def _unknown(reader: Expressions, node: ast.Call) -> Expr:
    """It may read and write every array that it is given, and the state of the world."""
    operands: list[Expr] = []
    reached = [Ref(WORLD)]
    receiver = node.func
    while isinstance(receiver, ast.Attribute):
        receiver = receiver.value
    base = subscripted(receiver)[0]
    if not isinstance(base, ast.Name):
        raise reader.error("a call on the result of an expression", node, "name it first")
    is_own = base.id in reader.variables.own and base.id not in reader.known
    if is_own or base.id in reader.variables.ranks:
        array, subscripts = reader.array(receiver)
        reached.append(whole(array.name, len(array.shape)))
        operands += subscripts
    for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
        base, given = subscripted(argument)
        if isinstance(argument, ast.JoinedStr):
            parts = [x.value for x in ast.walk(argument) if isinstance(x, ast.FormattedValue)]
            operands += map(reader.value, parts)
        elif isinstance(argument, ast.Constant) and not isinstance(argument.value, int | float):
            operands.append(Opaque(repr(argument.value)))
        elif isinstance(base, ast.Name) and len(given) < reader.variables.rank_of(base.id):
            array, subscripts = reader.array(argument)
            reached.append(whole(array.name, len(array.shape)))
            operands += subscripts
        else:
            operands.append(reader.value(argument))
    touched = tuple(dict.fromkeys(reached))
    return Opaque(ast.unparse(node.func), tuple(operands), touched, touched)
