"""Lines of operations on SSA values, with their constants and conversions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from math import copysign, inf
from string import ascii_lowercase
from typing import NamedTuple

from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.ir.elements import ElementType
from polyana.ir.nodes import Array
from polyana.ir.types import DTYPES, is_float
from polyana.writers.names import Identifiers, ascii_name

INDEX = "index"
"""Counts as a type beside NumPy's, and holds what `int64` does."""


class Value(NamedTuple):
    name: str
    dtype: str

    @property
    def type(self) -> str:
        return element_type(self.dtype).name


def not_modelled(what: str) -> UnsupportedError:
    return UnsupportedError(f"{what} is not modelled, so it cannot be written as MLIR")


def element_type(dtype: str | None) -> ElementType:
    """Integers are signless: the operations on them carry the sign."""
    if dtype == INDEX:
        return ElementType(INDEX, 64)
    if dtype is None or dtype not in DTYPES:
        raise UnsupportedError(f"values of the type {dtype} cannot be written as MLIR")
    width = 1 if dtype == "bool" else int(dtype.lstrip(ascii_lowercase))
    return ElementType(f"{'f' if is_float(dtype) else 'i'}{width}", width)


def is_unsigned(dtype: str) -> bool:
    return dtype == "bool" or dtype.startswith("u")


def memref_type(array: Array) -> str:
    extents = (getattr(extent, "value", "?") for extent in array.shape)
    sizes = "".join(f"{x if x == '?' else max(0, int(x))}x" for x in extents)
    return f"memref<{sizes}{element_type(array.dtype).name}>"


def spell(text: str) -> str:
    """A name that can follow `%`."""
    name = text.removeprefix("%")
    return name if re.fullmatch(r"[0-9]+|[A-Za-z_$][A-Za-z0-9_$.]*", name) else ascii_name(name)


class Output:
    def __init__(self, identifiers: Identifiers) -> None:
        self.identifiers = identifiers
        self.lines: list[str] = []
        self.constants: dict[str, str] = {}  # names by definition; they lead the function
        self._indent = "  "
        self._numbers = (name for name in map(str, count()) if name not in identifiers.taken)

    def line(self, *texts: str) -> None:
        self.lines += [self._indent + text for text in texts]

    def temporary(self) -> str:
        return "%" + self.identifiers.fresh(next(self._numbers))

    def emit(self, dtype: str, text: str) -> Value:
        """An operation with one result."""
        name = self.temporary()
        self.line(f"{name} = {text}")
        return Value(name, dtype)

    def rename(self, value: Value, name: str) -> Value:
        """Give `name` to a value, if the last line computed it, so that nothing uses it yet."""
        if not self.lines or not self.lines[-1].startswith(f"{self._indent}{value.name} = "):
            return value
        self.lines[-1] = self.lines[-1].replace(value.name, name, 1)
        return value._replace(name=name)

    def apply(self, operation: str, *operands: Value) -> Value:
        """An operation whose operands and result have one type."""
        names, last = ", ".join(x.name for x in operands), operands[-1]
        return self.emit(last.dtype, f"{operation} {names} : {last.type}")

    def compare(self, predicate: str, lhs: Value, rhs: Value) -> Value:
        operation = "arith.cmpf" if is_float(lhs.dtype) else "arith.cmpi"
        return self.apply(f"{operation} {predicate},", lhs, rhs)._replace(dtype="bool")

    @contextmanager
    def region(self, header: str) -> Iterator[None]:
        if header == "else":
            self.lines[-1] += " else {"
        else:
            self.line(header + " {")
        self._indent += "  "
        yield
        self._indent = self._indent[:-2]
        self.line("}")

    def constant(self, number: int | float, dtype: str) -> Value:
        """`number`, converted to `dtype` as in C."""
        type = element_type(dtype)
        if is_float(dtype):
            try:
                bits = type.encode(number)
            except InvalidArgumentError:
                bits = type.encode(copysign(inf, (number > 0) - 0.5))
        else:
            bits = int(number != 0) if dtype == "bool" else int(number) % 2**type.width
        text = type.show(bits)
        definition = text if dtype == "bool" else f"{text} : {type.name}"
        if definition not in self.constants:
            suffix = "" if dtype == INDEX else f"_{type.name}"
            stem = "cst" if is_float(dtype) else f"c{text.replace('-', '_')}{suffix}"
            self.constants[definition] = "%" + self.identifiers.fresh(
                text if dtype == "bool" else stem
            )
        return Value(self.constants[definition], dtype)

    def convert(self, value: Value, dtype: str) -> Value:
        """A conversion as in C."""
        source, target = element_type(value.dtype), element_type(dtype)
        if source == target:
            return Value(value.name, dtype)
        if dtype == "bool":
            zero = self.constant(0, value.dtype)
            return self.compare("une" if source.is_float else "ne", value, zero)
        if INDEX in (value.dtype, dtype) and (source.is_float or target.is_float):
            return self.convert(self.convert(value, "int64"), dtype)
        sign = "u" if is_unsigned(dtype if source.is_float else value.dtype) else "s"
        if INDEX in (value.dtype, dtype):
            operation = "index_castui" if sign == "u" else "index_cast"
        elif source.is_float != target.is_float:
            operation = f"fpto{sign}i" if source.is_float else f"{sign}itofp"
        elif source.width < target.width:
            operation = "extf" if source.is_float else f"ext{sign}i"
        else:
            operation = "truncf" if source.is_float else "trunci"
        return self.emit(dtype, f"arith.{operation} {value.name} : {source.name} to {target.name}")
