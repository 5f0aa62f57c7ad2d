"""The type of an expression, by C's rules on a 64-bit machine. Types have NumPy's names."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, lru_cache, reduce
from typing import Any

from polyana.errors import InvalidArgumentError
from polyana.ir.expressions import (
    BINARY_MATH,
    COMPARISONS,
    LOGIC,
    UNARY_MATH,
    Cast,
    Expr,
    Literal,
    Op,
    Opaque,
    Ref,
)
from polyana.ir.nodes import Array

# Each type wins over those before it, which gives C's usual arithmetic conversions.
_RANKS = ("int32", "uint32", "int64", "uint64", "float16", "float32", "float64")
DTYPES = ("bool", "int8", "uint8", "int16", "uint16", *_RANKS)


def dtype_name(dtype: Any, variable: str = "a variable") -> str:
    """NumPy's name for anything that NumPy takes as a type, if the IR has that type."""
    import numpy as np

    try:
        name: str = np.dtype(dtype).name
    except (TypeError, ValueError):
        raise InvalidArgumentError(f"{dtype!r}, given for {variable}, is not a type") from None
    if name not in DTYPES:
        raise InvalidArgumentError(f"{variable} cannot be {name}; choose from {', '.join(DTYPES)}")
    return name


def is_float(dtype: str | None) -> bool:
    return dtype is not None and dtype.startswith("float")


@cache
def integer_range(dtype: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    if dtype == "bool":
        return 0, 1
    size = 1 << int(dtype.rpartition("int")[2])
    return (0, size - 1) if dtype.startswith("u") else (-size // 2, size // 2 - 1)


@lru_cache(maxsize=1024)
def promote(*dtypes: str) -> str:
    """The type in which C combines values of these types."""
    return reduce(lambda a, b: max(a, b if b in _RANKS else a, key=_RANKS.index), dtypes, "int32")


def type_of(expr: Expr, arrays: Mapping[str, Array]) -> str | None:
    """None when the type depends on a variable that has none.

    Indices and parameters count as `int64`, and an integer with no type as C's would.
    """
    match expr:
        case Literal(value, None):
            if isinstance(value, float):
                return "float64"
            return "int32" if -(2**31) <= value < 2**31 else "int64"
        case Literal() | Cast() | Opaque():
            return expr.dtype
        case Ref(name):
            return arrays[name].dtype
        case Op(name) if name in COMPARISONS or name in LOGIC:
            return "bool"
        case Op(name, operands):
            decisive = {"select": operands[1:], "<<": operands[:1], ">>": operands[:1]}
            found = [type_of(operand, arrays) for operand in decisive.get(name, operands)]
            if None in found:
                return None
            common = promote(*filter(None, found))
            real = name == "/" or name in UNARY_MATH or name in BINARY_MATH
            return "float64" if real and not is_float(common) else common
    return "int64"
