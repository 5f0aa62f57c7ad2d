"""What changes of storage ask of isl: where values go, and how many cells are in use at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from polyana.affine.interval import Bounds
from polyana.affine.linear import Linear
from polyana.constraints.region import Conjunction
from polyana.constraints.union import PointSet, Relation
from polyana.isl.context import budgeted
from polyana.isl.library import IN, OUT, SET, isl
from polyana.isl.matrices import from_set, number, to_map, to_set
from polyana.isl.regions import conjunctions
from polyana.isl.schedule_pairs import Timed, affine, form_of, graph
from polyana.isl.values import at_any_sizes, range_of, without_parameters


class Use(NamedTuple):
    """An access: the cells of each instance, and the times of each piece of its statement."""

    cells: Relation
    pieces: Sequence[Timed]

    def times(self) -> isl.Map:
        return reduce(isl.Map.union, [piece.graph() for piece in self.pieces])


@budgeted()
def unmatched(instances: PointSet, relations: Sequence[Relation], sinks: bool) -> PointSet:
    """The instances that are the sink of no pair of the relations, or else the source of none."""
    rest = to_set(instances)
    for pairs in map(to_map, relations):
        rest = rest.subtract(pairs.range() if sinks else pairs.domain())
    return from_set(rest.coalesce())


@budgeted()
def reached(pairs: Relation, sources: PointSet | None, backward: bool = False) -> PointSet:
    """The other ends of the pairs that start at `sources`, or of all pairs."""
    steps = to_map(pairs).reverse() if backward else to_map(pairs)
    return from_set((to_set(sources).apply(steps) if sources else steps.range()).coalesce())


@budgeted()
def stays_within(flows: Sequence[tuple[Relation, Use, Use]], length: int) -> int:
    """How many entries of their times, up to `length`, the ends of every pair agree on."""
    for relation, source, sink in flows:
        pairs = to_map(relation).apply_domain(source.times()).apply_range(sink.times())
        for position in range(length):
            if not pairs.is_subset(pairs.equate(IN, position, OUT, position)):
                length = position
                break
    return length


@budgeted()
def moduli(flows: Sequence[tuple[Relation, Use, Use]], writes: Sequence[Use]) -> list[int | None]:
    """For each dimension, a modulus under which no write hits another cell that is in use.

    A cell is in use from a write to each read of that value, both included. Taking the dimensions
    in turn, a modulus exceeds every difference between two such cells that agree on the earlier
    ones (Lefebvre and Feautrier's successive moduli). None stands for the whole dimension.
    """
    written = [to_map(x.cells).apply_domain(x.times()) for x in writes]
    stores = reduce(isl.Map.union, written).coalesce()
    clashes = stores.reverse().apply_range(stores).deltas()
    earlier = isl.Map.lex_le(stores.get_space().domain())
    for relation, source, sink in flows:
        pairs = to_map(relation)
        first, last = pairs.domain_map(), pairs.range_map()
        started = first.apply_range(source.times()).apply_range(earlier)
        unfinished = last.apply_range(sink.times()).apply_range(earlier.reverse())
        cells = first.apply_range(to_map(source.cells))
        cells = cells.intersect(last.apply_range(to_map(sink.cells)))
        during = started.intersect(unfinished).apply_range(stores)
        clashes = clashes.union(during.apply_domain(cells).deltas())
    gaps, found = without_parameters(at_any_sizes(clashes)), list[int | None]()
    for position in range(stores.dim(OUT)):
        if gaps.is_empty():
            found.append(1)
            continue
        ends = gaps.dim_min_val(position), gaps.dim_max_val(position)
        bounded = all(end.is_int() for end in ends)
        found.append(1 + max(abs(end.to_python()) for end in ends) if bounded else None)
        gaps = gaps.fix_val(SET, position, 0)
    return found


class Visit(NamedTuple):
    """An access within a loop: the cells and the time of each instance."""

    cells: Relation
    time: Sequence[Linear]


def _by_iteration(visit: Visit, depth: int, timed: bool) -> isl.Map:
    """From an iteration of the outer `depth` loops with a cell, to the times of its visits."""
    cells = to_map(visit.cells)
    instances = cells.domain()
    outer = isl.Map.identity(instances.get_space().map_from_set())
    outer = outer.project_out(OUT, depth, instances.dim(SET) - depth)
    times = graph(instances, visit.time if timed else ())
    return times.apply_domain(outer.flat_range_product(cells))


@budgeted()
def visited(visits: Sequence[Visit], depth: int, unless_after: Sequence[Visit] = ()) -> PointSet:
    """Each iteration of the outer loops with each cell that it visits.

    A visit does not count if one of `unless_after` comes to the cell first, in that iteration.
    """
    found = reduce(isl.Map.union, [_by_iteration(x, depth, bool(unless_after)) for x in visits])
    for visit in unless_after:
        times = _by_iteration(visit, depth, True)
        found = found.subtract(times.apply_range(isl.Map.lex_lt(times.get_space().range())))
    cells = found.domain().coalesce()
    # The versions of a jammed loop cut the cells into pieces that isl does not join again.
    whole = cells.remove_divs().coalesce()
    return from_set(whole if whole.is_subset(cells) else cells)


@budgeted()
def share_cells(visits: Sequence[Visit], others: Sequence[Visit], depth: int) -> list[bool]:
    """For each visit, whether one of the others comes to its cell in the same outer iteration."""
    theirs = [_by_iteration(x, depth, False) for x in others]
    ours = (_by_iteration(x, depth, False) for x in visits)
    return [not all(map(x.is_disjoint, theirs)) for x in ours]


@budgeted()
def shadows(points: PointSet, depth: int) -> list[list[Conjunction]]:
    """For each dim after the first `depth`, constraints on it and those, as the dim `depth`."""
    every, found = to_set(points), []
    for position in range(depth, points.num_dims):
        own = every.project_out(SET, position + 1, points.num_dims - position - 1)
        found.append(conjunctions(own.project_out(SET, depth, position - depth).coalesce()))
    return found


@budgeted()
def convex_parts(points: PointSet, given: PointSet) -> list[Conjunction]:
    """Conjunctions that select the points from `given`: one, if their hull adds none."""
    own, context = to_set(points), to_set(given)
    if own.n_basic_set() > 1:
        hull = isl.Set.from_basic_set(own.remove_divs().simple_hull())
        own = hull if hull.intersect(context).is_subset(own) else own
    return [] if own.is_empty() else conjunctions(own.gist(context))


@budgeted()
def ranges(points: PointSet, forms: Sequence[Linear], any_sizes: bool = False) -> list[Bounds]:
    """The least and greatest value of each form, at the set's own sizes or at any."""
    every = at_any_sizes(to_set(points)) if any_sizes else to_set(points)
    return [range_of(every, affine(form, every.get_space())) for form in forms]


@budgeted()
def least_values(points: PointSet, forms: Sequence[Linear]) -> list[int] | None:
    """The least value of each form in turn, up to one that has none; None if there is no point."""
    rest, found = to_set(points), list[int]()
    if rest.is_empty():
        return None
    for form in forms:
        if (least := number(rest.min_val(affine(form, rest.get_space())))) is None:
            break
        found.append(least)
        level = affine(form.shifted(-least), rest.get_space()).zero_basic_set()
        rest = rest.intersect(isl.Set.from_basic_set(level))
    return found


@budgeted()
def image(points: PointSet, forms: Sequence[Linear]) -> PointSet:
    """The values that the forms take together."""
    return from_set(graph(to_set(points), forms).range().coalesce())


@budgeted()
def simplified(form: Linear, domain: PointSet) -> Linear:
    """A form with the same values on the domain, and without the divisions that it settles."""
    points = to_set(domain)
    return form_of(affine(form, points.get_space()).gist(points))
