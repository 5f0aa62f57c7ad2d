"""Quick bounds on integer expressions, which tell where a sign or a width can matter."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from math import inf

from polyana.ir.expressions import COMPARISONS, DIVISIONS, LOGIC, Cast, Expr, Literal, Op, Ref

Range = tuple[float, float]
"""The least and the greatest value. Finite ends are integers."""
ANY: Range = (-inf, inf)


def type_range(dtype: str) -> Range:
    width = 1 if dtype == "bool" else int(dtype.partition("int")[2])
    return (-(2 ** (width - 1)), 2 ** (width - 1) - 1) if dtype[0] == "i" else (0, 2**width - 1)


def overflows(values: Range, dtype: str) -> bool:
    """Whether a known end of `values` is outside the type."""
    low, high = type_range(dtype)
    return any(abs(end) != inf and not low <= end <= high for end in values)


def range_of(expr: Expr, known: Mapping[Expr, Range]) -> Range:
    """Bounds on an integer, given those of some indices, parameters and tables (as scalars)."""
    match expr:
        case Literal(value):
            return value, value
        case Ref(name):
            return known.get(Ref(name), ANY)
        case Cast(dtype, operand) if "float" not in dtype:
            (least, greatest), (low, high) = range_of(operand, known), type_range(dtype)
            if dtype in ("int32", "int64"):  # what is not known to overflow is assumed not to
                return (low, high) if overflows((least, greatest), dtype) else (least, greatest)
            return (least, greatest) if low <= least and greatest <= high else (low, high)
        case Op(name) if name in COMPARISONS or name in LOGIC:
            return 0, 1
        case Op(name, operands):
            ranges = [range_of(x, known) for x in operands[name == "select" :]]
            if len(ranges) < 2:
                return ANY
            least, greatest = reduce(lambda a, b: _combined(name, a, b), ranges)
            return least if abs(least) < 2**256 else -inf, greatest if abs(
                greatest
            ) < 2**256 else inf
    return known.get(expr, ANY)


def _combined(name: str, a: Range, b: Range) -> Range:
    match name:
        case "+":
            return a[0] + b[0], a[1] + b[1]
        case "-":
            return a[0] - b[1], a[1] - b[0]
        case "*":
            corners = [x * y if x and y else 0 for x in a for y in b]
            return min(corners), max(corners)
        case "<<" if b[0] >= 0 and b[1] < 64:
            return _combined("*", a, (2 ** b[0], 2 ** b[1]))
        case "min":
            return min(a[0], b[0]), min(a[1], b[1])
        case "max":
            return max(a[0], b[0]), max(a[1], b[1])
        case "select":
            return min(a[0], b[0]), max(a[1], b[1])
        case "mod" | "rem" if b[0] > 0 and (name == "mod" or a[0] >= 0):
            return 0, b[1] - 1
        case "&" if b[0] >= 0:
            return 0, b[1]
        case "floordiv" | "truncdiv" if a[0] >= 0 and b[0] > 0:
            return 0, a[1] if a[1] == inf else a[1] // b[0]
        case "ceildiv" | ">>" if a[0] >= 0 and b[0] > 0:
            return 0, a[1]
    # For the rest, bounded operands at least give a bounded result.
    largest = max(map(abs, (*a, *b)))
    if largest == inf or name not in (*DIVISIONS, ">>", "&", "|", "^"):
        return ANY
    limit = 2 ** int(largest).bit_length()
    return 0 if a[0] >= 0 and b[0] >= 0 else -limit, limit - 1


def index_range(start: Expr, stop: Expr, step: int, known: Mapping[Expr, Range]) -> Range:
    """Bounds on the index of a loop."""
    first, last = range_of(start, known), range_of(stop, known)
    return (first[0], last[1] - 1) if step > 0 else (last[0] + 1, first[1])
