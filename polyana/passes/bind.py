"""Fixing parameters to values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from polyana.ir.expressions import Expr, Literal, Parameter
from polyana.ir.nodes import Program
from polyana.ir.traversal import rewrite_values
from polyana.passes.premises import without_true_premises


def bind(program: Program, values: Mapping[str, int]) -> Program:
    """The program with each value in place of its parameter. Its arguments stay the same."""

    def change(expr: Expr) -> Expr:
        if isinstance(expr, Parameter) and expr.name in values:
            # Typed as the parameter was, so that `n * n` does not start to wrap at 32 bits.
            return Literal(values[expr.name], "int64" if typed else None)
        return expr

    typed = all(array.dtype for array in program.arrays)
    return replace(
        without_true_premises(rewrite_values(program, change)),
        parameters=tuple(name for name in program.parameters if name not in values),
        loaded=tuple(name for name in program.loaded if name not in values),
        bound=program.bound + tuple(values.items()),
    )
