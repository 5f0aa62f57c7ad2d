"""The kinds of number in a Python kernel, and the kind that each operation gives.

NumPy tells its own scalars from Python's, which are *weak*: `0.1 * A[i]` has the type of `A`.
A *kind* is the class of a number: `bool`, `int`, `float`, or one of NumPy's. An expression has a
set of kinds, since `max(A[i], 0)` gives one of its operands as it is.

No rule of promotion is written down here. Each operation is tried on a sample of its kinds.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from polyana.ir.expressions import LOGIC, OF_NUMPY, Cast, Expr, Literal, Op, Opaque, Ref
from polyana.ir.operators import ON_INTEGERS
from polyana.ir.types import DTYPES

Kind = type
Kinds = frozenset[Kind]
WEAK: dict[str, Kind] = {"bool": bool, "int64": int, "float64": float}
CHOICES = ("select", "min", "max")
"""The operations that give one of their operands, unconverted."""


def _where(test: Any, then: Any, otherwise: Any) -> Any:
    return np.asarray(np.where(test, then, otherwise))[()]


_OPERATORS: dict[str, Callable[..., Any]] = {
    **ON_INTEGERS,
    "/": operator.truediv,
    "not": operator.not_,
    "pow": operator.pow,
    "where": _where,
}


def kind_named(dtype: str, strong: bool = False) -> Kind:
    """Python's own class for a type, if it has one and NumPy's is not asked for."""
    dtype = dtype if dtype in DTYPES else "float64"  # only opaque operations touch other types
    return WEAK[dtype] if dtype in WEAK and not strong else np.dtype(dtype).type


@cache  # there is a fixed number of kinds
def dtype_of(kind: Kind) -> str:
    return np.dtype(kind).name


def is_weak(kind: Kind) -> bool:
    return not issubclass(kind, np.generic)


def is_from_math(call: Op) -> bool:
    """`math.sqrt(x)` is held as `sqrt(float(x))`. It gives a weak result, and NumPy's does not."""
    if call.name in OF_NUMPY or (call.name in _OPERATORS and call.name != "pow"):
        return False
    return all(isinstance(x, Cast) and x.dtype == "float64" and not x.strong for x in call.operands)


def function_named(name: str) -> Callable[..., Any] | None:
    """Python's operator or NumPy's function. There is none for what only `math` has."""
    return _OPERATORS.get(name) or getattr(np, name, None)


def common(*kinds: Kind) -> Kind:
    """The kind in which numbers of these kinds are added or compared."""
    if all(map(is_weak, kinds)):
        return max(kinds, key=list(WEAK.values()).index)
    return np.result_type(*(kind(1) for kind in kinds)).type


def holder(kinds: Iterable[Kind], literals: Iterable[Literal] = ()) -> str:
    """The type of a variable that takes values of these kinds, and these weak constants."""
    dtypes = set(map(dtype_of, kinds))
    for literal in literals:
        if not dtypes or not _holds(holder(map(kind_named, dtypes)), literal.value):
            dtypes.add(dtype_of(kind_of_literal(literal)))
    found = np.result_type(*dtypes or ["float64"])
    real = not dtypes or any("float" in x for x in dtypes)
    # NumPy joins int64 and uint64 as floats, which hold neither.
    return found.name if found.kind != "f" or real else "int64"


def _holds(dtype: str, value: float) -> bool:
    if "int" in dtype:
        return isinstance(value, int) and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    if dtype == "bool" or (isinstance(value, int) and abs(value) > 2**53):
        return False
    with np.errstate(all="ignore"):
        return value != value or float(np.dtype(dtype).type(value)) == value


def kind_of_literal(literal: Literal) -> Kind:
    return kind_named(literal.dtype) if literal.dtype else type(literal.value)


def kinds_of(expr: Expr, variables: Mapping[str, Kinds]) -> Kinds:
    match expr:
        case Literal():
            return frozenset([kind_of_literal(expr)])
        case Cast(dtype, _, strong):
            return frozenset([kind_named(dtype, strong)])
        case Opaque():
            return frozenset([kind_named(expr.dtype or "float64")])
        case Ref(name):
            return variables[name]
        case Op(_, operands):
            return result_kinds(expr, [kinds_of(x, variables) for x in operands])
    return frozenset([int])


def result_kinds(expr: Op, operands: Sequence[Kinds]) -> Kinds:
    """What the operation may give. With no kind at all, it is a `TypeError` in Python."""
    if expr.name in ("and", "or"):
        truths = [kind for kinds in operands for kind in kinds]
        return frozenset(np.bool if kind is np.bool else bool for kind in truths)
    if expr.name in LOGIC:
        return frozenset([bool])
    if expr.name in CHOICES:
        return frozenset().union(*operands[expr.name == "select" :])
    return frozenset(result for _, result in cases(expr, operands))


def cases(expr: Op, operands: Sequence[Kinds]) -> Iterator[tuple[tuple[Kind, ...], Kind]]:
    """Each choice of the operands' kinds that Python accepts, with the kind of the result."""
    exponent = expr.operands[-1]
    inverts = expr.name == "pow" and isinstance(exponent, Literal) and exponent.value < 0
    for kinds in product(*operands):
        if is_from_math(expr) or (inverts and all(map(is_weak, kinds))):
            yield kinds, float
        elif result := _tried(expr.name, kinds):
            yield kinds, result


@cache  # there is a fixed number of operations and kinds
def _tried(name: str, kinds: tuple[Kind, ...]) -> Kind | None:
    function = function_named(name) or np.sin
    samples = [kind(1) for kind in kinds]
    try:
        with np.errstate(all="ignore"):
            result = function(*samples[:2] if name in ("+", "*") else samples)
    except TypeError:
        return None
    if name in ("+", "*") and kinds[2:]:
        return _tried(name, (type(result), *kinds[2:]))
    return type(result) if is_weak(type(result)) else kind_named(result.dtype.name, strong=True)
