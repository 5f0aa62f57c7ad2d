"""Keeps track, as a Python kernel runs, of the kind of a variable where that decides a precision.

After `x = F[i] if test else 0.1`, Python computes `x * 3.3` in `float32` on one path and in
`float64` on the other. Such a variable gets a *tag* beside it that holds its present kind.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from polyana.ir.expressions import Expr, Literal, Ref, op
from polyana.ir.nodes import Array, Loop, Parallel, Program, nodes_in
from polyana.ir.types import DTYPES
from polyana.passes.kinds import Kind, dtype_of, holder, is_weak, kind_named
from polyana.passes.normalize import fresh_name
from polyana.passes.promotion import Promotion, Value


class Tags:
    """The tags of the variables `names`. A reduction has none, as its rounding changes anyway."""

    def __init__(self, program: Program, names: Collection[str] = ()) -> None:
        loops = (x for x in nodes_in(program.body) if isinstance(x, Loop)) if names else ()
        marks = [mark for x in loops for mark in (x.parallel, x.vector) if mark]
        reduced = {name for mark in marks for _, name in mark.reductions}
        taken = {array.name for array in program.arrays}
        self.arrays = {
            x.name: Array(fresh_name(f"{x.name}_kind", taken), x.shape, "int8", "local")
            for x in program.arrays
            if x.name in names and x.name not in {*reduced, *program.reassociated}
        }

    def of(self, cell: Ref) -> Ref:
        return Ref(self.arrays[cell.array].name, cell.subscripts)

    def branched(self, cell: Ref, whole: Value, promotion: Promotion) -> Value:
        """The value of a variable, as a choice among its kinds."""
        first = min(whole.kinds, key=_number)
        if len(whole.kinds) == 1:
            return whole._replace(expr=promotion.cast(whole.expr, dtype_of(first)))
        parts = frozenset([first]), whole.kinds - {first}
        then, otherwise = (self.branched(cell, Value(whole.expr, x), promotion) for x in parts)
        return whole._replace(branches=(op("==", self.of(cell), _number(first)), then, otherwise))

    def beside(self, loop: Loop) -> Loop:
        """A tag is private wherever its variable is."""

        def extended(names: tuple[str, ...]) -> tuple[str, ...]:
            return (*names, *(self.arrays[x].name for x in names if x in self.arrays))

        def marked(mark: Parallel) -> Parallel:
            private, last = extended(mark.private), extended(mark.last_private)
            return replace(mark, private=private, last_private=last)

        marks = {x: marked(mark) for x in ("parallel", "vector") if (mark := getattr(loop, x))}
        return replace(loop, private=extended(loop.private), **marks)  # type: ignore[arg-type]


def tag_for(value: Value) -> Expr:
    if value.branches and len(value.kinds) > 1:
        test, then, otherwise = value.branches
        return op("select", test, tag_for(then), tag_for(otherwise))
    strong = [x for x in value.kinds if not is_weak(x)]
    return Literal(_number(kind_named(holder(strong or value.kinds), bool(strong))))


def _number(kind: Kind) -> int:
    return 2 * DTYPES.index(dtype_of(kind)) + is_weak(kind)
