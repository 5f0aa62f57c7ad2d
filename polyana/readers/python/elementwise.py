"""The operators and functions that act on each element: Python's, `math`'s and NumPy's."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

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
    op,
    subexpressions,
)
from polyana.ir.types import DTYPES
from polyana.passes.array_types import known_dtype, of_dtype
from polyana.passes.folding import constant, fold, folded, has_call
from polyana.passes.kinds import is_from_math
from polyana.passes.temporaries import is_closed, is_small
from polyana.readers.python import ranks
from polyana.readers.python.builder import Builder
from polyana.readers.python.library import NotModelledError, Table
from polyana.readers.python.stores import copied, elementwise, scalar, strong, tensor, update
from polyana.readers.python.values import DataType, Library, Tensor, Value, bases_of

FUNCTIONS = Table()
CONSTANTS: dict[str, Value] = {
    f"{module}.{name}": Literal(getattr(math, name))
    for module in ("math", "numpy")
    for name in ("pi", "e", "inf", "nan")
} | {"math.tau": Literal(math.tau), "numpy.newaxis": None, "sys.maxsize": Literal(2**63 - 1)}
TYPES = {f"numpy.{dtype}": dtype for dtype in DTYPES} | {
    **{"builtins.int": "int64", "builtins.float": "float64", "builtins.bool": "bool"},
    **{"numpy.bool_": "bool", "numpy.intp": "int64", "numpy.int_": "int64", "numpy.intc": "int32"},
    **{"numpy.double": "float64", "numpy.single": "float32"},
}
TYPES |= {f"numba.{dtype}": dtype for dtype in DTYPES}
_ROUNDINGS = {"math.floor": "floor", "math.ceil": "ceil", "math.trunc": "trunc"}
_ROUNDINGS |= {"builtins.round": "rint"}
_OF_MATH = {name: name for name in UNARY_MATH | BINARY_MATH if hasattr(math, name)}
_OF_NUMPY = {name: name for name in (UNARY_MATH | BINARY_MATH) - {"erf", "erfc"}} | {
    **{f"arc{name[1:]}": name for name in (*UNARY_MATH, "atan2") if name.startswith("a")},
    **{name: name for name in OF_NUMPY},
    **{"round": "around", "pow": "power", "abs": "absolute"},
}
_OPERATORS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "true_divide": "/"},
    **{"floor_divide": "floordiv", "mod": "mod", "remainder": "mod", "negative": "neg"},
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=", "equal": "=="},
    **{"not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
    **{"invert": "~", "bitwise_not": "~", "left_shift": "<<", "right_shift": ">>"},
}
_SCALINGS = {"deg2rad": math.pi / 180, "radians": math.pi / 180}
_SCALINGS |= {"rad2deg": 180 / math.pi, "degrees": 180 / math.pi}
_PURE_MATH = "comb degrees factorial fma fmod gamma gcd isclose isfinite isinf isqrt lcm ldexp"
_PURE_MATH += " lgamma nextafter perm radians remainder ulp"
_PURE_NUMPY = "float_power fmod gcd heaviside isclose lcm ldexp logaddexp logaddexp2 nextafter"
_PURE_NUMPY += " reciprocal signbit sinc"
UFUNCS: dict[str, tuple[int, Callable[..., Expr]]] = {}
"""NumPy's elementwise functions: the number of operands, and the element that they give."""


def operation(b: Builder, name: str, *operands: Expr) -> Expr:
    """One of Python's operators, on numbers."""
    if name in ("+", "-", "*"):
        return fold(Op(name, operands))
    base, power = constant(operands[0]), constant(operands[-1])
    if name in ("/", "floordiv", "mod") and power == 0 and is_closed(operands[0]):
        raise b.error("a division by zero")
    if name == "pow" and base and power is not None and 0 <= power * base.bit_length() <= 128:
        return Literal(base**power)
    return folded(name, *operands)


def repeatable(b: Builder, value: Expr) -> Expr:
    """A number that Python computes once, and that the IR needs in two places."""
    return b.kept(value) if has_call(value) or not is_small(value) else value


def data_type(b: Builder, value: Value) -> Expr:
    """The formula of whatever NumPy takes for a `dtype`."""
    if isinstance(value, DataType):
        return value.formula
    name = value.name if isinstance(value, Library) else value
    if name in TYPES:
        return of_dtype(TYPES[name])
    if isinstance(name, str) and "complex" in name:
        raise b.error("complex numbers", "keep the real and imaginary parts in two arrays")
    try:
        name = np.dtype(value).name if isinstance(value, str) else ""
    except (TypeError, ValueError, SyntaxError):
        name = ""
    if name not in DTYPES:
        raise b.error("a dtype that is not written out", "write np.float64, A.dtype or the like")
    return of_dtype(name)


def converted(b: Builder, value: Tensor, formula: Expr) -> Tensor:
    """`value.astype(...)`. A type that the inputs decide takes an array to hold it."""
    b.conversions += 1
    if formula == b.type_of(value.element):
        return value.computed()
    if dtype := known_dtype(formula):
        return value.computed(lambda x: Cast(dtype, x, True))
    if value.rank:
        return copied(b, value, b.naming, formula)
    cell = copied(b, value.mapped((Literal(1),), lambda _: ()), formula=formula)
    return cell.mapped((), lambda _: (Literal(0),))


def finished(b: Builder, result: Value, out: Value, where: Value = None) -> Value:
    """A function's result, which goes into `out` if there is one."""
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if out is None and where is not None:
        raise NotModelledError
    if out is None:
        return result
    ranks.need(b, out, max(1, ranks.rank_of(result)), "out= is not an array")
    update(b, out, result, where)
    return out


def _numpy_call(name: str, *operands: Expr) -> Expr:
    call = op(name, *operands)
    if is_from_math(call):  # np.sqrt(float(x)) is not math's
        return op(
            name, *(Cast("float64", x.operand, True) for x in operands if isinstance(x, Cast))
        )
    return folded(name, *operands)


def _ufunc(name: str, b: Builder, *given: Value, out: Value = None, where: Value = None) -> Value:
    count, combine = UFUNCS[name]
    if not count <= len(given) <= count + (out is None):
        raise NotModelledError
    out = given[count] if given[count:] else out
    return finished(b, strong(b, elementwise(b, combine, *given[:count])), out, where)


def _scaled(factor: float, x: Expr) -> Expr:
    return op("*", x, Literal(factor))


def _opaque(name: str, *operands: Expr) -> Expr:
    return Opaque(name, operands)


def _pure(name: str, b: Builder, *values: Value) -> Value:
    function = getattr(np, name.removeprefix("numpy."), None)
    if len(values) > getattr(function, "nin", len(values)):
        raise NotModelledError  # the last is its `out`
    return elementwise(b, partial(_opaque, name), *values)


def _of_math(name: str, b: Builder, *values: Value) -> Expr:
    doubles = [Cast("float64", _number(b, x)) for x in values]
    if name == "log" and len(doubles) == 2:
        return op("/", *(op("log", x) for x in doubles))
    if len(doubles) != 1 + (name in BINARY_MATH):
        raise NotModelledError
    return folded(name, *doubles)


def _number(b: Builder, value: Value) -> Expr:
    ranks.note(b, value)
    return scalar(b, value)


def _rounded(name: str, b: Builder, x: Value, /) -> Expr:
    return Cast("int64", op(name, Cast("float64", _number(b, x))))


def _constructor(name: str, b: Builder, x: Value, /) -> Value:
    if name == "builtins.float" and x in ("inf", "-inf", "nan"):
        return Literal(float(x))
    if not name.startswith("builtins."):
        result = elementwise(b, lambda y: Cast(TYPES[name], y, True), x)
        if ranks.rank_of(x) and known_dtype(b.type_of(x.element)) in (None, TYPES[name]):
            return replace(result, may_share=frozenset(bases_of(x)))  # it may be `x` itself
        return result
    number = _number(b, x)
    return number if name == "builtins.int" and _is_plain(number) else Cast(TYPES[name], number)


def _is_plain(expr: Expr) -> bool:
    """Whether it is one of Python's own integers."""
    return is_closed(expr) and not any(
        isinstance(x, Cast)
        or (isinstance(x, Literal) and x.dtype == "bool")
        or (isinstance(x, Op) and x.name in {*COMPARISONS, *LOGIC, *OF_NUMPY})
        for x in subexpressions(expr)
    )


for _name, _op in _OF_NUMPY.items():
    UFUNCS[_name] = OF_NUMPY.get(_op, 1 + (_op in BINARY_MATH)), partial(_numpy_call, _op)
UFUNCS |= {x: (2 - (y in ("neg", "~")), partial(op, y)) for x, y in _OPERATORS.items()}
UFUNCS |= {x: (1, partial(_scaled, y)) for x, y in _SCALINGS.items()}
FUNCTIONS |= {f"numpy.{x}": partial(_ufunc, x) for x in UFUNCS}
FUNCTIONS |= {f"math.{x}": partial(_of_math, y) for x, y in (_OF_MATH | {"fabs": "abs"}).items()}
FUNCTIONS |= {x: partial(_rounded, y) for x, y in _ROUNDINGS.items()}
FUNCTIONS |= {x: partial(_constructor, x) for x in TYPES}
FUNCTIONS |= {f"math.{x}": partial(_pure, f"math.{x}") for x in _PURE_MATH.split()}
FUNCTIONS |= {f"numpy.{x}": partial(_pure, f"numpy.{x}") for x in _PURE_NUMPY.split()}


@FUNCTIONS.add("clip")
def _clip(
    b: Builder,
    a: Value,
    a_min: Value = None,
    a_max: Value = None,
    out: Value = None,
    *,
    min: Value = None,
    max: Value = None,
) -> Value:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    name = "minimum" if low is None else "maximum" if high is None else "clip"
    return _ufunc(name, b, a, *(x for x in (low, high) if x is not None), out=out)


@FUNCTIONS.add("round", "around")
def _round(b: Builder, a: Value, decimals: Value = None, out: Value = None) -> Value:
    if decimals not in (None, Literal(0)):
        return finished(b, _pure("numpy.round", b, a, decimals), out)
    return _ufunc("round", b, a, out=out)


@FUNCTIONS.add("builtins.abs")
def _abs(b: Builder, x: Value, /) -> Value:
    return elementwise(b, partial(folded, "abs"), x)


@FUNCTIONS.add("builtins.pow")
def _pow(b: Builder, base: Value, exp: Value) -> Value:
    return elementwise(b, partial(operation, b, "pow"), base, exp)


@FUNCTIONS.add("builtins.divmod", "divmod")
def _divmod(b: Builder, x: Value, y: Value, /) -> Value:
    pair = [repeatable(b, z) if isinstance(z, Expr) else z for z in (x, y)]
    return tuple(elementwise(b, partial(operation, b, z), *pair) for z in ("floordiv", "mod"))


@FUNCTIONS.add("math.isnan")
def _isnan(b: Builder, x: Value, /) -> Expr:
    return op("!=", *[Cast("float64", repeatable(b, _number(b, x)))] * 2)


@FUNCTIONS.add("astype")
def _astype(b: Builder, x: Value, dtype: Value) -> Tensor:
    return converted(b, tensor(b, x), data_type(b, dtype))


@FUNCTIONS.add("dtype")
def _dtype(b: Builder, dtype: Value) -> DataType:
    return DataType(data_type(b, dtype))


@FUNCTIONS.add("iinfo", "finfo")
def _limits(b: Builder, dtype: Value) -> dict[str, Expr]:
    name = known_dtype(data_type(b, dtype))
    if name is None or name == "bool":
        raise b.error("the limits of a type that is not known", "give the array's type with like=")
    if "int" in name:
        return {x: Literal(getattr(np.iinfo(name), x)) for x in ("min", "max", "bits")}
    fields = "min", "max", "eps", "tiny", "smallest_normal", "resolution"
    return {x: Cast(name, Literal(float(getattr(np.finfo(name), x))), True) for x in fields}
