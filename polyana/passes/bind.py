"""Fixing parameters to values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from polyana.ir.expressions import Expr, Literal, Op, Parameter
from polyana.ir.nodes import Program
from polyana.ir.traversal import rewrite_values
from polyana.passes.premises import with_settled_premises
from polyana.passes.sums import ONE, terms_of


def bind(program: Program, values: Mapping[str, int]) -> Program:
    """The program with each value in place of its parameter. Its arguments stay the same."""

    def change(expr: Expr) -> Expr:
        if isinstance(expr, Parameter) and expr.name in values:
            # Typed as the parameter was, so that `n * n` does not start to wrap at 32 bits.
            return Literal(values[expr.name], "int64" if typed else None)
        return expr

    typed = all(array.dtype for array in program.arrays)
    program = with_settled_premises(rewrite_values(program, change))
    return replace(
        program,
        parameters=tuple(name for name in program.parameters if name not in values),
        loaded=tuple(name for name in program.loaded if name not in values),
        bound=program.bound + tuple(values.items()),
    )


def with_implied_sizes(program: Program, values: Mapping[str, int]) -> dict[str, int]:
    """The values, and those that follow since shapes must agree, as by `m == n - 2`."""
    found = dict(values)
    gaps = [
        terms_of(Op("-", x.operands))
        for x in program.requirements
        if isinstance(x, Op) and x.name == "=="
    ]
    for gap in gaps * len(gaps):  # one may give what an earlier one needs
        factors = {x.name: factor for x, factor in gap.items() if isinstance(x, Parameter)}
        unknown = [name for name in factors if name not in found]
        if len(unknown) == 1 and len(factors) == len(gap.keys() - {ONE}):
            rest = gap.get(ONE, 0) + sum(found.get(x, 0) * y for x, y in factors.items())
            found[unknown[0]] = -rest // factors[unknown[0]]
    return found
