"""C's typed values, conversions and operators on a 64-bit machine, in terms of the IR.

The IR takes indices and parameters for mathematical integers. So every operation that may wrap
gets a `Cast` here, and `polyana.readers.c.wrapping` removes those that never do.
"""

from __future__ import annotations

import math
import re
import struct
from functools import lru_cache
from typing import NamedTuple

from polyana.ir.expressions import COMPARISONS, Cast, Expr, Literal, Opaque, op, subexpressions
from polyana.ir.types import integer_range, is_float, promote
from polyana.passes.folding import choice, constant, extremum, fold, folded, integer

_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|(.))")
_REAL = re.compile(
    r"(0x[\da-f.]+p[+-]?\d+|(?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+)([ijflq]{0,2}|f\d+x?)"
)


class Value(NamedTuple):
    """`whole` is an integer equal to a float: some macros bound loops by `floor(n / 32.0)`."""

    expr: Expr
    dtype: str
    whole: Expr | None = None


def integral(*values: Value) -> list[Value]:
    """The values as integers, if they all are whole and some is a float; otherwise none."""
    if not [x for x in values if x.whole]:
        return []
    if any(is_unsigned(x.dtype) or (is_float(x.dtype) and not x.whole) for x in values):
        return []
    return [Value(x.whole, "int32") if x.whole else x for x in values]


def as_double(whole: Value) -> Value:
    return Value(convert(whole, "float64").expr, "float64", whole.expr)


def is_unsigned(dtype: str) -> bool:
    return dtype.startswith("uint")


def holds(wide: str, narrow: str) -> bool:
    """Whether every value of one integer type is a value of another."""
    (low, high), (least, greatest) = integer_range(wide), integer_range(narrow)
    return low <= least and greatest <= high


def number(value: int | float, dtype: str) -> Value:
    if dtype == "float32":
        try:
            (value,) = struct.unpack("f", struct.pack("f", value))
        except OverflowError:
            value = math.copysign(math.inf, value)
        return Value(Literal(value, dtype), dtype)
    if dtype == "float64":
        return Value(Literal(float(value)), dtype)
    return Value(integer(int(value), dtype), dtype)


def characters(text: str) -> bytes:
    """The bytes of adjacent string literals, or of a character constant."""
    pieces = re.findall(rb"""(["'])((?:\\.|(?!\1).)*)\1""", text.encode(errors="replace"))
    return b"".join(_ESCAPE.sub(_unescaped, piece) for _, piece in pieces)


def _unescaped(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, letter = match.groups()
    if letter:
        return letter.translate(bytes.maketrans(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v"))
    return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) % 256])


@lru_cache(maxsize=1024)
def literal(text: str) -> Value:
    """The value of a number or a character as it is spelled. ValueError if it is malformed."""
    if text.endswith("'"):
        codes = characters(text)
        if len(codes) != 1 or (text[0] != "'" and not re.fullmatch(r"\w+'\\?[ -~]'", text)):
            return Value(Opaque(f"the constant {text}", dtype="int32"), "int32")
        return number(codes[0] - 256 * (codes[0] > 127), "int32")
    text = text.lower().replace("'", "")
    if real := _REAL.fullmatch(text):
        digits, suffix = real.groups()
        if suffix not in ("", "f"):  # a long double, or an imaginary number
            return Value(Opaque(f"the constant {text}", dtype="float64"), "float64")
        size = float.fromhex(digits) if digits.startswith("0x") else float(digits)
        return number(size, "float32" if suffix else "float64")
    digits = text.rstrip("ul")
    suffix = text[len(digits) :]
    value = int(digits, 8 if digits.isdigit() and digits.startswith("0") else 0)
    for dtype in ("int32", "uint32", "int64", "uint64")[2 * ("l" in suffix) :]:
        allowed = "u" in suffix or digits[0] == "0" if is_unsigned(dtype) else "u" not in suffix
        if allowed and value <= integer_range(dtype)[1]:
            return number(value, dtype)
    if value < 2**64:
        return number(value, "uint64")
    raise ValueError(text)


def convert(value: Value, dtype: str) -> Value:
    """`value` as a cast converts it."""
    expr = value.expr
    if value.dtype == dtype:
        return value
    if value.whole and not is_float(dtype):
        return convert(Value(value.whole, "int32"), dtype)
    if isinstance(expr, Literal) and (
        is_float(dtype) or (abs(expr.value) < 2**31 and dtype != "bool")
    ):
        return number(expr.value, dtype)
    if dtype == "int32" and not is_float(value.dtype) and holds(dtype, value.dtype):
        return Value(expr, dtype)
    return Value(fold(Cast(dtype, expr)), dtype)


def implicit(value: Value, dtype: str) -> Value:
    """The same conversion, with no `Cast` where the IR would convert alike by itself."""
    if value.dtype == dtype and not value.whole:
        return value
    if is_float(dtype) or (not is_float(value.dtype) and holds(dtype, value.dtype)):
        return Value(value.expr, dtype)
    return convert(value, dtype)


def balanced(*values: Value) -> tuple[list[Expr], str]:
    """The operands after the usual arithmetic conversions, and their type."""
    dtype = promote(*[value.dtype for value in values])
    return [implicit(value, dtype).expr for value in values], dtype


def _result(expr: Expr, dtype: str) -> Value:
    return Value(fold(Cast(dtype, expr)) if is_unsigned(dtype) else expr, dtype)


def unary(sign: str, value: Value) -> Value:
    if sign == "!":
        known = constant(value.expr)
        return Value(op("not", value.expr) if known is None else Literal(int(not known)), "int32")
    dtype = promote(value.dtype)
    if sign == "+":
        return Value(value.expr, dtype)
    return _result(folded("neg" if sign == "-" else sign, value.expr), dtype)


def binary(sign: str, left: Value, right: Value) -> Value:
    if sign in ("&&", "||"):
        return Value(op("and" if sign == "&&" else "or", left.expr, right.expr), "int32")
    if sign in ("<<", ">>"):
        return _result(folded(sign, left.expr, right.expr), promote(left.dtype))
    if sign not in ("*", "/") and (wholes := integral(left, right)):
        result = binary(sign, *wholes)
        return result if sign in COMPARISONS else as_double(result)
    operands, dtype = balanced(left, right)
    if sign in COMPARISONS:
        return Value(folded(sign, *operands), "int32")
    name = sign if is_float(dtype) else {"/": "truncdiv", "%": "rem"}.get(sign, sign)
    return _result(folded(name, *operands), dtype)


def conditional(test: Value, then: Value, otherwise: Value) -> Value:
    if wholes := integral(then, otherwise):
        return as_double(conditional(test, *wholes))
    operands, dtype = balanced(then, otherwise)
    if is_float(dtype):
        return Value(op("select", test.expr, *operands), dtype)
    return Value(choice(test.expr, *operands), dtype)


def extreme(name: str, values: list[Value]) -> Value:
    if wholes := integral(*values):
        return as_double(extreme(name, wholes))
    operands, dtype = balanced(*values)
    return Value(op(name, *operands) if is_float(dtype) else extremum(name, *operands), dtype)


def stored(value: Value, dtype: str) -> Expr:
    """What to assign to a variable of this type. The IR converts it, but shows no wrap."""
    if value.whole and not is_float(dtype):
        return value.whole
    return value.expr if is_float(value.dtype) or dtype != "int32" else implicit(value, dtype).expr


def is_text(spelling: str) -> bool:
    """Whether a constant is a string, as `__func__` is too."""
    return spelling.endswith(('"', "__"))


def is_opaque(value: Value) -> bool:
    """Whether some part of it may have a type that is not modelled, such as `long double`."""
    names = (x.name for x in subexpressions(value.expr) if isinstance(x, Opaque))
    return any(re.search(r"long double|the constant|_Complex|_Float|__float", x) for x in names)


def signed(offset: Value) -> Expr:
    """An offset to a pointer, fit to be subtracted from or added to a subscript."""
    if not is_unsigned(offset.dtype) or isinstance(offset.expr, Literal):
        return offset.expr
    return Cast("int64", offset.expr)
