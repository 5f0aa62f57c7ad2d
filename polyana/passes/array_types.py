"""The types of the arrays that a Python kernel makes, where they depend on its inputs.

`T = A * 0.5` is `float32` or `float64`, as `A` decides. `Array.like` holds such a type as a
*formula*: an expression whose value has that type. Its leaves are inputs, without subscripts,
and samples of known types. Its operations are `+`, which promotes, and the keys of `WIDENINGS`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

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
    Ref,
    op,
    subexpressions,
)
from polyana.ir.nodes import Array, Node, Program, Statement
from polyana.ir.traversal import rewrite_nodes
from polyana.ir.types import DTYPES
from polyana.ir.uses import arrays_in, assignments
from polyana.passes.kinds import Kind, is_from_math, kind_named, kind_of_literal

WIDENINGS: dict[str, Callable[[Any], Any]] = {"sqrt": np.sqrt, "cumsum": np.cumsum}
"""`sqrt` gives the narrowest float that holds a type, and `cumsum` the type of a sum."""
_TESTS = COMPARISONS | LOGIC | {"isnan", "isinf", "isfinite"}
_REAL = (UNARY_MATH | BINARY_MATH | {"fabs"}) - {"pow", "fmin", "fmax", "floor", "ceil", "trunc"}
_FROM_NUMPY = {*OF_NUMPY, "fmin", "fmax", "floor", "ceil", "trunc"}
_SAMPLES = {bool: Literal(1, "bool"), int: Literal(1), float: Literal(1.0)}


def sample(kind: Kind) -> Expr:
    """The formula of a known kind of number."""
    return _SAMPLES.get(kind) or Cast(np.dtype(kind).name, Literal(1), True)


def of_dtype(dtype: str) -> Expr:
    return sample(kind_named(dtype, strong=True))


def known_dtype(formula: Expr) -> str | None:
    """The type, if no input decides it."""
    return None if arrays_in(formula) else np.dtype(_kind(formula, {})).name


def formula_of(expr: Expr, variables: Mapping[str, Expr]) -> Expr:
    """The type of a value. A variable that has no formula in `variables` is an input."""
    match expr:
        case Literal():
            return sample(kind_of_literal(expr))
        case Cast(dtype, _, strong):
            return sample(kind_named(dtype, strong))
        case Ref(name):
            return variables.get(name) or Ref(name)
        case Opaque():
            return of_dtype(expr.dtype or "float64")
        case Op(name) if name in _TESTS or name.startswith("logical_"):
            return of_dtype("bool")
        case Op() if is_from_math(expr):
            return sample(float)
        case Op(name, operands):
            parts = [formula_of(x, variables) for x in operands[name in ("select", "where") :]]
            if name == "/" or (name == "pow" and _is_negated(operands[1])):
                return promoted(promoted(*parts), sample(float))
            if name in _REAL:
                return widened("sqrt", promoted(*parts))
            if name in _FROM_NUMPY and not _has_cell(operands[name == "where" :], parts):
                return promoted(promoted(*parts), of_dtype("bool"))  # which makes it one of NumPy's
            return promoted(*parts)
    return sample(int)


def _is_negated(exponent: Expr) -> bool:
    """Whether it is like `-1` or `-i`, so that the power of one of Python's integers is a float."""
    match exponent:
        case Literal(value):
            return value < 0
        case Op("neg", (Index(),)):
            return True
    return False


def _has_cell(operands: Sequence[Expr], formulas: Sequence[Expr]) -> bool:
    """Whether an operand has its type from an array. Otherwise all may be Python's own numbers."""
    refs = (x for x in subexpressions(*operands) if isinstance(x, Ref))
    return bool(arrays_in(*formulas)) and any(x.subscripts for x in refs)


def promoted(*formulas: Expr) -> Expr:
    """The type in which values of these types are combined."""
    parts = list(dict.fromkeys(formulas))
    # What has gone into another part has had its effect.
    parts = [x for x in parts if not any(x is not y and _absorbs(y, x) for y in parts)]
    return _folded(Op("+", tuple(parts))) if len(parts) > 1 else parts[0]


def widened(name: str, formula: Expr) -> Expr:
    """The type that one of `WIDENINGS` gives."""
    done = isinstance(formula, Op) and formula.name in (name, "sqrt")
    return formula if done else _folded(op(name, formula))


def _absorbs(whole: Expr, part: Expr) -> bool:
    if part == sample(int) and sample(float) in _parts(whole):
        return True
    return part in _parts(whole)


def _parts(formula: Expr) -> list[Expr]:
    inner = formula.operands if isinstance(formula, Op) else ()
    return [formula, *(y for x in inner for y in _parts(x))]


def _folded(formula: Expr) -> Expr:
    return formula if arrays_in(formula) else sample(_kind(formula, {}))


def _kind(formula: Expr, inputs: Mapping[str, Kind]) -> Kind:
    match formula:
        case Ref(name):
            return inputs.get(name, int)  # a scalar that is no variable has become a parameter
        case Cast(dtype):
            return kind_named(dtype, strong=True)
        case Op("+", operands):
            first, *rest = (_kind(x, inputs)(1) for x in operands)
            return type(sum(rest, first))
        case Op(name, (operand,)):
            kind: Kind = WIDENINGS[name](_kind(operand, inputs)(1)).dtype.type
            return kind
    assert isinstance(formula, Literal)
    return kind_of_literal(formula)


def deciding_inputs(program: Program) -> set[str]:
    """The inputs whose types decide that of a local."""
    return {name for array in program.arrays if not array.dtype for name in _inputs_of(array)}


def _inputs_of(array: Array) -> set[str]:
    return {array.like} if isinstance(array.like, str) else arrays_in(*filter(None, [array.like]))


def with_local_types(program: Program, inputs: Mapping[str, Kind]) -> Program:
    """The program without formulas, given the kinds of its inputs."""
    for array in program.arrays:
        computed = (
            array.like and not array.dtype and not (array.shape and isinstance(array.like, str))
        )
        for name in _inputs_of(array) if computed else ():
            if np.dtype(inputs.get(name, int)).name not in DTYPES:
                raise UnsupportedError(
                    f"whole-array operations are modelled on real numbers, and {name} holds "
                    f"{np.dtype(inputs[name])}"
                )
    dtypes = {
        array.name: np.dtype(_kind(array.like, inputs)).name
        for array in program.arrays
        if isinstance(array.like, Expr) and not array.dtype
    }
    if not dtypes:
        return program
    # A scalar with a type would be one of Python's numbers, so its values are converted instead.
    scalars = {Ref(x.name) for x in program.arrays if x.name in dtypes and not x.shape}

    def converted(node: Node) -> Node:
        if not isinstance(node, Statement) or scalars.isdisjoint(node.targets):
            return node
        pairs = assignments((node,))
        values = [Cast(dtypes[x.array], y, True) if x in scalars else y for x, y in pairs]
        return replace(node, values=tuple(values))

    def typed(array: Array) -> Array:
        return replace(array, dtype=dtypes[array.name] if array.shape else None, like=None)

    arrays = tuple(typed(x) if x.name in dtypes else x for x in program.arrays)
    fallback = program.fallback and with_local_types(program.fallback, inputs)
    body = rewrite_nodes(program.body, converted)
    return replace(program, arrays=arrays, body=body, fallback=fallback)
