"""What counting asks of isl: sets as conjunctions of forms, with every division explicit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from polyana.affine.expr import Dim, Symbol
from polyana.affine.linear import Linear
from polyana.constraints.flat import FlatAffineConstraints, from_forms
from polyana.constraints.union import PointSet, union_of
from polyana.isl.context import budgeted
from polyana.isl.library import DIV, IN, PARAM, SET, isl
from polyana.isl.matrices import from_set, split, to_set

ParameterSet: TypeAlias = "isl.Set"
"""A set of parameter values. Use it in a `budgeted` function, and never keep it."""


def parameter_set(conjunctions: Iterable[Sequence[Linear]], num_symbols: int) -> ParameterSet:
    """The parameter values at which all forms of some conjunction are `>= 0`."""
    names = [f"s{i}" for i in range(num_symbols)]
    pieces = [from_forms((), names, (), forms) for forms in conjunctions]
    return to_set(union_of(pieces, (), names)).compute_divs()


def conjunctions(points: isl.Set) -> list[tuple[Linear, ...]]:
    """The pieces of a set as forms that are `>= 0`, with floors in place of locals."""
    return [_forms(piece) for piece in points.compute_divs().get_basic_sets()]


def _numerator(aff: isl.Aff, floors: Sequence[Linear]) -> Linear:
    aff = aff.scale_val(aff.get_denominator_val())
    coefficients = {
        variable(i): aff.get_coefficient_val(kind, i).to_python()
        for variable, kind in ((Dim, IN), (Symbol, PARAM))
        for i in range(aff.dim(kind))
    }
    form = Linear.of(coefficients, aff.get_constant_val().to_python())  # type: ignore[arg-type]
    for i, earlier in enumerate(floors):
        form = form.plus(earlier, aff.get_coefficient_val(DIV, i).to_python())
    return form


def _floors(owner: isl.BasicSet | isl.Aff) -> list[Linear]:
    floors: list[Linear] = []
    for i in range(owner.dim(DIV)):
        division = owner.get_div(i)
        divisor = division.get_denominator_val().to_python()
        floors.append(_numerator(division, floors).floordiv(divisor))
    return floors


def _forms(piece: isl.BasicSet) -> tuple[Linear, ...]:
    floors = _floors(piece)
    forms = []
    for constraint in piece.get_constraints():
        form = _numerator(constraint.get_aff(), floors)
        forms += [form, form.times(-1)] if constraint.is_equality() else [form]
    return tuple(forms)


@budgeted()
def disjoint_pieces(points: PointSet) -> list[FlatAffineConstraints]:
    """The same points, each in one piece only, and there with one value of each local."""
    pieces = conjunctions(to_set(points).coalesce().compute_divs().coalesce().make_disjoint())
    return [from_forms(points.dim_names, points.symbol_names, (), forms) for forms in pieces]


@budgeted()
def parameter_values(points: PointSet) -> list[tuple[Linear, ...]]:
    """Conjunctions on the symbols, of which one holds exactly where the set has a point."""
    return conjunctions(to_set(points).project_out(SET, 0, points.num_dims).coalesce())


@budgeted()
def greatest(points: PointSet) -> list[tuple[tuple[Linear, ...], Linear]] | None:
    """The greatest first dim, by disjoint conjunctions on the symbols; None if it has no bound."""
    values = to_set(points).coalesce()
    if not values.is_bounded():
        return None
    return [
        (forms, _numerator(aff, _floors(aff)).floordiv(aff.get_denominator_val().to_python()))
        for where, aff in values.dim_max(0).coalesce().get_pieces()
        for forms in conjunctions(where.compute_divs().make_disjoint())
    ]


@budgeted()
def covers_all(outer: PointSet, inner: PointSet) -> bool:
    return to_set(inner).is_subset(to_set(outer))


@budgeted()
def read_first(reads: PointSet, writes: PointSet, rank: int) -> PointSet:
    """The cells with a read that no write precedes. A point of each set is a cell, then a time."""
    read, written = split(to_set(reads), rank), split(to_set(writes), rank)
    afterwards = written.apply_range(isl.Map.lex_lt(read.get_space().range()))
    cells = read.subtract(afterwards).domain().coalesce()
    return from_set(cells, reads.dim_names[:rank], reads.symbol_names)


def spaces_of(x: object) -> list[isl.Set | isl.Map] | None:
    """The parts of a user's union of sets or maps, one for each space; None for anything else."""
    if not isinstance(x, isl.UnionSet | isl.UnionMap):
        return None
    parts = x.get_set_list() if isinstance(x, isl.UnionSet) else x.get_map_list()
    return [parts.get_at(position) for position in range(len(parts))]
