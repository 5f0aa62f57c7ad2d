"""Checks on subscripts, divisors and Python's numbers, in a typed program that is to be compiled.

A failed check notes the fault and carries on with a harmless value, since nothing may jump out
of an OpenMP loop. The fault is raised when the code returns. Long loops end early once there
is a fault, which is also how Ctrl-C stops them.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import replace

import numpy as np

from polyana.errors import Location
from polyana.ir.expressions import DIVISIONS, Cast, Expr, Literal, Op, Opaque, Ref
from polyana.ir.nodes import Array, Body, If, Loop, Node, Statement, nodes_under, stop_of
from polyana.ir.traversal import rewrite_bodies, rewrite_own_values
from polyana.ir.types import is_float, type_of
from polyana.runtime.errors import RunError, SubscriptError

FAULT = Array("<fault>", (Literal(3),), "int64", "outer")
"""The number of the first check that failed, from 1, and the two values that it compared."""
HELPERS = {
    "pa_note": """\
static long pa_note(long *fault, long site, long first, long second, long instead) {
  if (!fault[0]) fault[0] = site, fault[1] = first, fault[2] = second;
  return instead;
}
""",
    "pa_subscript": """\
static inline long pa_subscript(long *fault, long site, long at, long extent) {
  return at >= 0 && at < extent ? at : pa_note(fault, site, at, extent, 0);
}
""",
    "pa_running": "static inline int pa_running(volatile long *fault) { return !fault[0]; }\n",
    "pa_divisor": """\
static inline long pa_divisor(long *fault, long site, long divisor, int dividend_is_least) {
  int traps = divisor == 0 || (divisor == -1 && dividend_is_least);
  return traps ? pa_note(fault, site, divisor, 0, 1) : divisor;
}
""",
}
_TOO_LARGE = "one of Python's integers does not fit in 64 bits; use run, or compute in floats"
_OUT_OF_RANGE = "a value is out of the range of the integer type that it must take"
# The checks that `polyana.passes.promotion` asks for: type, operands, test, result and message.
_ON_NUMBERS = {
    **{
        f"pa_{name}": (
            "long",
            "long a, long b",
            f"!__builtin_{name[:3]}_overflow(a, b, &a)",
            "a",
            _TOO_LARGE,
        )
        for name in ("add", "subtract", "multiply")
    },
    "pa_shift": (
        "long",
        "long a, long b",
        "b >= 0 && (!a || (b < 64 && (long)((unsigned long)a << b) >> b == a))",
        "a ? (long)((unsigned long)a << b) : 0",
        "a power of two or a shift by {} is not a 64-bit integer; write the base as 2.0",
    ),
    "pa_within": (
        "long",
        "long a, long low, long high",
        "low <= a && a <= high",
        "a",
        _OUT_OF_RANGE,
    ),
    "pa_at_most": (
        "unsigned long",
        "unsigned long a, unsigned long high",
        "a <= high",
        "a",
        _OUT_OF_RANGE,
    ),
    "pa_real_within": (
        "double",
        "double a, double low, double end",
        "(a >= low || a > low - 1) && a < end",
        "a",
        _OUT_OF_RANGE,
    ),
    "pa_nonzero": ("double", "double a", "a != 0", "a", "division by zero"),
}
HELPERS |= {
    name: f"static inline {element} {name}(long *fault, long site, {operands}) {{\n"
    f"  return {test} ? ({result})"
    f" : pa_note(fault, site, {'b' if 'long b' in operands else 0}, 0, 1);\n}}\n"
    for name, (element, operands, test, result, _) in _ON_NUMBERS.items()
}
_Site = tuple[Location, str, tuple[str, int] | None]
_RUNNING = Opaque("pa_running", (Ref(FAULT.name),), dtype="bool")


def _height(node: Node) -> int:
    return isinstance(node, Loop) + max(map(_height, nodes_under(node)), default=0)


class Checks:
    """Checks every divisor, and the subscripts along the axes in `doubtful`."""

    def __init__(self, arrays: Mapping[str, Array], doubtful: Container[tuple[str, int]]) -> None:
        self.arrays, self.doubtful = arrays, doubtful
        self.sites: list[_Site] = []
        self.location = Location()

    def error(self, site: int, value: int, extent: int) -> RunError:
        location, helper, subscript = self.sites[site - 1]
        if subscript:
            return SubscriptError(*subscript, value, extent, location)
        if helper in _ON_NUMBERS:
            return RunError(_ON_NUMBERS[helper][-1].format(value), location)
        return RunError(f"integer division {'overflows' if value else 'by zero'}", location)

    def added_to(self, body: Body) -> Body:
        return tuple(map(self._node, body))

    def _node(self, node: Node) -> Node:
        self.location = node.location
        node = rewrite_own_values(node, self._checked)
        if isinstance(node, Statement):  # that left each target's own subscripts as they were
            cells = map(self._checked, node.targets)
            return replace(node, targets=tuple(x for x in cells if isinstance(x, Ref)))
        if isinstance(node, Loop) and node.condition:  # harmless values might never end it
            node = replace(node, stop=stop_of(Op("and", (node.condition, _RUNNING)), node.bound))
        node = rewrite_bodies(node, self.added_to)
        if isinstance(node, Loop) and _height(node) >= 3:  # lower, it would hinder the compiler
            return replace(node, body=(If(_RUNNING, node.body),))
        return node

    def _check(self, helper: str, subscript: tuple[str, int] | None, *operands: Expr) -> Opaque:
        self.sites.append((self.location, helper, subscript))
        return Opaque(helper, (Ref(FAULT.name), Literal(len(self.sites)), *operands), dtype="int64")

    def _checked(self, expr: Expr) -> Expr:
        match expr:
            case Ref(name, subscripts):
                cell = [
                    self._check("pa_subscript", (name, axis), x, extent or Literal(0))
                    if (name, axis) in self.doubtful
                    else x
                    for axis, (x, extent) in enumerate(zip(subscripts, self.arrays[name].shape))
                ]
                return Ref(name, tuple(cell))
            case Opaque(name, operands) if name in _ON_NUMBERS:
                return replace(self._check(name, None, *operands), dtype=expr.dtype)
            case Op(name, (dividend, divisor)) if name in DIVISIONS:
                dtype = type_of(expr, self.arrays) or "float64"
                if is_float(dtype) or (isinstance(divisor, Literal) and divisor.value > 0):
                    return expr
                least = Literal(int(np.iinfo(dtype).min), dtype)
                extreme = Op("==", (dividend, least)) if least.value else Literal(0)
                safe = self._check("pa_divisor", None, divisor, extreme)
                return Op(name, (dividend, Cast(dtype, safe)))
        return expr
