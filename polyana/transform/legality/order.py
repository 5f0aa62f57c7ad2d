"""How a plan orders the two ends of a dependence.

Distance ranges settle most questions with a few additions, and isl settles the rest. Both answer
the same question: is there a pair whose first gap that is not zero has a sought sign?
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.analysis.dependences import Candidate, DependenceModel
from polyana.analysis.memory import MemoryDependences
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

Groups = dict[tuple[int, int], list[list[DependenceModel]]]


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

    def __init__(self, dependences: MemoryDependences) -> None:
        self.model, self._dependences = dependences.model, dependences
        self.plan = source_plan(self.model)
        self._pairs: dict[tuple[object, ...], Pairs] = {}

    def of(self, plan: Plan) -> DependenceGraph:
        """The graph for a plan of this kernel, whose steps may have changed its storage."""
        return self if plan.model is self.model else _rewritten(self, plan.model)

    @cached_property
    def between(self) -> dict[tuple[int, int], list[DependenceModel]]:
        """The dependences from one statement to another, by their numbers."""
        found: dict[tuple[int, int], list[DependenceModel]] = {}
        for d in self._dependences.all:
            found.setdefault((d.source.statement.number, d.sink.statement.number), []).append(d)
        return found

    @cached_property
    def alike(self) -> Groups:
        """The same, in groups that distance ranges cannot tell apart."""
        return _grouped(self._dependences.all)

    @property
    def covering(self) -> Groups:
        """As `alike`, but with candidates where distances are costly and not yet known."""
        return self.alike if self._dependences.is_solved else self._covering

    @cached_property
    def _covering(self) -> Groups:
        found = self._dependences.covering()
        return self.alike if self._dependences.is_solved else _grouped(found)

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
            self._pairs[key] = Pairs(dependence._replace(within=EVERYWHERE).relation(tidy=False))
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
        if isinstance(dependence, Candidate):
            existence = self._dependences.existence
            return existence.has_sought(dependence, gaps(dependence, levels), ties)
        return self.pairs(dependence).has_sought(gaps(dependence, levels), ties)


def _grouped(dependences: Sequence[DependenceModel]) -> Groups:
    found: dict[tuple[int, int], dict[object, list[DependenceModel]]] = defaultdict(dict)
    for d in dependences:
        groups = found[d.source.statement.number, d.sink.statement.number]
        groups.setdefault((d.distance, d.exact, type(d)), []).append(d)
    return {statements: list(groups.values()) for statements, groups in found.items()}


@lru_cache(maxsize=64)
def graph_of(model: Model) -> DependenceGraph:
    return DependenceGraph(MemoryDependences(model))


@lru_cache(maxsize=64)
def _rewritten(graph: DependenceGraph, model: Model) -> DependenceGraph:
    """The graph after a change of storage. Accesses that it left alone are not solved again."""
    return DependenceGraph(MemoryDependences(model, graph._dependences.solver.for_another_model()))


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
    """As `by_ranges`. Ranges that only cover the distances prove no pair."""
    answer = by_ranges(dependence.distance, levels, ties)
    return None if answer and not dependence.is_settled else answer
