"""Typed expressions as C. The IR converts operands as C does, so few casts are added."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence

import numpy as np

from polyana.errors import UnsupportedError
from polyana.ir.expressions import (
    BINARY_MATH,
    COMPARISONS,
    DIVISIONS,
    UNARY_MATH,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
)
from polyana.ir.nodes import Array
from polyana.ir.types import is_float, promote, type_of
from polyana.writers.c.language import MACROS, OTHER_MATH, c_type
from polyana.writers.forms import ATOM, Code, call, infix, is_index_arithmetic, may_be_negative_data
from polyana.writers.names import Names

CHOICE, OR, AND, BITS, COMPARISON, SUM, PRODUCT, UNARY = range(8)
_ARITHMETIC = {
    "+": ("+", SUM),
    "-": ("-", SUM),
    "*": ("*", PRODUCT),
    "/": ("/", PRODUCT),
    "truncdiv": ("/", PRODUCT),
    "rem": ("%", PRODUCT),
}
_PREFIX = {"neg": "-", "not": "!", "~": "~"}
_ROUNDING = {"floordiv": "floord", "ceildiv": "ceild", "mod": "floormod"}
_SUFFIXES = {"uint32": "U", "uint64": "UL"}


class Expressions:
    """Prints expressions, and notes the macros, headers and functions that they need."""

    macro_prefix = ""
    counts_from_the_end = False
    """Whether a negative subscript had that meaning in the source, as it has in Python."""

    def __init__(
        self, arrays: Mapping[str, Array], names: Names, externals: Container[str]
    ) -> None:
        """`externals` are the functions around our text, which opaque operations may call."""
        self.arrays, self.names, self.externals = dict(arrays), names, externals
        self.macros: dict[str, str] = {}
        self.headers: set[str] = set()
        self.functions: set[str] = set()

    def definitions(self) -> list[str]:
        used = [name for name in MACROS if name in self.macros]
        return [f"#define {self.macros[name]}{MACROS[name]}" for name in used]

    def text(self, expr: Expr) -> str:
        return self.code(expr).text

    def code(self, expr: Expr) -> Code:
        match expr:
            case Literal(value):
                return self.literal(value, expr.dtype)
            case Index(name):
                return Code(self.names.indices[name])
            case Parameter(name):
                return Code(self.names.parameters[name])
            case Ref(name, subscripts):
                cell = "".join([f"[{self._subscript(x).text}]" for x in subscripts])
                return Code(self.names.arrays[name] + cell)
            case Cast(dtype, operand):
                return _cast(dtype, self.code(operand))
            case Op("==" | "!=" as name, (Op("mod", pair), Literal(0) as zero)):
                return self._operation(Op(name, (Op("rem", pair), zero)))
            case Op():
                return self._operation(expr)
            case Opaque(name, operands, (), ()) if operands and name in OTHER_MATH:
                return self.library("math.h", name, *map(self.code, operands))
            case Opaque(name, (), (), (), None) if name in self.externals:  # a string or a stream
                return Code(name)
            case Opaque(name, operands) if name in self.externals:
                return call(name, *map(self.code, operands))
        raise not_modelled(expr.name if isinstance(expr, Opaque) else "a range of cells")

    def _subscript(self, expr: Expr) -> Code:
        if self.counts_from_the_end and may_be_negative_data(expr, self.arrays):
            self.headers.add("assert.h")
            return self._macro("from_start", self.code(expr))
        return self.code(expr)

    def literal(self, value: float, dtype: str | None) -> Code:
        if is_float(dtype) or (dtype is None and isinstance(value, float)):
            return self._real(float(value), dtype or "float64")
        value = int(value)
        if not -(2**63) <= value < 2 ** (64 if dtype == "uint64" else 63):
            raise UnsupportedError(f"{value} does not fit in 64 bits")
        suffix = _SUFFIXES.get(dtype or "", "")
        if value in (-(2**31), -(2**63)):  # C would negate a constant of a wider type
            return Code(f"{value + 1}{suffix} - 1", SUM)
        return Code(f"{value}{suffix}", UNARY if value < 0 else ATOM)

    def _real(self, value: float, dtype: str) -> Code:
        if dtype == "float32":
            with np.errstate(over="ignore"):
                value = float(np.float32(value))
        if not math.isfinite(value):
            self.headers.add("math.h")
            word = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}[str(value)]
            return _cast(dtype, Code(word, UNARY))
        text = f"{np.float32(value)!s}f" if dtype == "float32" else repr(value)
        code = Code(text, UNARY if text.startswith("-") else ATOM)
        return _cast(dtype, code) if dtype == "float16" else code

    def _operation(self, expr: Op) -> Code:
        name, operands = expr.name, expr.operands
        codes = self._operands(expr)
        if name in _PREFIX:
            inner = codes[0].within(ATOM if codes[0].text.startswith("-") else UNARY)
            return Code(_PREFIX[name] + inner, UNARY)
        if name == "select":
            test, then, otherwise = codes
            return Code(f"{test.within(OR)} ? {then.within(OR)} : {otherwise.text}", CHOICE)
        if name in ("and", "or"):
            sign, precedence = ("&&", AND) if name == "and" else ("||", OR)
            return Code(f" {sign} ".join(code.within(BITS) for code in codes), precedence)
        if name in COMPARISONS:
            return Code(f" {name} ".join(code.within(SUM) for code in codes), COMPARISON)
        if name in ("min", "max", "minimum", "maximum"):
            return self._extreme(name, codes)
        if name in ("+", "-") or (name == "*" and not isinstance(operands[0], Literal)):
            return infix(*_ARITHMETIC[name], *codes)
        return self._typed_operation(expr, codes)

    def _operands(self, expr: Op) -> list[Code]:
        """A 64-bit constant needs its suffix only where no other operand is as wide."""
        codes = list(map(self.code, expr.operands))
        wide = [isinstance(x, Literal) and x.dtype == "int64" for x in expr.operands]
        if any(wide):
            others = [self._type(x) for x, is_wide in zip(expr.operands, wide) if not is_wide]
            if promote(*others) in ("int32", "uint32") or expr.name in ("select", "<<", ">>"):
                for position in (i for i, is_wide in enumerate(wide) if is_wide):
                    codes[position] = codes[position]._replace(text=f"{codes[position].text}L")
        return codes

    def _typed_operation(self, expr: Op, codes: list[Code]) -> Code:
        name, operands = expr.name, expr.operands
        dtype = type_of(expr, self.arrays) or "float64"
        if name in UNARY_MATH or name in BINARY_MATH:
            return self._math(name, dtype, *codes)
        if name == "abs":
            return self._magnitude(dtype, codes[0])
        if name in DIVISIONS and is_float(dtype):
            return self._real_division(name, dtype, *codes)
        if name in _ROUNDING:
            divisor = operands[1]
            plain = isinstance(divisor, Literal) and divisor.value > 0
            plain = plain and is_index_arithmetic(operands[0])
            return self._macro(("" if plain else "any_") + _ROUNDING[name], *codes)
        if name == "/" and not is_float(promote(*(self._type(x) for x in operands))):
            codes[0] = _cast(dtype, codes[0])
        elif name in ("*", "<<") and dtype == "int32" and is_index_arithmetic(expr):
            codes[0] = _cast("int64", codes[0])  # constants are mathematical integers
        if name in _ARITHMETIC:
            return infix(*_ARITHMETIC[name], *codes)
        return Code(f" {name} ".join(code.within(PRODUCT) for code in codes), BITS)

    def _type(self, expr: Expr) -> str:
        return type_of(expr, self.arrays) or "float64"

    def _macro(self, name: str, *codes: Code) -> Code:
        if name not in self.macros:
            self.macros[name] = self.names.fresh(self.macro_prefix + name)
        return call(self.macros[name], *codes)

    def _extreme(self, name: str, codes: Sequence[Code]) -> Code:
        """A balanced tree, because each level doubles what the preprocessor expands."""
        if len(codes) == 1:
            return codes[0]
        half = (len(codes) + 1) // 2
        halves = self._extreme(name, codes[:half]), self._extreme(name, codes[half:])
        return self._macro(name, *halves)

    def library(self, header: str, function: str, *codes: Code) -> Code:
        self.headers.add(header)
        self.functions.add(function)
        return call(function, *codes)

    def _math(self, name: str, dtype: str, *codes: Code) -> Code:
        code = self.library("math.h", name if dtype == "float64" else f"{name}f", *codes)
        return _cast(dtype, code) if dtype == "float16" else code

    def _magnitude(self, dtype: str, code: Code) -> Code:
        if is_float(dtype):
            return self._math("fabs", dtype, code)
        if dtype.startswith("u"):
            return code
        return self.library("stdlib.h", "abs" if dtype == "int32" else "labs", code)

    def _real_division(self, name: str, dtype: str, dividend: Code, divisor: Code) -> Code:
        remainder = self._math("fmod", dtype, dividend, divisor)
        if name == "rem":
            return remainder
        if name == "mod":
            return self._macro("real_floormod", remainder, divisor)
        # As in Python: 1 // 0.1 is 9, though floor(1 / 0.1) is 10.
        whole = infix("/", PRODUCT, infix("-", SUM, dividend, remainder), divisor)
        return self._macro("real_floord", self._math("rint", dtype, whole), remainder, divisor)


def not_modelled(what: str) -> UnsupportedError:
    return UnsupportedError(f"{what} is not modelled, so it cannot be written as C")


def _cast(dtype: str, code: Code) -> Code:
    return Code(f"({c_type(dtype)}){code.within(UNARY)}", UNARY)
