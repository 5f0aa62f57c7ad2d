"""Positions in row-major memory, and long sums of integers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

from polyana.ir.expressions import Cast, Expr, Literal
from polyana.passes.folding import ONE, ZERO, on_integers
from polyana.passes.sums import terms_of


def linearized(indices: Sequence[Expr], extents: Sequence[Expr]) -> Expr:
    """The row-major position of `indices`. `extents` are those of all but the first."""
    position = indices[0] if indices else ZERO
    for index, extent in zip(indices[1:], extents):
        position = on_integers("+", on_integers("*", position, extent), index)
    return position


def delinearized(position: Expr, extents: Sequence[Expr]) -> list[Expr]:
    """The inverse of `linearized`: one more index than there are `extents`."""
    indices = []
    step = ONE
    for extent in reversed(extents):
        indices.append(on_integers("mod", on_integers("floordiv", position, step), extent))
        step = on_integers("*", step, extent)
    return [on_integers("floordiv", position, step), *reversed(indices)]


def collected(expr: Expr, dtype: str) -> Expr:
    """`expr` with like terms added up, which keeps a long chain of sums small."""
    terms = terms_of(expr, dtype)
    if any(abs(factor) >> (63 if dtype == "int64" else 31) for factor in terms.values()):
        return expr
    parts = [on_integers("*", term, Literal(factor)) for term, factor in terms.items()]
    total = reduce(partial(on_integers, "+"), parts, ZERO)
    return total if dtype == "int64" else Cast(dtype, total)
