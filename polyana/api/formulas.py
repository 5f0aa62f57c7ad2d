"""Formulas for the number of points in a set, and their leading terms."""

from __future__ import annotations

from typing import Any

from polyana.analysis.builder import context_of
from polyana.api.sets import as_point_set
from polyana.constraints.region import has_points
from polyana.constraints.union import union_of
from polyana.counting.points import count_points
from polyana.errors import InvalidArgumentError
from polyana.ir.conditions import read_assumption
from polyana.ir.nodes import Program
from polyana.isl.regions import spaces_of


def count(x: Any, assume: str | None = None) -> Any:
    """Count the integer points of a set, as a sympy formula in its symbols.

    Args:
        x: Constraints, a union, a box, or an islpy set or map. A tuple of sets, such as the boxes
            of a `union` or `difference`, counts as their union.
        assume: A condition on the symbols. The formula need only be right where it holds.

    Raises:
        UnboundedError: The set is infinite for some allowed values of the symbols.
        InvalidArgumentError: `x` is not a set, or no values satisfy `assume`.
        LimitError: The count passed the limit `counting_steps`.

    Examples:
        >>> import polyana as pa
        >>> triangle = pa.FlatAffineConstraints.parse("(i, j)[N] : (0 <= j < i < N)")
        >>> pa.count(triangle)
        Piecewise((N*(N - 1)/2, N >= 2), (0, True))
        >>> pa.count(triangle, assume="N >= 0")
        N*(N - 1)/2
    """
    if (parts := spaces_of(x)) is not None:
        import sympy

        return sympy.Add(*[count(part, assume) for part in parts])
    if (points := as_point_set(x)) is None:
        raise InvalidArgumentError(f"count takes constraints, a box or an islpy set, not {x!r}")
    if isinstance(x, tuple | list) and not points.pieces:
        assume = None  # nothing is left to name the symbols
    names = points.symbol_names
    assumptions = () if assume is None else (read_assumption(assume, names, {}),)
    context = context_of(Program("", names, (), (), assumptions=assumptions))
    if assumptions and not has_points(context):
        raise InvalidArgumentError(f"assuming {assume!r} leaves no possible parameter values")
    return count_points(union_of(points.pieces, points.dim_names, names), context)


def leading_term(formula: Any, *parameters: Any) -> Any:
    """Keep the terms of a count that matter at large sizes: those of the highest degree.

    Args:
        formula: A count.
        *parameters: The names or symbols that are large. By default all of them are.

    Raises:
        UnknownNameError: The formula has no such symbol.
        UnsupportedError: It is not a polynomial with floors, or has too many cases.

    Examples:
        >>> import polyana as pa
        >>> pa.leading_term(pa.load("examples/cholesky.c").flops())
        n**3/3
    """
    from polyana.counting import leading

    return leading.leading_term(formula, parameters)
