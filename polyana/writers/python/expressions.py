"""Expressions as Python, each operation by Python's or NumPy's own of that name."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from polyana.errors import UnsupportedError
from polyana.ir.expressions import (
    BINARY_MATH,
    COMPARISONS,
    LOGIC,
    OF_NUMPY,
    UNARY_MATH,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    op,
)
from polyana.ir.nodes import Array
from polyana.ir.types import is_float
from polyana.passes.kinds import WEAK, is_from_math
from polyana.passes.temporaries import is_closed
from polyana.writers.forms import ATOM, Code, call, infix
from polyana.writers.names import Names

CHOICE, OR, AND, NOT, COMPARISON, BITS, SUM, PRODUCT, UNARY, POWER = range(10)
OPERATORS = {
    "+": ("+", SUM),
    "-": ("-", SUM),
    "*": ("*", PRODUCT),
    "/": ("/", PRODUCT),
    "floordiv": ("//", PRODUCT),
    "mod": ("%", PRODUCT),
}
_EXACT_MATH = {"sqrt", "floor", "ceil", "trunc", "round", "rint", "copysign", "fmin", "fmax"}
INEXACT_MATH = (UNARY_MATH | BINARY_MATH) - _EXACT_MATH
"""Where NumPy's last digit may differ from that of C's library, which `math` calls."""
_ROUNDINGS = {name: ("math", name) for name in ("floor", "ceil", "trunc")}
_ROUNDINGS["rint"] = ("builtins", "round")
_BELOW_HALF = math.nextafter(0.5, 0)


class Expressions:
    """Prints expressions, and notes the modules that they need."""

    def __init__(self, arrays: Mapping[str, Array], names: Names, hidden: set[str]) -> None:
        """`hidden` holds the identifiers of the function and of its variables."""
        self.arrays, self.names, self.hidden = dict(arrays), names, hidden
        self.modules: dict[str, str] = {}

    def imports(self) -> list[str]:
        return [
            f"import {module}" if alias == module else f"import {module} as {alias}"
            for module, alias in sorted(self.modules.items())
        ]

    def member(self, module: str, name: str) -> str:
        if module == "builtins" and name not in self.hidden:
            return name
        if module not in self.modules:
            self.modules[module] = self.names.fresh("np" if module == "numpy" else module)
        return f"{self.modules[module]}.{name}"

    def builtin(self, name: str, *codes: Code) -> Code:
        return call(self.member("builtins", name), *codes)

    def code(self, expr: Expr) -> Code:
        match expr:
            case Literal(value, dtype):
                return self.literal(value, dtype)
            case Index(name):
                return Code(self.names.indices[name])
            case Parameter(name):
                return Code(self.names.parameters[name])
            case Ref(name, subscripts):
                cell = ", ".join([self.code(x).text for x in subscripts])
                return Code(self.names.arrays[name] + (f"[{cell}]" if cell else ""))
            case Cast("int64", Op("min" | "max" as name, (a, b)), True) if is_closed(expr):
                return call(self.member("numpy", f"{name}imum"), self.code(a), self.code(b))
            case Cast("int64", Op(name, (Cast("float64", x, False),)), False) if name in _ROUNDINGS:
                return call(self.member(*_ROUNDINGS[name]), self.code(x))
            case Cast(dtype, operand, strong):
                return self._cast(dtype, self.code(operand), strong)
            case Op("!=", (Cast("float64", x, False) as a, b)) if a == b:
                return call(self.member("math", "isnan"), self.code(x))
            case Op("abs", (Cast("float64", x, False),)):
                return call(self.member("math", "fabs"), self.code(x))
            case Op():
                return self._operation(expr)
        what = expr.name if isinstance(expr, Opaque) else "a range of cells"
        raise UnsupportedError(f"{what} is not modelled, so it cannot be written as Python")

    def literal(self, value: float, dtype: str | None = None) -> Code:
        if dtype == "bool":
            return Code(repr(bool(value)))
        if is_float(dtype) and dtype != "float64":
            with np.errstate(over="ignore"):
                shortest = float(str(np.dtype(dtype).type(value)))
            return self._cast(str(dtype), self.literal(shortest))
        text = repr(float(value) if is_float(dtype) else value)
        text = text.replace("inf", self.member("math", "inf")) if "inf" in text else text
        text = self.member("math", "nan") if text == "nan" else text
        return Code(text, UNARY if text.startswith("-") else ATOM)

    def _cast(self, dtype: str, code: Code, strong: bool = False) -> Code:
        if dtype in WEAK and not strong:
            return self.builtin(WEAK[dtype].__name__, code)
        return call(self.member("numpy", "bool_" if dtype == "bool" else dtype), code)

    def test(self, expr: Expr) -> Code:
        """An expression of which only the truth matters."""
        match expr:
            case Op("and" | "or" as name, operands):
                precedence = AND if name == "and" else OR
                parts = [self.test(x).within(NOT) for x in operands]
                return Code(f" {name} ".join(parts), precedence)
            case Op("not", (operand,)):
                return Code(f"not {self.test(operand).within(UNARY)}", NOT)
        return self.code(expr)

    def _operation(self, expr: Op) -> Code:
        name, operands = expr.name, expr.operands
        if name in LOGIC:  # Python's `and` gives one of its operands
            truths = all(map(_is_truth, operands))
            code = self.test(expr)
            return code if truths or name == "not" else self.builtin("bool", code)
        if name == "select":
            test, then, otherwise = self.test(operands[0]), *map(self.code, operands[1:])
            return Code(f"{then.within(OR)} if {test.within(OR)} else {otherwise.text}", CHOICE)
        if name in ("ceildiv", "truncdiv", "rem", "round"):
            return self.code(_spelled_out(expr))
        if name in INEXACT_MATH | {"sqrt", "copysign"} and is_from_math(expr):
            doubles = [x.operand for x in operands if isinstance(x, Cast)]
            return call(self.member("math", name), *map(self.code, doubles))
        codes = list(map(self.code, operands))
        if name in OPERATORS:
            return infix(*OPERATORS[name], *codes)
        if name in COMPARISONS:
            return Code(f" {name} ".join(code.within(SUM) for code in codes), COMPARISON)
        if name in ("neg", "~"):
            return Code(("-" if name == "neg" else name) + codes[0].within(ATOM), UNARY)
        if name in ("min", "max", "abs"):
            return self.builtin(name, *codes)
        if name == "pow":
            return Code(" ** ".join(code.within(ATOM) for code in codes), POWER)
        if name in UNARY_MATH or name in BINARY_MATH or name in OF_NUMPY:
            return call(self.member("math" if name.startswith("erf") else "numpy", name), *codes)
        return Code(f" {name} ".join(code.within(PRODUCT) for code in codes), BITS)


def _is_truth(expr: Expr) -> bool:
    return isinstance(expr, Op) and (expr.name in COMPARISONS or expr.name in LOGIC)


def _spelled_out(expr: Op) -> Expr:
    """An operation that Python lacks, in terms that stay affine where it is."""
    if expr.name == "round":
        half = Op("copysign", (Literal(_BELOW_HALF), Cast("float64", expr.operands[0])))
        return op("trunc", op("+", expr.operands[0], half))
    a, b = expr.operands
    positive = isinstance(b, Literal) and b.value > 0
    if expr.name == "ceildiv":
        return op("neg", op("floordiv", op("neg", a), b))
    name = "floordiv" if expr.name == "truncdiv" else "mod"
    alike = op(">=", a, 0) if positive else op("==", op(">=", a, 0), op(">", b, 0))
    return op("select", alike, op(name, a, b), op("neg", op(name, op("neg", a), b)))
