"""Operations on single numbers, by C's rules for typed kernels and by NumPy's for the others.

Under C's rules a value is a Python `int` or `float` that its type can hold exactly.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from polyana.errors import UnsupportedError
from polyana.ir.expressions import BINARY_MATH, UNARY_MATH, Op
from polyana.ir.operators import ON_INTEGERS
from polyana.ir.types import DTYPES, is_float
from polyana.passes.kinds import WEAK, function_named, is_from_math

Function = Callable[..., Any]


def _round(x: Any) -> Any:
    return np.trunc(x + np.copysign(math.nextafter(0.5, 0), float(x)))


_OPERATORS: dict[str, Function] = ON_INTEGERS | {"not": operator.not_}


def _without_raising(usual: Function, special: Function) -> Function:
    """Python raises where C gives an infinity or NaN; NumPy then supplies C's result."""

    def function(*operands: Any) -> float:
        try:
            return float(usual(*operands))
        except (ValueError, OverflowError, ZeroDivisionError):
            return float(special(*map(float, operands)))

    return function


def _library(name: str) -> Function:
    """A function of `math.h` on doubles. Python's call the same library as compiled code."""
    special = _round if name == "round" else getattr(np, name, None) or getattr(math, name)
    rounds = name in ("floor", "ceil", "trunc")  # Python's would lose the sign of zero
    return _without_raising(special if rounds else getattr(math, name, special), special)


def _maximum(x: float, y: float) -> float:
    """As IEEE 754 has it. The sum passes on a NaN, and chooses between zeros of two signs."""
    return x if x > y else y if y > x or x == y != 0 else x + y


_REAL: dict[str, Function] = {name: _library(name) for name in UNARY_MATH | BINARY_MATH} | {
    "/": _without_raising(operator.truediv, np.divide),
    "floordiv": _without_raising(operator.floordiv, np.floor_divide),
    "mod": _without_raising(operator.mod, np.mod),
    "rem": _without_raising(math.fmod, np.fmod),
    "maximum": _maximum,
    "minimum": lambda x, y: -_maximum(-x, -y),
}


@cache  # there is a fixed number of types
def c_conversion(dtype: str | None) -> Function:
    if dtype not in DTYPES:
        raise UnsupportedError(f"values of the type {dtype} cannot be computed with")
    if dtype in ("bool", "float64"):
        return WEAK[dtype]
    if is_float(dtype):
        narrow = np.dtype(dtype).type
        return lambda x: float(narrow(x))
    least, mask = int(np.iinfo(dtype).min), 2 ** np.iinfo(dtype).bits - 1
    return lambda x: ((int(x) - least) & mask) + least


def c_operation(name: str, dtype: str) -> Function:
    """An operation on operands that already have `dtype`. Its result may need converting."""
    if name in ("<<", ">>"):
        shift, bits = _OPERATORS[name], np.iinfo(dtype).bits

        def checked_shift(value: int, count: int) -> Any:
            if not 0 <= count < bits:
                raise ValueError(f"a value of {bits} bits cannot be shifted by {count}")
            return shift(value, count)

        return checked_shift
    return _REAL[name] if is_float(dtype) and name in _REAL else _OPERATORS[name]


def numpy_operation(expr: Op) -> Function:
    return _REAL[expr.name] if is_from_math(expr) else function_named(expr.name) or _REAL[expr.name]
