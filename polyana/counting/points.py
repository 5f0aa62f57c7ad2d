"""The number of integer points of parametric sets, as a sympy formula.

In this module `given` lists conjunctions on the parameters. A result is right wherever one of
them holds, and is free of the conditions that they settle.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from polyana.affine.expr import AffineExpr, Dim, Symbol
from polyana.affine.linear import Linear
from polyana.affine.polynomial import ONE, Polynomial
from polyana.constraints.conjunction import irredundant, is_empty
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.region import EVERYWHERE, Conjunction, conjoin, where
from polyana.constraints.rows import Row
from polyana.constraints.union import PointSet
from polyana.counting.cases import Chamber, Term, collect, guarded, to_cases, to_condition
from polyana.counting.forms import is_parametric, linked
from polyana.counting.polyhedra import Polyhedra
from polyana.counting.summation import Sum, closed_forms
from polyana.counting.work import Work
from polyana.isl.regions import disjoint_pieces, greatest, parameter_values

Given = Sequence[Conjunction]
Countable = PointSet | Polyhedra

_FEW_TERMS = 4


def count_points(points: Countable, given: Given = EVERYWHERE) -> Any:
    """The number of points."""
    return count_total([(points, 1)], points.symbol_names, given)


def count_total(
    weighted: Iterable[tuple[Countable, int]], names: Sequence[str], given: Given = EVERYWHERE
) -> Any:
    """The total of each set's number of points times its weight. All have the symbols `names`."""
    from polyana.affine.formulas import whole

    return whole(_weighted_total(weighted, names, given))


def _weighted_total(
    weighted: Iterable[tuple[Countable, int]], names: Sequence[str], given: Given
) -> Any:
    work = Work()
    sets = [_sums(points, weight) for points, weight in weighted]
    if len(sets) != 1 or len(sets[0]) != 1:
        groups = [[term for x in sums for term in _terms(x, given, work)] for sums in sets]
        return _total(groups, names, given)
    pending = _terms(sets[0][0], given, work)
    terms = list(islice(pending, _FEW_TERMS + 1))
    if len(terms) > _FEW_TERMS and len(factors := _independent(sets[0][0])) > 1:
        return _product([list(_terms(factor, given, work)) for factor in factors], names, given)
    return _total([[*terms, *pending]], names, given)


def _total(groups: Sequence[Sequence[Term]], names: Sequence[str], given: Given) -> Any:
    """One `Piecewise`, or a sum of them where the conditions of the terms would multiply."""
    import sympy

    from polyana.counting.formula import Writer

    terms, writer = collect(chain(*groups)), Writer(names)
    cases = to_cases(terms, given, len(names))
    if cases is not None and len(cases) <= 2 * len(terms) + 2:
        return writer.cases(cases)
    if len(groups) > 1 and (long := [group for group in groups if len(group) > 1]):
        short = [term for group in groups if len(group) == 1 for term in group]
        return sympy.Add(*[_total([group], names, given) for group in (*long, short)])
    return sympy.Add(*[writer.cases(guarded(irredundant(x, given), p)) for x, p in terms])


def _product(factors: Sequence[Sequence[Term]], names: Sequence[str], given: Given) -> Any:
    """The factors with one case each make one `Piecewise`; the others' cases would multiply."""
    import sympy

    guard: Conjunction = ()
    value, apart = ONE, []
    for terms in factors:
        match to_cases(collect(terms), given, len(names)):
            case [Chamber([forms], only), *rest] if not any(case.value for case in rest):
                guard, value = guard + forms, value * only
            case _:
                apart.append(_total([terms], names, given))
    return sympy.Mul(_total([[(x, value) for x in where(*guard)]], names, given), *apart)


def count_up_to_greatest(points: PointSet, given: Given = EVERYWHERE) -> Any:
    """The number of points of a set that is `0, 1, ..., last` or empty at each parameter value.

    Finding `last` keeps the formula linear, where a sum over overlapping pieces would not.
    """
    from polyana.affine.formulas import whole

    if (cases := greatest(points)) is None:
        return count_points(points, given)  # the assumptions may yet bound it
    terms = [
        (guard, Polynomial.of(last.shifted(1)))
        for forms, last in cases
        if (guard := conjoin((), *forms)) is not None
    ]
    return whole(_total([terms], points.symbol_names, given))


def condition_of(points: PointSet, given: Given = EVERYWHERE) -> Any:
    """The sympy condition on the parameters under which the set has a point."""
    from polyana.counting.formula import Writer

    names = points.symbol_names
    return Writer(names).condition(to_condition(parameter_values(points), given, len(names)))


def _sums(points: Countable, weight: int) -> list[Sum]:
    """Sums that total the number of points times `weight`."""
    if isinstance(points, Polyhedra):
        points = points.without_covered()
        if (parts := points.signed_parts()) is not None:
            return [Sum(points.variables, x, ONE.scaled(weight * n)) for x, n in parts]
        points = points.as_points()
    pieces: Sequence[FlatAffineConstraints] = points.pieces
    if len(pieces) > 1 or not all(map(_locals_are_determined, pieces)):
        pieces = disjoint_pieces(points)
    return [_as_sum(piece, ONE.scaled(weight)) for piece in pieces]


def _terms(whole: Sum, given: Given, work: Work) -> Iterator[Term]:
    if len(given) == 1:  # summing under the assumptions avoids the cases that they rule out
        whole = whole._replace(forms=whole.forms + given[0])
    elif all(is_empty(whole.forms + known) for known in given):
        return  # even if it is unbounded elsewhere
    for part in closed_forms(whole, work):
        yield part.forms, part.weight


def _independent(whole: Sum) -> list[Sum]:
    """Sums over variables that share no form, whose product is `whole`, of constant weight."""
    guard, factors = tuple(filter(is_parametric, whole.forms)), []
    variables, weight = whole.variables, whole.weight
    while variables:
        group, forms = linked(variables, whole.forms)
        factors.append(Sum(group, guard + forms, weight))
        variables, weight = tuple(x for x in variables if x not in group), ONE
    return factors


def _as_sum(piece: FlatAffineConstraints, weight: Polynomial) -> Sum:
    """The sum over dims and locals alike."""
    dims, symbols = piece.num_dims, piece.num_symbols
    variables = tuple(map(Dim, range(dims + piece.num_locals)))
    atoms: list[AffineExpr] = [*variables, *map(Symbol, range(symbols))]

    def form(row: Row) -> Linear:
        entries = row[:dims] + row[dims + symbols : -1] + row[dims : dims + symbols]
        return Linear(tuple([term for term in zip(atoms, entries) if term[1]]), row[-1])

    equalities = [form(row).times(sign) for row in piece.equalities for sign in (1, -1)]
    return Sum(variables, (*map(form, piece.inequalities), *equalities), weight)


def _locals_are_determined(piece: FlatAffineConstraints) -> bool:
    """Whether the rows plainly leave each local one value, so that summing over it is harmless."""
    first = piece.num_dims + piece.num_symbols
    unknown = set(range(first, first + piece.num_locals))
    narrow = list(_narrow_rows(piece)) if unknown else []
    for _ in range(piece.num_locals):
        for row, width in narrow:
            used = [column for column in unknown if row[column]]
            if len(used) == 1 and abs(row[used[0]]) > width:
                unknown.remove(used[0])
    return not unknown


def _narrow_rows(piece: FlatAffineConstraints) -> Iterator[tuple[Row, int]]:
    yield from ((row, 0) for row in piece.equalities)
    constants = {row[:-1]: row[-1] for row in sorted(piece.inequalities, reverse=True)}
    for key, constant in constants.items():
        if (facing := constants.get(tuple(-entry for entry in key))) is not None:
            yield key, constant + facing
