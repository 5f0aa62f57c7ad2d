"""How far an access moves from one iteration of a loop to the next."""

from __future__ import annotations

from typing import Any

from polyana.analysis.formulas import as_sympy
from polyana.analysis.model import AccessModel, LoopModel, Model
from polyana.ir.expressions import (
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Parameter,
    Span,
    op,
    subexpressions,
)
from polyana.ir.nodes import step_of
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_values
from polyana.ir.uses import arrays_in

_POLYNOMIAL = ("+", "-", "*", "neg")
_WIDE = ("int32", "int64")


def array_accesses(loop: LoopModel) -> list[AccessModel]:
    """The accesses in a loop that have subscripts."""
    return [x for statement in loop.statements for x in statement.accesses if x.ref.subscripts]


def subscript_steps(access: AccessModel, loop: LoopModel) -> tuple[Any, ...]:
    """For each subscript an int, a sympy formula, or None if the step is irregular."""
    written = {x.array for statement in loop.statements for x in statement.accesses if x.is_write}
    return tuple(
        _step(subscript, loop) if written.isdisjoint(arrays_in(subscript)) else None
        for subscript in access.ref.subscripts
    )


def _step(subscript: Expr, loop: LoopModel) -> Any:
    index = Index(loop.node.index)
    if isinstance(subscript, Span) and subscript.start is not None:
        subscript = subscript.start
    parts = list(subexpressions(subscript))
    if any(isinstance(part, Opaque | Span) for part in parts):
        return None
    if index not in parts:
        return 0
    following = rewrite_values(
        subscript, lambda x: op("+", x, step_of(loop.node)) if x == index else x
    )
    inner = [x.name for x in parts if isinstance(x, Index)]
    form = Scope(inner, loop.scope.parameters).form(op("-", following, subscript))
    if form is not None and not form.terms:
        return form.constant
    return _formula(op("-", following, subscript))


def _formula(expr: Expr | None) -> Any:
    """A polynomial as an int or in sympy; None for anything else."""
    if expr is None:
        return None
    expr = rewrite_values(
        expr, lambda x: x.operand if isinstance(x, Cast) and x.dtype in _WIDE else x
    )
    for part in subexpressions(expr):
        whole = isinstance(part, Literal) and isinstance(part.value, int)
        operator = isinstance(part, Op) and part.name in _POLYNOMIAL
        if not (whole or operator or isinstance(part, Index | Parameter)):
            return None
    return _plain(as_sympy(expr).expand())


def _plain(value: Any) -> Any:
    return value if getattr(value, "free_symbols", None) else int(value)


def element_step(model: Model, access: AccessModel, steps: tuple[Any, ...]) -> Any:
    """The step in cells of a row-major array; None if it is irregular or the shape is unknown."""
    total: Any = 0
    for step, extent in zip(steps, model.arrays[access.array].shape):
        width = _formula(extent) if total != 0 else 0
        if step is None or width is None:
            return None
        total = total * width + step
    return _plain(total)
