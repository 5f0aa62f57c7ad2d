"""Bounds on one column as expressions in others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Linear
from polyana.constraints.elimination import irredundant, is_exact_shadow, projected, real_shadow
from polyana.constraints.forms import bound_from, meanings_of, satisfiable
from polyana.constraints.rows import System
from polyana.constraints.steps import Steps


def column_bounds(
    system: System, column: int, variables: Mapping[int, AffineExpr], steps: Steps
) -> tuple[list[Linear], list[Linear], bool]:
    """Lower and upper bounds in the columns of `variables`, and whether no elimination lost."""
    known = meanings_of(system, variables.items())
    known.pop(column, None)
    kept = [column, *known]
    rest = [other for other in range(system.num_columns) if other not in kept]
    system, exact = projected(system.select(kept + rest), len(kept), steps), True
    while (last := system.num_columns - 1) >= len(kept):
        system = irredundant(system, steps)
        shadow = real_shadow(system, last, steps)
        exact = exact and is_exact_shadow(system, shadow, last, steps)
        system = projected(shadow, len(kept), steps)
    meanings = dict(enumerate(known.values(), 1))
    rows = system.as_inequalities()
    lower = [bound_from(row, 0, meanings) for row in rows if row[0] > 0]
    upper = [bound_from(row, 0, meanings) for row in rows if row[0] < 0]
    return lower, upper, exact


def tightest(
    bounds: Sequence[Linear],
    sign: int,
    context: System,
    variables: Sequence[AffineExpr],
    steps: Steps,
) -> list[Linear]:
    """The bounds that matter to their max (`sign` 1) or min (`sign` -1) somewhere in `context`.

    A bound matters where it beats all of the others at once. Of equals, the first stays.
    """
    best: dict[object, Linear] = {}
    for bound in bounds:  # those that differ by a constant need no solver
        if sign * bound.constant > sign * best.setdefault(bound.terms, bound).constant:
            best[bound.terms] = bound
    kept = list(best.values())
    for bound in reversed(best.values()):
        wins = [bound.minus(other).times(sign).shifted(-1) for other in kept if other != bound]
        if wins and not satisfiable(context, variables, wins, steps):
            kept.remove(bound)
    return kept
