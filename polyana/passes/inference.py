"""Types for a Python kernel, and the casts that make C's rules give NumPy's results.

NumPy tells its own scalars from Python's, which are *weak*: `0.1 * A[i]` has the type of `A`.
A *kind* is therefore a NumPy dtype, or one of the classes `bool`, `int` and `float`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from polyana.errors import InvalidArgumentError, UnknownNameError, UnsupportedError
from polyana.ir.expressions import (
    BINARY_MATH,
    BITWISE,
    COMPARISONS,
    LOGIC,
    UNARY_MATH,
    Cast,
    Expr,
    Literal,
    Op,
    Opaque,
    Ref,
    op,
)
from polyana.ir.nodes import WORLD, Array, Program
from polyana.ir.traversal import rewrite_values
from polyana.ir.types import DTYPES, is_float, promote, type_of
from polyana.ir.uses import assignments, expressions_in, positions, used_arrays

Kind = np.dtype[Any] | type
WEAK: dict[str, type] = {"bool": bool, "int64": int, "float64": float}
"""The types that a Python kernel's scalars and casts hold as Python's own numbers."""
_NARROW_MATH = (UNARY_MATH | BINARY_MATH) - {
    "pow",
    "fmin",
    "fmax",
    "floor",
    "ceil",
    "trunc",
    "round",
}
"""NumPy computes these in the narrowest float that holds an integer type."""


def is_typed(program: Program) -> bool:
    """Whether the kernel computes by C's rules. Otherwise it computes as NumPy does."""
    if program.source and program.source.language == "python":
        return False
    untyped = {array.name for array in program.arrays if array.dtype is None} - {WORLD}
    return not untyped or untyped.isdisjoint(used_arrays(program))


def is_from_math(call: Op) -> bool:
    """`math.sqrt(x)` is held as `sqrt(float(x))`. It gives a weak result, and NumPy's does not."""
    return all(isinstance(x, Cast) and x.dtype == "float64" for x in call.operands)


def with_types(program: Program, dtypes: Mapping[str, Any] | None = None) -> Program:
    """The same kernel with a type for every variable.

    An input that `dtypes` leaves out is `float64`, or `int64` if it is used as only an integer
    can be. A variable that the kernel fills gets the one type that holds all of its values.
    """
    kinds = _infer(program, _given(program, dtypes or {}))
    arrays = {
        array.name: replace(array, dtype=array.dtype or np.dtype(kinds[array.name]).name)
        for array in program.arrays
    }
    typed = replace(program, arrays=tuple(arrays.values()))
    if is_typed(program):
        return typed
    caster = _Caster(kinds, arrays)
    returns = tuple(rewrite_values(value, caster) for value in program.returns)
    return replace(typed, body=rewrite_values(program.body, caster), returns=returns, source=None)


def _given(program: Program, dtypes: Mapping[str, Any]) -> dict[str, Kind]:
    arrays = {array.name: array for array in program.arrays}
    kinds = {array.name: _declared(array) for array in program.arrays if array.dtype}
    for name, wish in dtypes.items():
        if name not in arrays:
            raise UnknownNameError("array", name, arrays)
        try:
            dtype = np.dtype(wish)
        except (TypeError, ValueError):
            raise InvalidArgumentError(f"{wish!r}, given for {name}, is not a type") from None
        if dtype.name not in DTYPES:
            raise InvalidArgumentError(f"{name} cannot be {dtype}; choose from {', '.join(DTYPES)}")
        if arrays[name].dtype not in (None, dtype.name):
            raise InvalidArgumentError(f"{name} is declared as {arrays[name].dtype}, not {dtype}")
        weak = not arrays[name].shape and any(wish is kind for kind in WEAK.values())
        kinds.setdefault(name, wish if weak else dtype)
    return kinds


def _declared(array: Array) -> Kind:
    if array.dtype not in DTYPES:  # only opaque operations touch such a variable
        return np.dtype("float64")
    return np.dtype(array.dtype) if array.shape else _of_cast(array.dtype)


def _of_cast(dtype: str) -> Kind:
    return WEAK.get(dtype) or np.dtype(dtype)


def _infer(program: Program, kinds: dict[str, Kind]) -> dict[str, Kind]:
    integers = _integers(program)
    integers |= {array.like for array in program.arrays if array.like and array.name in integers}
    filled = {ref.array for ref, _ in assignments(program.body)}
    free = set()
    for array in program.arrays:
        if array.name in kinds:
            continue
        default: type = int if array.name in integers else float
        if array.contents is not None:
            kinds[array.name] = np.asarray(array.contents).dtype
        elif array.shape:
            kinds[array.name] = np.dtype(default)
        elif array.storage == "local" and array.name in filled:
            kinds[array.name] = bool
        else:
            kinds[array.name] = default
        free.add(array.name)
    kinds |= {x.name: kinds[x.like] for x in program.arrays if x.like and not x.dtype}
    # A store converts to an array's type, but a scalar becomes whatever it is given.
    stores = [(r.array, v) for r, v in assignments(program.body) if not r.subscripts]
    stores = [(name, value) for name, value in stores if name in free]
    settled = False
    while not settled:
        before = {name: repr(kinds[name]) for name, _ in stores}
        for name, value in stores:
            kinds[name] = _common(kinds[name], _kind(value, kinds))
        settled = all(repr(kinds[name]) == kind for name, kind in before.items())
    return kinds


def _integers(program: Program) -> set[str]:
    """The variables that reach a subscript, a bound or a bitwise operation unconverted."""
    parts = expressions_in(program.body)
    pending = positions(program) + [x for x in parts if isinstance(x, Op) and x.name in BITWISE]
    stores = list(assignments(program.body))
    found: set[str] = set()
    while pending:
        match pending.pop():
            case Ref(name) if name not in found:
                found.add(name)
                pending += [value for ref, value in stores if ref == Ref(name)]
            case Op("select", (_, *values)):
                pending += values
            case Op(name, operands) if name not in COMPARISONS | LOGIC:
                pending += operands
    return found


def _common(*kinds: Kind) -> Kind:
    if all(isinstance(kind, type) for kind in kinds):
        return max(kinds, key=list(WEAK.values()).index)  # type: ignore[arg-type]
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def _working_kind(name: str, operands: list[Kind]) -> Kind:
    """The kind that an operation converts its operands to."""
    common = _common(*operands[name == "select" :])
    if name in _NARROW_MATH and not isinstance(common, type):
        return np.promote_types(common, np.float16)
    if name == "/" or name in UNARY_MATH or name in BINARY_MATH - {"pow"}:
        return _common(common, float)
    return int if common is bool and name not in ("select", "&", "|", "^") else common


def _result_kind(expr: Op, operands: list[Kind]) -> Kind:
    name = expr.name
    if name in LOGIC:
        return bool
    working = _working_kind(name, operands)
    if name in COMPARISONS:
        return bool if isinstance(working, type) else np.dtype(bool)
    if name in UNARY_MATH | BINARY_MATH - {"pow"} and not is_from_math(expr):
        return np.dtype(working)
    return working


def _kind(expr: Expr, kinds: Mapping[str, Kind]) -> Kind:
    match expr:
        case Literal(value, None):
            return type(value)
        case Literal() | Cast() | Opaque():
            return _of_cast(expr.dtype or "float64")
        case Ref(name):
            return kinds[name]
        case Op(_, operands):
            return _result_kind(expr, [_kind(x, kinds) for x in operands])
    return int


class _Caster:
    """A `change` for `rewrite` that converts operands and results wherever C would not."""

    def __init__(self, kinds: Mapping[str, Kind], arrays: Mapping[str, Array]) -> None:
        self.kinds, self.arrays = kinds, arrays
        # What each new node stood for: its casts would read as the user's own. Nodes are kept
        # by identity, since hashing a tree takes as long as walking it.
        self.made: dict[int, tuple[Expr, Kind]] = {}

    def __call__(self, expr: Expr) -> Expr:
        if isinstance(expr, Opaque) and expr.dtype is None:
            return replace(expr, dtype="float64")
        if not isinstance(expr, Op):
            return expr
        operands = [
            self.made[id(x)][1] if id(x) in self.made else _kind(x, self.kinds)
            for x in expr.operands
        ]
        kind = _result_kind(expr, operands)
        on_integers = kind is int and expr.name not in ("pow", "<<")
        if expr.name not in LOGIC and not on_integers:
            working = np.dtype(_working_kind(expr.name, operands)).name
            expr = self._converted(self._computed_in(expr, working), np.dtype(kind).name)
        self.made[id(expr)] = expr, kind
        return expr

    def _computed_in(self, expr: Op, dtype: str) -> Expr:
        name, skipped = expr.name, int(expr.name == "select")
        condition, values = expr.operands[:skipped], expr.operands[skipped:]
        if name == "~" and dtype == "bool":
            return Op("not", values)
        if name == "pow" and not is_float(dtype):
            return self._integer_power(self._converted(values[0], dtype), values[1])
        if name in COMPARISONS and not is_float(dtype) and dtype != "uint64":
            dtype = "int64"  # NumPy compares integers by value, whatever their types
        found = [type_of(x, self.arrays) or dtype for x in values]
        in_c = type_of(Op(name if name not in COMPARISONS else "+", expr.operands), self.arrays)
        exact_anyway = name in COMPARISONS and promote(*found) == "int32"
        if (in_c == promote(dtype) and dtype != "float16") or exact_anyway:
            return expr
        return Op(name, condition + tuple(self._converted(x, dtype) for x in values))

    def _integer_power(self, base: Expr, exponent: Expr) -> Expr:
        match exponent:
            case Literal(int(times)) if 0 <= times < 64:
                return reduce(partial(op, "*"), [base] * times or [Literal(1)])
        if base in (Literal(2), Literal(2, "int64")):
            return Op("<<", (Literal(1, "int64"), exponent))
        raise UnsupportedError(
            "C has no power of integers with a varying exponent; convert the base with float()"
        )

    def _converted(self, expr: Expr, dtype: str) -> Expr:
        if type_of(expr, self.arrays) == dtype:
            return expr
        if isinstance(expr, Literal) and is_float(dtype):
            with np.errstate(over="ignore"):
                return Literal(float(np.dtype(dtype).type(expr.value)), dtype)
        if isinstance(expr, Literal) and dtype == "int64":
            return Literal(int(expr.value), dtype)
        return Cast(dtype, expr)
