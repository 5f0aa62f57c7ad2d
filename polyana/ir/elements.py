"""MLIR's integer and float types: a number of one as text, as bits and as a Python value."""

from __future__ import annotations

import math
import re
import struct
from typing import NamedTuple

from polyana.errors import InvalidArgumentError

_INTEGER_TYPE = re.compile(r"([su]?)i([1-9][0-9]{0,3})")
_INTEGER = re.compile(r"-?(?:0x[0-9a-fA-F]{1,2500}|[0-9]{1,4000})")
_FLOAT = re.compile(r"-?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?")
# A float's width, its significant bits, and the format of `struct` that holds it.
_FLOATS = {
    "f16": (16, 11, "<e"),
    "bf16": (16, 8, "<f"),
    "f32": (32, 24, "<f"),
    "f64": (64, 53, "<d"),
}


class ElementType(NamedTuple):
    """`signs` is "s" or "u" for an integer with one reading, "" for a signless one."""

    name: str
    width: int
    signs: str = ""

    @staticmethod
    def named(name: str) -> ElementType | None:
        """The type that MLIR calls `name`, if it is one of these."""
        if name in _FLOATS:
            return ElementType(name, _FLOATS[name][0])
        if name == "index":
            return ElementType(name, 64, "s")
        match = _INTEGER_TYPE.fullmatch(name)
        return ElementType(name, int(match[2]), match[1]) if match else None

    @property
    def is_float(self) -> bool:
        return self.name in _FLOATS

    @property
    def size(self) -> int:
        """The bytes that one element is stored in."""
        return (self.width + 7) // 8

    @property
    def dtype(self) -> str | None:
        """NumPy's name for exactly this type."""
        if self.is_float:
            return None if self.name == "bf16" else f"float{self.width}"
        if self.width in (8, 16, 32, 64):
            return f"{'u' if self.signs == 'u' else ''}int{self.width}"
        return "bool" if self.name == "i1" else None

    def parse(self, text: str) -> int:
        """The bits of a literal."""
        if text in ("true", "false"):
            if self.width != 1:
                raise InvalidArgumentError(f"{text} is a value of i1, not of {self.name}")
            return int(text == "true")
        if _FLOAT.fullmatch(text):
            if not self.is_float:
                raise InvalidArgumentError(f"{self.name} needs an integer, not {text}")
            if math.isinf(float(text)):
                raise self._out_of_range(text)
            return self.encode(float(text))
        if not _INTEGER.fullmatch(text):
            raise InvalidArgumentError(f"expected a number, found {text[:40]!r}")
        value = int(text, 16 if "x" in text else 10)
        if not self.is_float:
            return self.encode(value)
        if not text.startswith("0x"):
            raise InvalidArgumentError(f"{self.name} needs a decimal point, or its bits in hex")
        if value >> self.width:
            raise self._out_of_range(text)
        return value

    def _out_of_range(self, value: object) -> InvalidArgumentError:
        return InvalidArgumentError(f"{value} is out of range for {self.name}")

    def encode(self, value: int | float) -> int:
        """The bits of a value. A float is rounded to the nearest."""
        if not self.is_float:
            half = 1 << (self.width - 1)
            least, stop = 0 if self.signs == "u" else -half, half if self.signs == "s" else 2 * half
            if not least <= value < stop:
                raise self._out_of_range(value if abs(value) < 2**256 else "this value")
            return int(value) % (2 * half)
        try:
            rounded = value
            if self.name == "bf16" and math.isfinite(value):  # the upper half of an f32
                unit = 2.0 ** max(math.frexp(value)[1] - 8, -133)
                rounded = math.copysign(round(value / unit) * unit, value)
            packed = struct.pack(_FLOATS[self.name][2], rounded)
        except OverflowError:
            raise self._out_of_range(value) from None
        return int.from_bytes(packed[-self.size :], "little")

    def decode(self, bits: int) -> int | float:
        """The value of some bits. Signless integers read as signed, except `i1`."""
        if self.is_float:
            layout = _FLOATS[self.name][2]
            packed = bits.to_bytes(self.size, "little").rjust(struct.calcsize(layout), b"\0")
            return float(struct.unpack(layout, packed)[0])
        negative = self.signs != "u" and self.name != "i1" and bits >> (self.width - 1)
        return bits - (1 << self.width) if negative else bits

    def show(self, bits: int) -> str:
        """The literal that MLIR prints: six digits if they are enough, else all, else hex."""
        if self.width == 1:
            return "true" if bits else "false"
        value = self.decode(bits)
        if not self.is_float:
            return str(value)
        if math.isfinite(value):
            sign = "-" if bits >> (self.width - 1) else ""
            digits, power = _decimal(abs(value), 6)
            text = f"{sign}{digits[0]}.{digits[1:]:0<6}e{power + len(digits) - 1:+03}"
            if self.parse(text) == bits:
                return text
            text = _positional(abs(value), 2 + _FLOATS[self.name][1] * 59 // 196)
            if "." in text:
                return sign + text
        return f"0x{bits:X}"


def _decimal(value: float, precision: int) -> tuple[str, int]:
    """At most `precision` digits of `value`, and the power of ten of the last.

    LLVM first cuts the digits that an estimate calls spare, and rounds only what is left. So
    0.7 begins 0.699999, and is printed in full.
    """
    if not value:
        return "0", 0
    numerator, denominator = value.as_integer_ratio()
    power = 1 - denominator.bit_length()
    number = numerator * 5**-power
    spare = max(0, number.bit_length() - (precision * 196 + 58) // 59) * 59 // 196
    number //= 10**spare
    excess = max(0, len(str(number)) - precision)
    text = str((number + 10**excess // 2) // 10**excess)
    digits = text.rstrip("0")
    return digits, power + spare + excess + len(text) - len(digits)


def _positional(value: float, precision: int) -> str:
    """`value` with a point in its place, unless that takes more than three zeros."""
    digits, power = _decimal(value, precision)
    whole = power + len(digits)
    if power > 3 or whole > precision or whole < -2:
        return f"{digits[0]}.{digits[1:] or 0}E{whole - 1:+}"
    if power >= 0:
        return digits + "0" * power
    return f"{digits[:whole]}.{digits[whole:]}" if whole > 0 else f"0.{'0' * -whole}{digits}"
