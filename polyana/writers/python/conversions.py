"""C's implicit conversions, written out so that Python's operators give C's results.

In the new expressions an integer is a Python `int` wherever NumPy would wrap it too early, and
a `float32` is always NumPy's. As in C, signed arithmetic is taken not to overflow.
"""

from __future__ import annotations

from collections.abc import Container, Mapping

import numpy as np

from polyana.ir.expressions import (
    BINARY_MATH,
    COMPARISONS,
    LOGIC,
    UNARY_MATH,
    Cast,
    Expr,
    Literal,
    Op,
    Parameter,
    Ref,
    op,
    subexpressions,
)
from polyana.ir.nodes import Array
from polyana.ir.types import is_float, promote, type_of
from polyana.writers.forms import is_index_arithmetic
from polyana.writers.python.expressions import INEXACT_MATH

_WRAPPING = ("+", "-", "*", "neg", "~", "<<")


class Conversions:
    """`inputs` are the scalars that may still hold what the caller passed, such as a `float`.

    With `casts_wrap`, a cast to `int32` is there because its value may not fit, as in a C kernel.
    """

    def __init__(
        self, arrays: Mapping[str, Array], inputs: Container[str], casts_wrap: bool
    ) -> None:
        self.arrays, self.inputs, self.casts_wrap = arrays, inputs, casts_wrap

    def type(self, expr: Expr) -> str:
        return type_of(expr, self.arrays) or "float64"

    def cell(self, ref: Ref) -> Ref:
        return Ref(ref.array, tuple(map(self.position, ref.subscripts)))

    def position(self, expr: Expr) -> Expr:
        """A subscript or a bound. To NumPy, a boolean subscript is a mask."""
        plain = self.explicit(expr)
        return Cast("int64", plain) if self.type(expr) == "bool" else plain

    def explicit(self, expr: Expr) -> Expr:
        match expr:
            case Ref(name, ()) if name in self.inputs:
                narrow = self.type(expr) in ("float16", "float32")
                return Cast(self.type(expr), expr) if narrow else expr
            case Ref():
                return self.cell(expr)
            case Cast("int32", Op() | Parameter() as operand) if (
                self.casts_wrap and self.type(operand) == "int64"
            ):
                return _wrapped(self._whole(self.explicit(operand)), "int32")
            case Cast(dtype, operand):
                return self.converted(operand, dtype)
            case Op(name, operands) if name in LOGIC:
                return Op(name, tuple(map(self.explicit, operands)))
            case Op() if not is_index_arithmetic(expr):
                return self._operation(expr)
        return expr

    def stored(self, target: Ref, value: Expr) -> Expr:
        """NumPy converts to an array's type by itself, unless that means wrapping."""
        dtype = self.type(target)
        if target.subscripts and (is_float(dtype) or dtype == "bool"):
            return self.explicit(value)
        return self.converted(value, dtype)

    def converted(self, expr: Expr, dtype: str) -> Expr:
        source, plain = self.type(expr), self.explicit(expr)
        if source == dtype:
            return plain
        if isinstance(plain, Literal) and is_float(dtype):
            return Literal(float(plain.value), dtype)
        if is_float(dtype) or dtype == "bool" or is_float(source):
            return Cast(dtype if is_float(dtype) or dtype == "bool" else "int64", plain)
        whole = self._whole(plain)
        return whole if self._fits(expr, dtype) else _wrapped(whole, dtype)

    def _whole(self, plain: Expr) -> Expr:
        """As one of Python's integers."""
        is_one = isinstance(plain, Literal | Cast) or is_index_arithmetic(plain)
        return plain if is_one else Cast("int64", plain)

    def _fits(self, expr: Expr, dtype: str) -> bool:
        if isinstance(expr, Literal):
            return np.iinfo(dtype).min <= expr.value <= np.iinfo(dtype).max
        if dtype == "int32":  # what only an index made 64 bits wide was an int in the source
            data = [x for x in subexpressions(expr) if isinstance(x, Ref | Cast)]
            if all(np.can_cast(self.type(x), dtype) for x in data):
                return True
        return np.can_cast(self.type(expr), dtype)

    def _operation(self, expr: Op) -> Expr:
        name, operands = expr.name, expr.operands
        dtype = promote(*map(self.type, operands)) if name in COMPARISONS else self.type(expr)
        if name in INEXACT_MATH and dtype == "float64":
            return Op(name, tuple(Cast(dtype, self.explicit(x)) for x in operands))
        if name in ("<<", ">>"):
            parts = [self.converted(operands[0], dtype), Cast("int64", self.explicit(operands[1]))]
        else:
            parts = [self._operand(name, x, dtype) for x in operands[name == "select" :]]
            parts[:0] = [self.explicit(operands[0])] if name == "select" else []
        if not dtype.startswith("u") or name not in _WRAPPING:
            return Op(name, tuple(parts))
        return _wrapped(Op(name, tuple(map(self._whole, parts))), dtype)

    def _operand(self, name: str, operand: Expr, dtype: str) -> Expr:
        source = self.type(operand)
        chooses = name in ("select", "min", "max") or name in UNARY_MATH | BINARY_MATH
        if is_float(dtype) and not is_float(source) and not chooses:
            converts_itself = dtype == "float64" or is_index_arithmetic(operand)
        else:
            converts_itself = name in COMPARISONS and dtype in ("int32", "int64")
        return self.explicit(operand) if converts_itself else self.converted(operand, dtype)


def _wrapped(expr: Expr, dtype: str) -> Expr:
    least, count = int(np.iinfo(dtype).min), 2 ** np.iinfo(dtype).bits
    if not least:
        return op("mod", expr, count)
    return op("-", op("mod", op("+", expr, -least), count), -least)
