"""The type of an array that stands for a scalar with no type, as an expanded accumulator does."""

from __future__ import annotations

from functools import partial, reduce

from polyana.ir.expressions import Expr, Literal, Op, Ref, op
from polyana.ir.nodes import Program
from polyana.ir.uses import assignments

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
    return reduce(partial(op, "+"), found) if found else None
