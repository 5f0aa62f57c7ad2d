"""An assignment in index notation. Its right side is an IR expression, and an access a `Ref`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from polyana.affine.map import AffineMap
from polyana.ir.expressions import Expr, Index, Op, Ref, show, subexpressions
from polyana.ir.piecewise import Scope


def indices_in(*exprs: Expr) -> tuple[str, ...]:
    """In order of first appearance."""
    return tuple(dict.fromkeys(x.name for x in subexpressions(*exprs) if isinstance(x, Index)))


def accesses_in(expr: Expr) -> list[Ref]:
    """From left to right, with repeats."""
    return [part for part in subexpressions(expr) if isinstance(part, Ref)]


def is_plain(access: Ref) -> bool:
    """Whether its subscripts are distinct indices."""
    return access.subscripts == tuple(map(Index, indices_in(access)))


def without(expr: Expr, absent: set[Ref]) -> Expr | None:
    """What is left when the `absent` accesses are zero; None if nothing is."""
    if not isinstance(expr, Op):
        return None if expr in absent else expr
    parts = [without(operand, absent) for operand in expr.operands]
    left = [part for part in parts if part is not None]
    if len(left) == len(parts):
        return Op(expr.name, tuple(left))
    if expr.name == "*" or not left:
        return None
    return Op("neg", (left[0],)) if expr.name == "-" and parts[0] is None else left[0]


@dataclass(frozen=True)
class Assignment:
    """`target = value` or `target += value`, summed over the indices that the target lacks."""

    target: Ref
    value: Expr
    accumulates: bool

    @cached_property
    def indices(self) -> tuple[str, ...]:
        return indices_in(self.target, self.value)

    @cached_property
    def reductions(self) -> tuple[str, ...]:
        return self.indices[len(indices_in(self.target)) :]

    @cached_property
    def inputs(self) -> tuple[Ref, ...]:
        return tuple(dict.fromkeys(accesses_in(self.value)))

    @cached_property
    def maps(self) -> dict[Ref, AffineMap]:
        """From the indices to the cell, for each access."""
        scope = Scope(self.indices, ())
        forms = {ref: map(scope.form, ref.subscripts) for ref in (self.target, *self.inputs)}
        return {
            ref: AffineMap(len(self.indices), 0, [x.to_expr() for x in found if x is not None])
            for ref, found in forms.items()
        }

    def __str__(self) -> str:
        return f"{show(self.target)} {'+=' if self.accumulates else '='} {show(self.value)}"
