"""Quick bounds on integer expressions, which tell where a sign or a width can matter."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from math import inf

from polyana.affine.interval import ANY, Interval
from polyana.ir.expressions import COMPARISONS, DIVISIONS, LOGIC, Cast, Expr, Literal, Op, Ref
from polyana.ir.types import integer_range

Ranges = Mapping[Expr, tuple[float, float]]
"""The least and the greatest value of some indices, parameters and arrays (as scalars)."""


def type_range(dtype: str) -> Interval:
    return Interval(*integer_range(dtype))


def overflows(values: Interval, dtype: str) -> bool:
    """Whether a known end of `values` is outside the type."""
    low, high = integer_range(dtype)
    return any(abs(end) != inf and not low <= end <= high for end in values)


def range_of(expr: Expr, known: Ranges) -> Interval:
    """Bounds on an integer."""
    match expr:
        case Literal(value):
            return Interval(value, value)
        case Ref(name):
            return Interval(*known.get(Ref(name), ANY))
        case Cast(dtype, operand) if "float" not in dtype:
            values, whole = range_of(operand, known), type_range(dtype)
            if dtype in ("int32", "int64"):  # what is not known to overflow is assumed not to
                return whole if overflows(values, dtype) else values
            return values if values.within(whole) else whole
        case Op(name) if name in COMPARISONS or name in LOGIC:
            return Interval(0, 1)
        case Op("neg", (operand,)):
            return -range_of(operand, known)
        case Op(name, operands):
            ranges = [range_of(x, known) for x in operands[name == "select" :]]
            if len(ranges) < 2:
                return ANY
            low, high = reduce(lambda a, b: _combined(name, a, b), ranges)
            return Interval(low if abs(low) < 2**256 else -inf, high if abs(high) < 2**256 else inf)
    return Interval(*known.get(expr, ANY))


def _combined(name: str, a: Interval, b: Interval) -> Interval:
    natural = a.least >= 0 and b.least >= 0
    match name:
        case "+":
            return a + b
        case "-":
            return a - b
        case "*":
            return a * b
        case "<<" if b.within(Interval(0, 63)):
            return a * Interval(2**b.least, 2**b.greatest)
        case "min":
            return a.minimum(b)
        case "max":
            return a.maximum(b)
        case "select":
            return a.hull(b)
        case "mod" | "rem" if natural:
            return Interval(0, min(a.greatest, max(0, b.greatest - 1)))
        case "mod" if b.least > 0:
            return a.mod(b)
        case "&" if b.least >= 0:
            return Interval(0, min(a.greatest, b.greatest) if natural else b.greatest)
        case "floordiv" | "truncdiv" if natural and b.least > 0:
            return a.floordiv(b)
        case "floordiv" | "truncdiv" | "ceildiv" | ">>" if natural:
            return Interval(0, a.greatest)
    # For the rest, bounded operands at least give a bounded result.
    largest = max(map(abs, (*a, *b)))
    if largest == inf or name not in (*DIVISIONS, ">>", "&", "|", "^"):
        return ANY
    limit = 2 ** int(largest).bit_length()
    return Interval(0 if natural else -limit, limit - 1)


def index_range(start: Expr, stop: Expr, step: int, known: Ranges) -> Interval:
    """Bounds on the index of a loop."""
    first, last = range_of(start, known), range_of(stop, known)
    if step > 0:
        return Interval(first.least, last.greatest - 1)
    return Interval(last.least + 1, first.greatest)
