"""How a schedule orders the pairs of a dependence: the general form of the legality test."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from copy import copy
from functools import reduce
from typing import Any, NamedTuple

from polyana.affine.expr import Dim, FloorDiv, Symbol
from polyana.affine.linear import Linear, division_of
from polyana.constraints.region import EVERYWHERE, Region
from polyana.constraints.union import PointSet
from polyana.isl.context import budgeted
from polyana.isl.library import CONSTANT, DIV, IN, OUT, PARAM, SET, isl
from polyana.isl.matrices import to_set, value
from polyana.isl.values import at_any_sizes, smallest_in, without_parameters


def name_of(member: Any) -> str:
    """The name of a member of one of islpy's enums, which its stubs take for integers."""
    return str(member.name)


def affine(form: Linear, space: isl.Space) -> isl.Aff:
    """A form as a function on a space of sets."""

    def exact(number: int) -> int | isl.Val:
        return number if abs(number) < 2**31 else value(number)

    result = isl.Aff.zero_on_domain(isl.LocalSpace.from_space(space))
    result = result.set_constant_val(exact(form.constant))
    for atom, coefficient in form.terms:  # divisions come last
        if isinstance(atom, Dim | Symbol):
            kind = IN if isinstance(atom, Dim) else PARAM
            result = result.set_coefficient_val(kind, atom.position, exact(coefficient))
        else:
            assert isinstance(atom, FloorDiv)
            numerator, divisor = division_of(atom)
            quotient = affine(numerator, space).scale_down_val(exact(divisor)).floor()
            result = result.add(quotient.scale_val(exact(coefficient)))
    return result


def form_of(function: isl.Aff) -> Linear:
    """The inverse of `affine`. A function with a denominator must have integer values."""
    denominator = function.get_denominator_val()
    function = function.scale_val(denominator)
    form = Linear((), function.get_constant_val().to_python())
    for kind, variable in ((IN, Dim), (PARAM, Symbol)):
        for i in range(function.dim(kind)):
            coefficient = function.get_coefficient_val(kind, i).to_python()
            form = form.plus(Linear.atom(variable(i)), coefficient)
    for i in range(function.dim(DIV)):
        if coefficient := function.get_coefficient_val(DIV, i).to_python():
            form = form.plus(form_of(function.get_div(i)), coefficient)
    return form.floordiv(denominator.to_python())


def graph(points: isl.Set, forms: Sequence[Linear]) -> isl.Map:
    """The map from each point to the values of the forms."""
    space = points.get_space()
    values = isl.MultiAff.zero(space.from_domain().add_dims(OUT, len(forms)))
    for position, form in enumerate(forms):
        values = values.set_at(position, affine(form, space))
    return isl.Map.from_multi_aff(values).intersect_domain(points)


def restricted(points: isl.Set, region: Region) -> isl.Set:
    """The points that are in a region."""
    if region == EVERYWHERE:
        return points
    space = points.get_space()
    found = isl.Set.empty(space)
    for forms in region:
        part = isl.BasicSet.universe(space)
        for form in forms:
            part = part.intersect(affine(form.negated(), space).neg_basic_set())
        found = found.union(isl.Set.from_basic_set(part))
    return points.intersect(found)


class Gap(NamedTuple):
    """The sink's time minus the source's in one loop, and which of its signs are sought.

    With a `width`, only gaps that are smaller are sought. A form may need more `dims` than a pair
    has, of which no more is known than is `given`.
    """

    form: Linear
    negative: bool = False
    positive: bool = False
    width: int = 0
    dims: int = 0
    given: Region = EVERYWHERE


class Generator(NamedTuple):
    """A vertex `vector / denominator` of a polyhedron, or with the denominator 0 a ray."""

    denominator: int
    vector: tuple[int, ...]


class Hull(NamedTuple):
    """A polyhedron. If it is `exact`, each of its faces holds a point of the set it covers."""

    generators: tuple[Generator, ...]
    exact: bool


class Pairs:
    """A set, or a product of sets, that is asked about often. It is converted once per thread.

    A pair is *sought* if its first gap that is not zero has a sought sign, or, with `ties`, if
    all its gaps are zero.
    """

    def __init__(self, *factors: PointSet) -> None:
        self._factors, self._thread = factors, threading.local()
        self._within = EVERYWHERE

    def within(self, region: Region) -> Pairs:
        """Those in a region. They share the converted set."""
        if region == EVERYWHERE:
            return self
        part = copy(self)
        part._within = region
        return part

    def _points(self) -> isl.Set:
        points: isl.Set | None = getattr(self._thread, "points", None)
        if points is None:
            points = self._thread.points = reduce(isl.Set.flat_product, map(to_set, self._factors))
        return restricted(points, self._within)

    def _sought(self, gaps: Sequence[Gap], ties: bool) -> isl.Set:
        rest = self._points()
        if (more := max((gap.dims for gap in gaps), default=0) - rest.dim(SET)) > 0:
            rest = rest.add_dims(SET, more)
        space = rest.get_space()
        found = isl.Set.empty(space)
        for form, negative, positive, width, _, given in gaps:
            gap, rest = affine(form, space), restricted(rest, given)
            if negative:
                found = found.union(rest.intersect(isl.Set.from_basic_set(gap.neg_basic_set())))
            if positive:
                ahead = isl.Set.from_basic_set(gap.neg().neg_basic_set())
                if width:
                    ahead = restricted(ahead, ((form.shifted(-width).negated(),),))
                found = found.union(rest.intersect(ahead))
            rest = rest.intersect(isl.Set.from_basic_set(gap.zero_basic_set()))
        return found.union(rest) if ties else found

    @budgeted()
    def has_sought(self, gaps: Sequence[Gap], ties: bool) -> bool:
        return not self._sought(gaps, ties).is_empty()

    @budgeted()
    def smallest_sought(
        self, gaps: Sequence[Gap], ties: bool, avoid: Sequence[PointSet] = ()
    ) -> tuple[list[int], list[int]] | None:
        """The dims and parameters of a sought pair, at the smallest sizes that have one."""
        return smallest_in(self._sought(gaps, ties), avoid)

    @budgeted()
    def hulls(self, zero: Sequence[Linear], forms: Sequence[Linear]) -> list[Hull]:
        """Polyhedra that cover the values of `forms`, at any sizes, where `zero` are all 0."""
        values = graph(self._sought([Gap(form) for form in zero], True), forms).range()
        values = values.project_out(PARAM, 0, values.dim(PARAM)).coalesce()
        pieces = [piece for piece in values.get_basic_sets() if not piece.is_empty()]
        return [_hull(piece, len(forms)) for piece in pieces]


class Product:
    """The pairs of two sets of instances, which are asked about through a cover of each."""

    def __init__(self, sets: Sequence[PointSet], covers: Sequence[PointSet]) -> None:
        self._covers = Pairs(*covers)
        self._sets = [] if list(sets) == list(covers) else [Pairs(points) for points in sets]

    @budgeted()
    def has_sought(self, within: Region, gaps: Sequence[Gap], ties: bool) -> bool:
        sought = self._covers.within(within)._sought(gaps, ties)
        if (is_empty := sought.is_empty()) or not self._sets:
            return not is_empty
        start, sides = 0, []
        for points in (each._points() for each in self._sets):
            after = sought.dim(SET) - start - points.dim(SET)
            sides.append(points.insert_dims(SET, 0, start).add_dims(SET, after).get_basic_sets())
            start += points.dim(SET)
        for first in sides[0]:
            part = sought.intersect(isl.Set.from_basic_set(first))
            both = (part.intersect(isl.Set.from_basic_set(second)) for second in sides[1])
            if not part.is_empty() and not all(pairs.is_empty() for pairs in both):
                return True
        return False


def _hull(piece: isl.BasicSet, size: int) -> Hull:
    # By Farkas' lemma, the constraints on valid inequalities are the generators. Lifting makes
    # locals into dims, so that every integer point of the polyhedron is a point of the piece.
    lifted = piece.lift().flatten()
    valid = lifted.remove_divs().coefficients().flatten()
    columns = SET, PARAM, DIV, CONSTANT
    rows: list[list[int]] = []
    for matrix, signs in (
        (valid.inequalities_matrix(*columns), (1,)),
        (valid.equalities_matrix(*columns), (1, -1)),
    ):
        for i in range(matrix.rows()):
            row = [matrix.get_element_val(i, j).to_python() for j in range(valid.dim(SET))]
            rows += [[sign * entry for entry in row] for sign in signs]
    exact = not lifted.dim(DIV) and all(row[0] in (0, 1) for row in rows)
    return Hull(tuple({Generator(row[0], tuple(row[1 : size + 1])): 0 for row in rows}), exact)


@budgeted()
def least_solution(system: PointSet) -> list[int] | None:
    """The lexicographically least point of a set that is bounded below."""
    least = without_parameters(to_set(system)).lexmin()
    if least.is_empty():
        return None
    point = least.sample_point()
    return [point.get_coordinate_val(SET, i).to_python() for i in range(least.dim(SET))]


class Timed(NamedTuple):
    """The instances of a statement, with their times."""

    domain: PointSet
    time: Sequence[Linear]

    def graph(self) -> isl.Map:
        return graph(to_set(self.domain), self.time)


@budgeted()
def smallest_tie(first: Timed, second: Timed | None) -> tuple[list[int], list[int]] | None:
    """Two instances with one time: of two statements, or two different ones of the first."""
    ties = first.graph().apply_range((second or first).graph().reverse())
    if second is None:
        ties = ties.intersect(isl.Map.lex_lt(ties.get_space().domain()))
    return smallest_in(ties.wrap())


@budgeted()
def spreads(statements: Sequence[Timed], count: int) -> list[int | None]:
    """For each of the first dims, how far it differs where times and earlier dims are equal."""
    first, *rest = (x.graph().project_out(IN, count, x.domain.num_dims - count) for x in statements)
    for times in rest:
        first = first.union(times)
    gaps = without_parameters(at_any_sizes(first.apply_range(first.reverse()).deltas()))
    found = []
    for level in range(count):
        widest = gaps.dim_max_val(level)
        found.append(0 if gaps.is_empty() else widest.to_python() if widest.is_int() else None)
        gaps = gaps.fix_val(SET, level, 0)
    return found


@budgeted()
def is_bounded(points: PointSet) -> bool:
    """Whether there are finitely many points for each value of the parameters."""
    return bool(to_set(points).is_bounded())
