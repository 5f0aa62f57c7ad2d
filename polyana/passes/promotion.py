"""Python's and NumPy's operations, as typed operations that give the same results by C's rules.

Where C cannot give the result, as when one of Python's integers passes 64 bits, the code for
`compile` has a *check*: an opaque call that passes a value on, or notes a fault.

A variable whose kind depends on the path taken is computed in one type, and checked to be a result
that each of its integer kinds would give too. Where it decides the precision of floats, each
path is computed apart (`polyana.passes.precision`).
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from polyana.errors import UnsupportedError
from polyana.ir.expressions import (
    COMPARISONS,
    LOGIC,
    Cast,
    Expr,
    Literal,
    Op,
    Opaque,
    Ref,
    op,
    show,
)
from polyana.ir.nodes import Array
from polyana.ir.types import integer_range, is_float, promote, type_of
from polyana.passes import kinds as k
from polyana.passes.folding import constant
from polyana.passes.kinds import Kinds, dtype_of, is_weak
from polyana.passes.temporaries import is_closed, is_small

_OVERFLOWING = {"+": "pa_add", "-": "pa_subtract", "*": "pa_multiply"}
_SYNONYMS = {"absolute": "abs", "fabs": "abs", "power": "pow", "around": "rint"}
_KEEP_INTEGERS = ("floor", "ceil", "trunc", "rint")
_WHOLE_DOUBLES = -(2**53), 2**53


class Value(NamedTuple):
    """A typed expression, and the kinds that its value may have in Python.

    A choice between two kinds keeps its test and its `branches`, for operations to treat apart.
    """

    expr: Expr
    kinds: Kinds
    branches: tuple[Expr, Value, Value] | None = None


class Promotion:
    """`variables` holds each variable's kinds at the place that is being translated."""

    def __init__(self, arrays: Mapping[str, Array], checked: bool) -> None:
        self.arrays, self.checked = arrays, checked
        self.variables: Mapping[str, Kinds] = {}
        self.in_position = False
        self.mixed: list[Op] = []
        """The operations whose precision depends on a kind that no `branches` gave."""

    def type(self, expr: Expr) -> str:
        return type_of(expr, self.arrays) or "float64"

    def position(self, expr: Expr) -> Expr:
        """A subscript, bound or condition. Arithmetic on indices stays as the analysis saw it."""
        outside, self.in_position = self.in_position, is_closed(expr)
        found = self.value(expr).expr
        self.in_position = outside
        return found

    def cell(self, ref: Ref) -> Ref:
        return Ref(ref.array, tuple(map(self.position, ref.subscripts)))

    def value(self, expr: Expr) -> Value:
        if isinstance(expr, Op):
            return self._operation(expr, [self.value(x) for x in expr.operands])
        kinds = k.kinds_of(expr, self.variables)
        match expr:
            case Ref(name):
                declared = self.type(expr)
                kinds = kinds or frozenset([k.kind_named(declared, bool(expr.subscripts))])
                held = k.holder(kinds)
                narrower = len(kinds) == 1 or (is_float(declared) and not is_float(held))
                narrower &= is_float(declared) or not is_float(held)
                whole = self.arrays[name].shape and not expr.subscripts
                cell = self.cell(expr)
                return Value(self.cast(cell, held) if narrower and not whole else cell, kinds)
            case Cast(dtype, operand):
                given = self.value(operand)
                checked = self._fitted(given, dtype, wraps=kinds != {int})
                return Value(Cast(dtype, checked), kinds)
            case Opaque():
                operands = tuple(self.value(x).expr for x in expr.operands)
                return Value(replace(expr, operands=operands, dtype=expr.dtype or "float64"), kinds)
        return Value(expr, kinds)

    def stored(self, value: Value, array: Array, converts: bool) -> Expr:
        """NumPy wraps its own integers into an unsigned array, and refuses all else too large."""
        dtype = array.dtype or "float64"
        if not converts:
            return self._exactly(value, dtype)
        return self._fitted(value, dtype, wraps=dtype.startswith("u"))

    def cast(self, expr: Expr, dtype: str) -> Expr:
        if self.type(expr) == dtype:
            return expr
        if isinstance(expr, Literal) and is_float(dtype):
            with np.errstate(over="ignore"):
                return Literal(float(np.dtype(dtype).type(expr.value)), dtype)
        if constant(expr) is not None and dtype.endswith("int64") and isinstance(expr, Literal):
            return Literal(int(expr.value), dtype)
        return Cast(dtype, expr)

    # Checks

    def _within(self, expr: Expr, least: int, greatest: int) -> Expr:
        """`expr`, checked to lie in a range once its fraction is dropped."""
        dtype = self.type(expr)
        if isinstance(expr, Literal) and least - 1 < expr.value < greatest + 1:
            return expr
        if constant(expr) is not None and not (self.checked and abs(constant(expr) or 0) < 2**63):
            raise UnsupportedError(f"{show(expr)} is out of the range {least} to {greatest} here")
        if not self.checked:
            return expr
        if is_float(dtype):
            limits = Literal(float(least)), Literal(float(greatest + 1))
            return Opaque("pa_real_within", (expr, *limits), dtype="float64")
        low, high = integer_range(dtype)
        if least <= low and high <= greatest:
            return expr
        if dtype == "uint64":
            return Opaque("pa_at_most", (expr, Literal(greatest, dtype)), dtype=dtype)
        limits = Literal(least, "int64"), Literal(min(greatest, high), "int64")
        return Opaque("pa_within", (expr, *limits), dtype="int64")

    def _fitted(self, value: Value, dtype: str, wraps: bool) -> Expr:
        """A value on its way to `dtype`. With `wraps`, NumPy's own integers need not fit."""
        if "int" not in dtype:
            return value.expr
        if wraps and all(not is_weak(x) and not is_float(dtype_of(x)) for x in value.kinds):
            return value.expr
        expr = self._within(value.expr, *integer_range(dtype))
        return self.cast(expr, dtype) if (constant(expr) or 0) >= 2**63 else expr

    def _exactly(self, value: Value, dtype: str) -> Expr:
        """A value on its way to a type that it shares with others, where nothing may be lost."""
        if is_float(self.type(value.expr)):
            return value.expr
        if is_float(dtype):
            return self._within(value.expr, *_WHOLE_DOUBLES)
        return self._fitted(value, dtype, wraps=False)

    # Operations

    def _operation(self, expr: Op, operands: list[Value]) -> Value:
        name, given = expr.name, [x.kinds for x in operands]
        kinds = k.result_kinds(expr, given)
        if not kinds:
            types = " and ".join(k.holder(x) for x in given)
            raise UnsupportedError(f"Python cannot compute {show(expr)} on {types}")
        if name in LOGIC:
            return Value(Op(name, tuple(x.expr for x in operands)), kinds)
        is_uniform = len(kinds) == 1 and is_float(k.holder(kinds))
        is_short = is_small(Op(name, tuple(x.expr for x in operands)))
        for at, (_, _, branches) in enumerate(operands):
            if branches and is_short and name not in k.CHOICES and not is_uniform:
                each = ([*operands[:at], x, *operands[at + 1 :]] for x in branches[1:])
                with suppress(UnsupportedError):  # Python may refuse one of the branches
                    return self._choice(branches[0], *(self._operation(expr, x) for x in each))
        if name not in k.CHOICES and _mixes_precisions(name, given, kinds):
            if not is_short:
                raise UnsupportedError(
                    "a long expression is float32 on some paths only; give its variables and "
                    "constants one type, as in np.float32(0)"
                )
            self.mixed.append(expr)
        if name in COMPARISONS:
            return Value(self._comparison(name, *operands), kinds)
        if name == "select":
            return self._choice(operands[0].expr, *operands[1:])
        if name in ("min", "max"):
            return self._extreme(name, operands)
        if name in ("isnan", "isinf", "isfinite") or name.startswith("logical_"):
            return Value(self._predicate(name, [x.expr for x in operands]), kinds)
        if len(operands) > 2 and name in ("+", "*"):
            return reduce(lambda a, b: self._operation(op(name, a.expr, b.expr), [a, b]), operands)
        name = _SYNONYMS.get(name, name)
        strong = [x for x in kinds if not is_weak(x)]
        floats = [x for x in strong if is_float(dtype_of(x))] or [x for x in kinds if x is float]
        if floats:
            dtype = k.holder(floats)
            result = self._on_floats(name, [x.expr for x in operands], dtype, float in kinds)
        elif len(kinds) == 1 and strong:
            return Value(self._on_numpy_integers(name, operands, dtype_of(strong[0])), kinds)
        elif kinds <= {bool, np.bool}:
            return Value(self._on_numpy_integers(name, operands, "bool"), kinds)
        else:
            result = self._on_python_integers(name, operands)
        for kind in sorted(strong, key=dtype_of):
            if not is_float(dtype_of(kind)):
                least, greatest = integer_range(dtype_of(kind))
                if floats:
                    least, greatest = max(least, -(2**53)), min(greatest, 2**53)
                result = self._within(result, least, greatest)
        return Value(result, kinds)

    def _computed(self, name: str, operands: list[Expr], dtype: str) -> Expr:
        """The operation in `dtype`, with no cast that C's own conversions make needless."""
        expr = Op(name, tuple(operands))
        mixed = dtype == "uint64" and any((constant(x) or 0) >= 2**63 for x in operands)
        if self.type(expr) != promote(dtype) or dtype == "float16" or mixed:
            skipped = name == "select"
            operands[skipped:] = [self.cast(x, dtype) for x in operands[skipped:]]
        return self.cast(Op(name, tuple(operands)), dtype)

    def _comparison(self, name: str, a: Value, b: Value) -> Expr:
        working = {k.common(x, y) for x in a.kinds for y in b.kinds}
        types = self.type(a.expr), self.type(b.expr)
        if any(map(is_float, types)):
            floats = [x for x in working if is_float(dtype_of(x)) and not is_weak(x)]
            dtype = k.holder(floats)
        else:  # integers compare by value, whatever their types
            large = [
                t == "uint64" or (constant(x.expr) or 0) >= 2**63 for t, x in zip(types, (a, b))
            ]
            if any(large):
                return self._unsigned_comparison(name, a.expr, b.expr, large)
            dtype = "int32" if promote(*types) == "int32" else "int64"
        if promote(*types) == dtype:
            return op(name, a.expr, b.expr)
        return op(name, self.cast(a.expr, dtype), self.cast(b.expr, dtype))

    def _unsigned_comparison(self, name: str, a: Expr, b: Expr, large: list[bool]) -> Expr:
        other = b if large[0] else a
        if_negative = name in ("!=", ">", ">=") if large[0] else name in ("!=", "<", "<=")
        test = op(name, self.cast(a, "uint64"), self.cast(b, "uint64"))
        if constant(other) is not None:
            return Literal(int(if_negative), "bool") if (constant(other) or 0) < 0 else test
        if not self.type(other).startswith("int"):
            return test
        return (
            op("or", op("<", other, 0), test)
            if if_negative
            else op("and", op(">=", other, 0), test)
        )

    def _holder(self, values: list[Value]) -> str:
        literals = [x.expr for x in values if isinstance(x.expr, Literal) and not x.expr.dtype]
        others = [x.expr for x in values if x.expr not in literals]
        return k.holder([k.kind_named(self.type(x)) for x in others], literals)

    def _choice(self, test: Expr, then: Value, otherwise: Value) -> Value:
        dtype = self._holder([then, otherwise])
        parts = [self._exactly(x, dtype) for x in (then, otherwise)]
        chosen, kinds = (
            self._computed("select", [test, *parts], dtype),
            then.kinds | otherwise.kinds,
        )
        apart = then.kinds != otherwise.kinds and any(np.dtype(x).itemsize < 8 for x in kinds)
        return Value(chosen, kinds, (test, then, otherwise) if apart and is_small(chosen) else None)

    def _extreme(self, name: str, operands: list[Value]) -> Value:
        """Python's: the first of the operands that no later one passes."""
        beats = "<" if name == "min" else ">"
        dtype, kinds = self._holder(operands), frozenset().union(*(x.kinds for x in operands))
        if not is_float(dtype) or (len(operands) == 2 and dtype_of(k.common(*kinds)) == dtype):
            parts = [self._exactly(x, dtype) for x in operands]
            whole, (a, *_, b) = Value(self._computed(name, parts, dtype), kinds), operands
            if dtype not in ("float16", "float32") or a.kinds == b.kinds:
                return whole
            return whole._replace(branches=(self._comparison(beats, b, a), b, a))
        if len(operands) > 2:  # with a NaN among them, the grouping matters
            return reduce(lambda a, b: self._extreme(name, [a, b]), operands)
        a, b = operands
        return self._choice(self._comparison(beats, b, a), b, a)

    def _predicate(self, name: str, operands: list[Expr]) -> Expr:
        x = operands[0]
        if name == "logical_xor":
            return Op("!=", tuple(op("not", x) for x in operands))
        if name.startswith("logical_"):
            return Op(name.removeprefix("logical_"), tuple(operands))
        if not is_float(self.type(x)):
            return Literal(int(name == "isfinite"), "bool")
        if name == "isnan":
            return op("!=", x, x)
        return op("==" if name == "isinf" else "<", op("abs", x), Literal(np.inf))

    def _of_numpy(self, name: str, operands: list[Expr], dtype: str) -> Expr:
        """The functions that NumPy has for both integers and floats."""
        x = operands[0]
        if name == "clip":
            above = self._of_numpy("maximum", operands[:2], dtype)
            return self._of_numpy("minimum", [above, operands[2]], dtype)
        if name == "where":
            return self._computed("select", operands, dtype)
        if name == "square":
            return self._computed("*", [x, x], dtype)
        if name == "sign":
            sign = self.cast(op("-", op(">", x, 0), op("<", x, 0)), dtype)
            return op("select", op("!=", x, x), x, sign) if is_float(dtype) else sign
        if name not in ("maximum", "minimum"):
            return self._computed(name, operands, dtype)
        # `max` keeps a NaN only if it is the first operand.
        a, b = reversed(operands) if isinstance(x, Literal) and x.value == x.value else operands
        extreme = self._computed(name[:3], [a, b], dtype)
        if not is_float(self.type(b)) or (isinstance(b, Literal) and b.value == b.value):
            return extreme
        return self._computed("select", [op("!=", b, b), b, extreme], dtype)

    def _on_floats(self, name: str, operands: list[Expr], dtype: str, weak: bool) -> Expr:
        if name in ("/", "floordiv", "mod"):
            a, b = operands
            if isinstance(b, Literal) and b.value:
                return self._computed(name, operands, dtype)
            if weak and self.checked and dtype == "float64":
                operands = [a, Opaque("pa_nonzero", (b,), dtype="float64")]
            elif name == "floordiv":
                quotients = [self._computed(x, [a, b], dtype) for x in ("/", name)]
                return self._computed("select", [op("==", b, 0), *quotients], dtype)
        return self._of_numpy(name, operands, dtype)

    def _on_numpy_integers(self, name: str, values: list[Value], dtype: str) -> Expr:
        if name == "clip" and dtype != "bool":  # a bound beyond the type's own is no bound
            for at, (bound, limit) in enumerate(zip(("max", "min"), integer_range(dtype)), 1):
                if values[at].kinds == {int} and limit < 2**63:
                    inside = self._on_python_integers(
                        bound, [values[at], self.value(Literal(limit))]
                    )
                    values[at] = Value(inside, values[at].kinds)
        operands = [
            x.expr if name == "where" and not at else self._fitted(x, dtype, wraps=True)
            for at, x in enumerate(values)
        ]
        a, b = operands[0], operands[-1]
        name = {"fmin": "min", "fmax": "max"}.get(name, name)
        if name in _KEEP_INTEGERS:
            return a
        if name == "~" and dtype == "bool":
            return op("not", a)
        if name in ("<<", ">>"):
            return self._shift(name, a, b, dtype)
        if name == "pow" and constant(a) == 2 and constant(b) is None:
            return self._shift("<<", Literal(1), self._within(b, 0, 2**63 - 1), dtype)
        if name == "pow":
            factors = [self.cast(a, dtype)] * _exponent(b) or [self.cast(Literal(1), dtype)]
            return reduce(lambda x, y: self._computed("*", [x, y], dtype), factors)
        result = self._of_numpy(name, operands, dtype)
        if name in ("floordiv", "mod") and not constant(b):
            return self._computed("select", [op("==", b, 0), _zero(a), result], dtype)
        return result

    def _shift(self, name: str, value: Expr, count: Expr, dtype: str) -> Expr:
        """NumPy shifts every bit out where C's result is undefined."""
        bits = np.iinfo(dtype).bits
        zero, value = _zero(value), self.cast(value, dtype)
        beyond = op(name, value, bits - 1) if name == ">>" and dtype[0] == "i" else zero
        shifted = op(name, value, count)
        if (places := constant(count)) is not None:
            return self.cast(shifted if 0 <= places < bits else beyond, dtype)
        inside = op("<", self.cast(count, "uint64"), bits)
        return self._computed("select", [inside, shifted, beyond], dtype)

    def _on_python_integers(self, name: str, values: list[Value]) -> Expr:
        operands = [self._fitted(x, "int64", wraps=False) for x in values]
        a, b = operands[0], operands[-1]
        known = [x for x in map(constant, operands) if x is not None]
        if name in ("min", "max") and len(known) == len(operands):
            return Literal(min(known) if name == "min" else max(known))
        if name == "pow" and constant(a) == 2 and constant(b) is None:
            name, a = "<<", Literal(1)
        if name == "pow":
            factors = [Value(a, frozenset([int]))] * _exponent(b) or [self.value(Literal(1))]
            return reduce(
                lambda x, y: self._operation(op("*", x.expr, y.expr), [x, y]), factors
            ).expr
        if name == "<<" and self.checked and not (self.in_position and constant(b) is not None):
            return Opaque("pa_shift", (a, b), dtype="int64")
        if name in ("<<", ">>"):
            if name == ">>" and not 0 <= (constant(b) or -1) < 64:
                b = op("min", self._within(b, 0, 2**63 - 1), 63)
            return op(name, self.cast(a, "int64"), b)
        if self.checked and not self.in_position:
            if name in _OVERFLOWING:
                return Opaque(_OVERFLOWING[name], (a, b), dtype="int64")
            if name in ("neg", "abs"):
                operands = [self._within(a, 1 - 2**63, 2**63 - 1)]
        if name in _KEEP_INTEGERS:
            return a
        return self._of_numpy(name, operands, "int64")


def _mixes_precisions(name: str, given: list[Kinds], kinds: Kinds) -> bool:
    if all(len(x) == 1 for x in given):
        return False
    if name in COMPARISONS:
        kinds = frozenset(k.common(*pair) for pair in product(*given))
    return len({dtype_of(x) for x in kinds if is_float(dtype_of(x))}) > 1


def _zero(unused: Expr) -> Expr:
    """A result of 0, for which an operand must still pass its check."""
    return op("&", unused, 0) if isinstance(unused, Opaque) else Literal(0)


def _exponent(expr: Expr) -> int:
    if (times := constant(expr)) is None or not 0 <= times < 64:
        raise UnsupportedError(
            "C has no power of integers with a varying exponent; convert the base with float()"
        )
    return times
