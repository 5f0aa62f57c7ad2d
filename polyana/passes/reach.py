"""What an unknown call can reach besides its arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from polyana.ir.expressions import CALL, Expr, Opaque, Ref, Span
from polyana.ir.nodes import WORLD, Array, Program, features_of, with_results
from polyana.ir.traversal import rewrite_values
from polyana.passes.finishing import written_by


def whole(name: str, rank: int) -> Ref:
    return Ref(name, (Span(),) * rank)


def let_calls_reach(
    program: Program,
    shared: Sequence[Array],
    reaches: Callable[[Opaque], bool],
) -> Program:
    """Declare the state of the world, and add `shared` to what each call that `reaches` touches."""
    if not features_of(*with_results(program)) & CALL or WORLD not in written_by(program):
        return program
    refs = tuple(whole(array.name, len(array.shape)) for array in shared)

    def widen(expr: Expr) -> Expr:
        if not (isinstance(expr, Opaque) and expr.writes and reaches(expr)):
            return expr
        read, written = dict.fromkeys(expr.reads + refs), dict.fromkeys(expr.writes + refs)
        return replace(expr, reads=tuple(read), writes=tuple(written))

    arrays = (*program.arrays, Array(WORLD, (), None, "outer"))
    return rewrite_values(replace(program, arrays=arrays), widen, CALL)
