"""The lexicographically least integer point of a system, as a function of its parameters.

This is Feautrier's parametric integer programming. A dual simplex method keeps its vertex
lexicographically least, and pivots on a row that is negative. The constant of a row is a form in
the parameters, so where its sign varies, the parameters are split in two. At a vertex that is not
integral, a Gomory cut is added, whose constant has a floor of the parameters.

The method needs unknowns that are not negative. So it works on `x + M`, where `M` is larger than
anything else and divisible by everything. A value in which `M` does not cancel is unbounded.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import gcd
from typing import NamedTuple

from polyana.affine.expr import AffineExpr
from polyana.affine.linear import Conjunction, Linear, conjoin
from polyana.budget import check_limit
from polyana.constraints.conjunction import irredundant, is_empty
from polyana.constraints.elimination import projected
from polyana.constraints.forms import form_of, meanings_of, satisfiable, to_forms
from polyana.constraints.lattice import reduced_basis
from polyana.constraints.optimum import value_range
from polyana.constraints.region import Region, pruned, where
from polyana.constraints.rows import System, dot, unit
from polyana.constraints.steps import Steps
from polyana.errors import UnsupportedError


class Solution(NamedTuple):
    """The least point for the parameters in `where`. Values stop before an unbounded one."""

    where: Conjunction
    values: tuple[Linear, ...]


def least_points(
    system: System, parameters: Sequence[AffineExpr], count: int, steps: Steps
) -> list[Solution]:
    """The least values of the `count` columns after the parameters, in disjoint cases."""
    first = len(parameters)
    system = projected(system, first + count, steps)
    if not any(map(system.uses, range(first))):
        return list(_least_point(system, range(first, first + count), steps))
    meanings = meanings_of(system, enumerate(parameters))
    found = []
    for context, values in _solve(system, parameters, meanings, steps):
        wanted = [values[column] for column in range(first, first + count)]
        bounded = wanted[: wanted.index(None)] if None in wanted else wanted
        found.append(Solution(irredundant(context, steps=steps), tuple(filter(None, bounded))))
        check_limit("cases", len(found), "the number of cases of this optimum")
    return found


def without_locals(system: System, variables: Sequence[AffineExpr], steps: Steps) -> Region:
    """The values that the leading columns take, with floors in place of all the others."""
    try:
        return pruned(where(*to_forms(system, variables, steps).as_inequalities()))
    except UnsupportedError:  # some locals depend on each other, so one conjunction may not do
        system = projected(system, len(variables), steps)
    # Any basis of the other columns gives the same answer, and a short one needs the fewest cuts.
    first = len(variables)
    basis = reduced_basis([row[first:-1] for row in system.rows()], steps)
    equalities, inequalities = (
        [(*row[:first], *(dot(row[first:], vector) for vector in basis), row[-1]) for row in rows]
        for rows in system[1:]
    )
    system = System(first + len(basis), equalities, inequalities)
    return tuple(case.where for case in least_points(system, variables, 0, steps))


def _least_point(system: System, columns: range, steps: Steps) -> Iterator[Solution]:
    """With no parameters, the solver minimises one column after another."""
    width, values = system.num_columns, []
    if value_range(system, (0,) * (width + 1), steps) is None:
        return
    for column in columns:
        least, _ = value_range(system, unit(width, column), steps) or (None, None)
        if least is None:
            break
        values.append(Linear((), least))
        system = system.meet(System(width, [unit(width, column, 1, -least)]))
    yield Solution((), tuple(values))


class _Row(NamedTuple):
    """`(slopes . t + big * M + constant) / scale`. The slacks `t` are zero at the vertex."""

    slopes: tuple[int, ...]
    big: int
    constant: Linear
    scale: int = 1

    def after(self, pivot: _Row, column: int) -> _Row:
        """The same value, once the pivot row has become the slack of `column`."""
        mine, theirs = self.slopes[column], pivot.slopes[column]
        if not mine:
            return self
        slopes = [a * theirs - b * mine for a, b in zip(self.slopes, pivot.slopes)]
        slopes[column] = mine * pivot.scale
        big, scale = self.big * theirs - pivot.big * mine, self.scale * theirs
        form = self.constant.times(theirs).plus(pivot.constant, -mine)
        common = gcd(scale, big, form.constant, *slopes, *(c for _, c in form.terms))
        slopes = [slope // common for slope in slopes]
        return _Row(tuple(slopes), big // common, form.floordiv(common), scale // common)

    def cut(self) -> _Row:
        """An inequality that integer values of this row keep, and a fractional vertex breaks."""
        terms, constant = self.constant.times(-1)
        excess = Linear.of({atom: c % self.scale for atom, c in terms}, constant).mod(self.scale)
        return _Row(tuple(a % self.scale for a in self.slopes), 0, excess.times(-1), self.scale)


def _solve(
    system: System, parameters: Sequence[AffineExpr], meanings: Mapping[int, Linear], steps: Steps
) -> Iterator[tuple[Conjunction, Mapping[int, Linear | None]]]:
    """Each case with the value of every column, where `meanings` has those that need no search."""
    unknown = [column for column in range(system.num_columns) if column not in meanings]
    size = len(unknown)
    rows = [_Row(unit(size, i)[:-1], 0, Linear()) for i in range(size)]
    for row in system.as_inequalities():
        slopes = tuple(row[column] for column in unknown)
        known = tuple(0 if column in unknown else entry for column, entry in enumerate(row))
        rows.append(_Row(slopes, -sum(slopes), form_of(known, dict(meanings))))
    pending = [_Tableau(rows, size, (), set(), steps)]
    while pending:
        tableau = pending.pop()
        if not tableau.make_feasible(pending):
            continue
        cuts = (row.cut() for row in tableau.rows[:size] if row.scale > 1)
        if cut := next((cut for cut in cuts if tableau.can_fail(cut.constant)), None):
            # In an unbounded set with no integer point, the cuts would never end.
            if satisfiable(system, parameters, tableau.context, steps):
                tableau.rows.append(cut)
                pending.append(tableau)
            continue
        values = [
            row.constant.floordiv(row.scale) if row.big == row.scale else None
            for row in tableau.rows[:size]
        ]
        yield tableau.context, {**meanings, **dict(zip(unknown, values))}


class _Tableau:
    """The first `size` rows are the unknowns. `holds` has forms that the context keeps `>= 0`."""

    def __init__(
        self, rows: list[_Row], size: int, context: Conjunction, holds: set[Linear], steps: Steps
    ) -> None:
        self.rows, self.size, self.steps = rows, size, steps
        self.context, self.holds = context, holds

    def narrowed(self, form: Linear) -> Conjunction | None:
        """The context with `form >= 0`, if that has a point."""
        both = conjoin(self.context, form)
        return None if both is None or (form.terms and is_empty(both, self.steps)) else both

    def can_fail(self, form: Linear) -> bool:
        if form not in self.holds and self.narrowed(form.negated()) is None:
            self.holds.add(form)
        return form not in self.holds

    def make_feasible(self, pending: list[_Tableau]) -> bool:
        """Pivot until no row is negative, or return False. Cases split off into `pending`."""
        while row := self._violated():
            form = Linear((), -1) if row.big else row.constant
            if max(row.slopes, default=0) <= 0:  # no pivot can raise it, so it must hold as it is
                if (context := self.narrowed(form)) is None:
                    return False
                self.context = context
                self.holds.add(form)
                continue
            if self.narrowed(form.shifted(-1)) is not None:
                holding, failing = (conjoin(self.context, x) for x in (form, form.negated()))
                assert holding is not None and failing is not None  # each has a point
                holds = {*self.holds, form}
                pending.append(_Tableau([*self.rows], self.size, holding, holds, self.steps))
                self.context = failing
            self._pivot(row)
        return True

    def _violated(self) -> _Row | None:
        """A row that can be negative. Those that need no split of the parameters come first."""
        doubtful = [row for row in self.rows if row.big <= 0]
        doubtful.sort(
            key=lambda x: (not x.big, max(x.slopes, default=0) > 0, len(x.constant.terms))
        )
        varying = None
        for row in doubtful:
            if row.big or self.can_fail(row.constant):
                is_stuck = max(row.slopes, default=0) <= 0
                if row.big or is_stuck or self.narrowed(row.constant.shifted(-1)) is None:
                    return row
                varying = varying or row
        return varying

    def _pivot(self, pivot: _Row) -> None:
        """On the column that raises the unknowns least, lexicographically."""
        self.steps.spend(4 * len(self.rows), (*pivot.slopes, pivot.scale))
        _, column = min(
            ([Fraction(row.slopes[column], slope) for row in self.rows[: self.size]], column)
            for column, slope in enumerate(pivot.slopes)
            if slope > 0
        )
        self.rows = [row.after(pivot, column) for row in self.rows]
