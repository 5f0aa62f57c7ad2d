"""Which cells the iterations of a loop write: what privatisation asks of isl."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.constraints.union import PointSet, Relation
from polyana.isl.context import budgeted
from polyana.isl.library import IN, SET, isl
from polyana.isl.matrices import split, to_map, to_set
from polyana.isl.regions import conjunctions
from polyana.isl.schedule_pairs import Timed, affine, graph


class Touch(NamedTuple):
    """The cells that the instances of a statement may touch, or are `sure` to, and when."""

    cells: Relation
    time: Sequence[Linear]
    sure: bool


@budgeted()
def sinks_cover(sources: Sequence[tuple[Relation, Sequence[Linear]]], instances: PointSet) -> bool:
    """Whether each instance is the sink of some pair at which the relation's forms are 0."""
    rest = to_set(instances)
    for relation, forms in sources:
        pairs = to_set(relation)
        for form in forms:
            zero = affine(form, pairs.get_space()).zero_basic_set()
            pairs = pairs.intersect(isl.Set.from_basic_set(zero))
        rest = rest.subtract(split(pairs, relation.num_source_dims).range())
    return bool(rest.is_empty())


@budgeted()
def last_iteration_covers(writes: Sequence[Touch], runs: Sequence[Timed]) -> bool:
    """Whether each run of a loop, the last dim of the times, ends by writing all that it writes.

    A run must also write something, since a copy that was never written would replace the value.
    """
    times = reduce(isl.Set.union, [run.graph().range() for run in runs])
    outer = len(runs[0].time) - 1
    loop = split(times, outer)
    if not times.is_bounded():
        return False
    last = loop.lexmax().wrap().flatten()
    every, final = [], []
    for write in writes:
        cells = to_map(write.cells)
        by_time = cells.apply_domain(graph(cells.domain(), write.time))
        every.append(by_time.project_out(IN, outer, 1))
        ending = by_time.intersect_domain(last).project_out(IN, outer, 1)
        final.append(ending if write.sure else isl.Map.empty(ending.get_space()))
    written = reduce(isl.Map.union, final)
    always = loop.domain().is_subset(written.domain())
    return bool(always and reduce(isl.Map.union, every).is_subset(written))


@budgeted()
def occupied(domains: Sequence[PointSet], reach: PointSet) -> list[tuple[Linear, ...]]:
    """Where, within the dims of `reach`, any of the domains has a point: forms that are `>= 0`."""
    depth = reach.num_dims
    parts = [to_set(x).project_out(SET, depth, x.num_dims - depth) for x in domains]
    return conjunctions(reduce(isl.Set.union, parts).coalesce().gist(to_set(reach)))
