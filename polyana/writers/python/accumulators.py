"""The type of an array that stands for a scalar with no type, as an expanded accumulator does."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

from polyana.ir.expressions import Cast, Expr, Literal, Op, Ref, op
from polyana.ir.nodes import Array, Program
from polyana.ir.uses import arrays_in, assignments
from polyana.passes.array_types import formula_of, of_dtype, promoted, sample

_PROMOTING = ("+", "-", "*", "neg")


def type_formula(name: str, program: Program) -> Expr | None:
    """A sum of inputs and numbers that has the type of what the variable holds.

    That is known for one formula of inputs, which may accumulate from whole numbers. Any other
    variable must hold its values as Python objects.
    """
    arrays = {array.name: array for array in program.arrays}

    def leaves(expr: Expr) -> set[str] | None:
        if isinstance(expr, Op) and expr.name in _PROMOTING:
            parts = [leaves(x) for x in expr.operands]
            return None if None in parts else {leaf for part in parts for leaf in part or ()}
        if isinstance(expr, Ref):
            return {expr.array}
        return {repr(type(expr.value)())} if isinstance(expr, Literal) and not expr.dtype else None

    stored = [value for ref, value in assignments(program.body) if ref.array == name]
    if declared := _declared_type(name, stored, program):
        return declared
    starts = [x for x in stored if isinstance(x, Literal) and x.value in (-1, 0, 1)]
    first, *others = [leaves(x) for x in stored if x not in starts] or [set()]
    if first is None or any(x != first for x in others) or (starts and first and name not in first):
        return None
    found: list[Expr] = []
    for leaf in sorted(first.union(*filter(None, map(leaves, starts))) - {name}):
        if leaf in ("0", "0.0"):
            found.append(Literal(1.0 if "." in leaf else 1))
        elif (array := arrays[leaf]).shape and (array.storage != "local" or array.like):
            like = array.like or leaf
            found.append(Ref(like) if isinstance(like, str) else like)
        else:
            return None
    # An array would turn Python's own numbers into NumPy's, which promote differently.
    is_weak = all(isinstance(x, Literal) for x in found)
    return None if is_weak else reduce(partial(op, "+"), found)


def type_of_value(value: Expr, program: Program) -> Expr:
    """The formula of its type, if each variable has the one type that holds all of its values."""
    arrays = {array.name: array for array in program.arrays}

    def formula(name: str, pending: frozenset[str]) -> Expr:
        array = arrays[name]
        if array.dtype:
            return of_dtype(array.dtype)
        if isinstance(array.like, Expr):
            return array.like
        if array.like or array.storage != "local":
            return Ref(array.like or name)
        stored = [x for ref, x in assignments(program.body) if ref.array == name]
        if name in pending or not stored:
            return sample(bool)  # which any other type absorbs
        read = {x: formula(x, pending | {name}) for x in arrays_in(*stored)}
        return promoted(*(formula_of(x, read) for x in stored))

    return formula_of(value, {x: formula(x, frozenset()) for x in arrays_in(value)})


def with_one_type_each(program: Program) -> Program:
    """The program without arrays of Python objects, which Numba cannot compile.

    Numba gives a scalar one type, so its copies get that type.
    """

    def typed(array: Array) -> Array:
        is_free = array.shape and array.storage == "local" and not (array.dtype or array.like)
        if not is_free or array.contents is not None or type_formula(array.name, program):
            return array
        return replace(array, like=type_of_value(Ref(array.name), program))

    return replace(program, arrays=tuple(map(typed, program.arrays)))


def _declared_type(name: str, stored: list[Expr], program: Program) -> Expr | None:
    """The type of a start such as `np.float64(0)`, if the arrays show that it stays."""
    if any(isinstance(x, Op) and x.name in ("select", "min", "max") for x in stored):
        return None  # these keep the type of the operand that they choose
    types = {x.name: of_dtype(x.dtype) for x in program.arrays if x.dtype and x.shape}
    for start in (formula_of(x, types) for x in stored):
        if isinstance(start, Cast):
            stays = all(formula_of(x, types | {name: start}) == start for x in stored)
            return start if stays else None
    return None
