"""How a plan orders the two ends of a dependence.

Distance ranges settle most questions with a few additions, and isl settles the rest. Both answer
the same question: is there a pair whose first gap that is not zero has a sought sign?
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.analysis.dependences import DependenceModel, in_order, memory_dependences
from polyana.analysis.model import Model
from polyana.analysis.regions import dim_form, moved
from polyana.constraints.region import EVERYWHERE, intersect, where
from polyana.isl.dependence import Distance
from polyana.isl.schedule_pairs import Gap, Pairs
from polyana.transform.forms import has_named_size, substituted
from polyana.transform.legality.estimates import (
    Estimates,
    are_apart,
    by_ranges,
    estimate,
    with_offsets,
)
from polyana.transform.plan import Plan, Row, source_plan


class Level(NamedTuple):
    """A loop around both ends: the time of each, and the signs of their gap that are sought.

    With a `width`, a positive gap is sought only if it is smaller.
    """

    source: Linear
    sink: Linear
    negative: bool = False
    positive: bool = False
    width: int = 0


class DependenceGraph:
    """A kernel with what its schedules share. It grows with the kernel, not with the checks."""

    def __init__(self, model: Model, dependences: Callable[[], list[DependenceModel]]) -> None:
        self.model, self._dependences = model, dependences
        self.plan = source_plan(model)
        self._pairs: dict[tuple[object, ...], Pairs] = {}

    def of(self, plan: Plan) -> DependenceGraph:
        """The graph for a plan of this kernel, whose steps may have changed its storage."""
        return self if plan.model is self.model else _rewritten(self, plan.model)

    @cached_property
    def between(self) -> dict[tuple[int, int], list[DependenceModel]]:
        """The dependences from one statement to another, by their numbers."""
        found: dict[tuple[int, int], list[DependenceModel]] = {}
        for d in self._dependences():
            found.setdefault((d.source.statement.number, d.sink.statement.number), []).append(d)
        return found

    @cached_property
    def alike(self) -> dict[tuple[int, int], list[list[DependenceModel]]]:
        """The same, in groups that distance ranges cannot tell apart."""
        found = {}
        for key, dependences in self.between.items():
            groups: dict[object, list[DependenceModel]] = {}
            for d in dependences:
                groups.setdefault((d.distance, d.exact), []).append(d)
            found[key] = list(groups.values())
        return found

    def among(self, statements: Sequence[int]) -> list[DependenceModel]:
        return [d for a in statements for b in statements for d in self.between.get((a, b), ())]

    def joining(self, source: Row, sink: Row) -> list[DependenceModel]:
        """The dependences from one row to another."""
        return narrowed(self.between.get((source.statement, sink.statement), []), source, sink)

    def pairs(self, dependence: DependenceModel) -> Pairs:
        if (model := dependence.source.statement.model) is not self.model:
            return _rewritten(self, model).pairs(dependence)
        key = dependence[:3]
        if key not in self._pairs:
            self._pairs[key] = Pairs(dependence._replace(within=EVERYWHERE).relation())
        return self._pairs[key].within(dependence.within)

    def has_sought(self, dependence: DependenceModel, levels: Sequence[Level], ties: bool) -> bool:
        answer = by_distance(dependence, estimates(dependence.distance, levels), ties)
        if answer is not None:
            return answer
        cover = with_offsets(dependence)
        if (
            cover != dependence.distance
            and by_ranges(cover, estimates(cover, levels), ties) is False
        ):
            return False
        return self.pairs(dependence).has_sought(gaps(dependence, levels), ties)


@lru_cache(maxsize=64)
def graph_of(model: Model) -> DependenceGraph:
    return DependenceGraph(model, lambda: memory_dependences(model))


@lru_cache(maxsize=64)
def _rewritten(graph: DependenceGraph, model: Model) -> DependenceGraph:
    """The graph after a change of storage. Variables that it left alone are not analysed again."""

    def uses(model: Model, array: str) -> list[object]:
        accesses = model.accesses.get(array, ())
        return [(x.statement.name, x.ref, x.is_write, x.exact, x.cases) for x in accesses]

    def dependences() -> list[DependenceModel]:
        if "between" not in vars(graph):  # there is nothing to reuse yet
            return memory_dependences(model)
        old, found = graph.model, []
        known = [d for group in graph.between.values() for d in group]
        for array, accesses in model.accesses.items():
            if uses(old, array) != uses(model, array):
                found += memory_dependences(replace(model, accesses={array: accesses}))
                continue
            new = dict(zip(old.accesses[array], accesses))
            own = (d for d in known if d.source in new)
            found += [d._replace(source=new[d.source], sink=new[d.sink]) for d in own]
        return in_order(found)

    return DependenceGraph(model, dependences)


def narrowed(dependences: list[DependenceModel], source: Row, sink: Row) -> list[DependenceModel]:
    """Dependences between two statements, narrowed to the pieces that the rows hold."""
    if not dependences or source.where == sink.where == EVERYWHERE:
        return dependences
    dependences = [x for x in dependences if not are_apart(x.distance, source.where, sink.where)]
    if not dependences:
        return []
    offset = len(dependences[0].source.statement.loops)
    later = tuple(tuple([moved(form, offset) for form in forms]) for forms in sink.where)
    within = intersect(source.where, later)
    return [dependence._replace(within=within) for dependence in dependences]


def levels_of(plan: Plan, source: Row, sink: Row, depth: int) -> list[Level]:
    """The outer loops, up to `depth`, with no sign sought."""
    return [Level(plan.time(source, i), plan.time(sink, i)) for i in range(depth)]


def gaps(dependence: DependenceModel, levels: Sequence[Level]) -> list[Gap]:
    offset = len(dependence.source.statement.loops)
    if not any(has_named_size(level.source, level.sink) for level in levels):
        return [Gap(moved(x.sink, offset).minus(x.source), *x[2:]) for x in levels]
    count = offset + len(dependence.sink.statement.loops)
    ends = None, [dim_form(i) for i in range(offset, count)]
    dims: dict[tuple[Linear, int], Linear] = {}

    def unfolded(form: Linear, end: int) -> tuple[Linear, list[tuple[Linear, int]]]:
        """The form with a further dim for each tile of a named size, and those tiles."""
        tiles: list[tuple[Linear, int]] = []

        def dim_for(value: Linear, size: int) -> Linear:
            tiles.append((value, size))
            return dims.setdefault((value, size), dim_form(count + len(dims)))

        return substituted(form, ends[end], dim_for), tiles

    found = []
    for level in levels:
        (source, earlier), (sink, later) = unfolded(level.source, 0), unfolded(level.sink, 1)
        given = EVERYWHERE
        for a, b in zip(earlier, later):
            if (
                a[1] == b[1]
            ):  # at any one size, tiles are in their values' order, and no further apart
                tiles, values = dims[b].minus(dims[a]), b[0].minus(a[0])
                ahead = where(tiles, values.minus(tiles))
                behind = where(tiles.times(-1), tiles.minus(values), values.negated())
                given = intersect(given, ahead + behind)
        found.append(Gap(sink.minus(source), *level[2:], count + len(dims), given))
    return found


def estimates(distance: Distance, levels: Sequence[Level]) -> Estimates:
    known = len(distance)
    return tuple([(None if x.width else estimate(x[0], x[1], known), x[2], x[3]) for x in levels])


def by_distance(dependence: DependenceModel, levels: Estimates, ties: bool) -> bool | None:
    """As `by_ranges`. The pair that the ranges prove may lie outside a piece."""
    answer = by_ranges(dependence.distance, levels, ties)
    return None if answer and dependence.within != EVERYWHERE else answer
