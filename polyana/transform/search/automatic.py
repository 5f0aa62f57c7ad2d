"""A schedule from isl's scheduler, followed by ordinary steps that tile it and mark it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, takewhile
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.analysis.dataflow import source_order
from polyana.analysis.model import LoopModel, Model, StatementModel
from polyana.analysis.regions import points_of
from polyana.analysis.trip_counts import trip_facts
from polyana.constraints.union import PointSet
from polyana.errors import LimitError, UnsupportedError
from polyana.isl.schedule_maps import Found, computed_schedule
from polyana.transform.bounds import has_affine_bounds
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.legality.questions import (
    components,
    is_legal,
    loops_in,
    perfect_nest,
    runs_forward,
)
from polyana.transform.plan import Span
from polyana.transform.search.heuristics import (
    has_holes,
    innermost_first,
    streaming_loop,
    tile_sizes,
)
from polyana.transform.steps.catalog import Step, after, step
from polyana.transform.steps.maps import as_texts
from polyana.transform.steps.structure import connected_runs, private_variables

_TINY = 4


class _Group(NamedTuple):
    """Statements that isl orders as one, by the `depth` loops around them all."""

    statements: Sequence[StatementModel]
    depth: int
    domain: PointSet

    def inner_time(self, statement: StatementModel) -> list[Linear]:
        time = source_order(statement)[2 * self.depth :]
        return time if len(time) + len(self.statements) > 2 else []


def automatic_steps(graph: DependenceGraph, tile: bool | int, parallel: bool) -> list[Step]:
    chooser = _Chooser(graph)
    if graph.model.statements:
        chooser.reschedule()
    for nest in loops_in(chooser.plan, None) if tile else ():
        chooser.tile(nest, tile, parallel)
    for nest in loops_in(chooser.plan, None) if parallel else ():
        chooser.parallelize(nest)
    return chooser.steps


def _fixed_loops(model: Model) -> set[LoopModel]:
    """The loops that stay as they are: all within one that is not affine, and tiny inner nests.

    The compiler unrolls the latter, which beats anything that isl would make of them.
    """

    def is_tiny(loop: LoopModel) -> bool:
        return 0 < (trip_facts(model, loop).constant or 0) <= _TINY

    def starts(loop: LoopModel) -> bool:
        inner = (x for statement in loop.statements for x in statement.loops[len(loop.outer) :])
        window = not all(map(is_tiny, loop.outer)) and all(map(is_tiny, inner))
        return window or not has_affine_bounds(loop)

    roots = set(filter(starts, model.loops))
    return {loop for loop in model.loops if not roots.isdisjoint((*loop.outer, loop))}


def _groups(model: Model, fixed: set[LoopModel]) -> Iterator[_Group]:
    """A fixed loop stays whole, and so does a run of statements that private variables link."""

    def fixed_loop(statement: StatementModel) -> LoopModel | None:
        return next((loop for loop in statement.loops if loop in fixed), None)

    for key, run in groupby(model.statements, lambda s: fixed_loop(s) or s.loops):
        statements = list(run)
        if isinstance(key, LoopModel):
            reach = points_of(key.reach, key.scope.indices, model.parameters)
            yield _Group(statements, len(key.outer), reach)
            continue
        for linked in connected_runs([set(private_variables(s)) for s in statements]):
            members, scope = statements[linked.start : linked.stop], statements[0].scope
            region = tuple(dict.fromkeys(part for s in members for part in s.region))
            domain = points_of(region, scope.indices, model.parameters)
            yield _Group(members, len(scope.indices), domain)


def _times(
    nodes: Sequence[Found | int], prefix: dict[int, list[Linear]]
) -> dict[int, list[Linear]]:
    """Each group's time, which ends with its position among its neighbours."""
    times = {}
    for position, node in enumerate(nodes):
        place = Linear((), position)
        if isinstance(node, int):
            times[node] = [*prefix.get(node, ()), place]
        else:
            own = {
                n: [*prefix.get(n, ()), place, *(x[n] for x in node.members)]
                for n in node.members[0]
            }
            times |= _times(node.body, own)
    return times


class _Chooser:
    """Takes only the steps that leave the plan legal."""

    def __init__(self, graph: DependenceGraph) -> None:
        self.graph, self.plan, self.model = graph, graph.plan, graph.model
        self.steps: list[Step] = []
        self.fixed_loops = _fixed_loops(self.model)
        self.fixed = {loop.node.name for loop in self.fixed_loops}

    def attempt(self, *steps: Step) -> bool:
        plan = self.plan
        for item in steps:
            plan = after(plan, item)
        if legal := is_legal(self.graph, plan):
            self.plan = plan
            self.steps += steps
        return legal

    def reschedule(self) -> None:
        """If isl finds nothing usable within the budget, the kernel's own order stays."""
        groups = {
            group.statements[0].number: group for group in _groups(self.model, self.fixed_loops)
        }
        owners = {s.number: number for number, x in groups.items() for s in x.statements}
        dependences = [
            (owners[a], owners[b], dependence.relation())
            for (a, b), between in self.graph.between.items()
            for dependence in between
        ]
        domains = {number: group.domain for number, group in groups.items()}
        for fuse in (True, False):
            with suppress(UnsupportedError, LimitError):
                outer = _times(computed_schedule(domains, dependences, fuse), {})
                times = {
                    s.number: outer.get(number, [Linear((), -1)]) + group.inner_time(s)
                    for number, group in groups.items()
                    for s in group.statements
                }
                found = step("reschedule", dict(as_texts(self.model, times)))
                if not has_holes(after(self.plan, found)) and self.attempt(found):
                    return
        for name in self.plan.loop_names():
            if self.plan.axes[name].mark:
                self.steps.append(step("serialize", name))
                self.plan = after(self.plan, self.steps[-1])

    def band_from(self, loop: Span) -> list[Span]:
        """The longest fully permutable band that starts at the loop."""
        forward = partial(runs_forward, self.graph, self.plan, outside=loop.depth)
        return list(takewhile(forward, self.movable_nest(loop)))

    def movable_nest(self, loop: Span) -> list[Span]:
        return [span for span in perfect_nest(self.plan, loop) if span.name not in self.fixed]

    def tile(self, loop: Span, size: bool | int, parallel: bool) -> None:
        band = self.band_from(loop)
        if len(band) > 1:
            if size is True and self.stream(band, parallel):
                return
            sizes = tile_sizes(self.graph, self.plan, band) if size is True else [size] * len(band)
            if self.attempt(step("tile", {span.name: n for span, n in zip(band, sizes)})):
                self.arrange(loop.name)
                return
        for inner in loops_in(self.plan, loop):
            self.tile(inner, size, parallel)

    def stream(self, band: Sequence[Span], parallel: bool) -> bool:
        """Walk a band in memory order, unless tiles would give it reuse or a wavefront."""
        best = streaming_loop(self.plan, band, self.fixed_loops)
        if best is None:
            return False
        order = [span.name for span in band if span != best] + [best.name]
        permute = step("permute", order)
        if parallel:
            marked = after(after(self.plan, permute), step("parallelize", order[0], False, False))
            if not is_legal(self.graph, marked):
                return False
        return best == band[-1] or self.attempt(permute)

    def ties(self, statement: StatementModel) -> list[object]:
        """What keeps statements in one loop: one body, a private variable or a fixed loop."""
        fixed = self.fixed_loops.intersection(statement.loops)
        return [statement.loops, *private_variables(statement), *fixed]

    def arrange(self, name: str) -> None:
        """Inside a tile, part what the source had apart, and run the best loop innermost."""
        loop = self.plan.loop(name)
        if name in self.fixed:
            return
        groups = components(self.graph, self.plan, loop, self.ties)
        if len(groups) > 1 and self.attempt(step("distribute", name, groups)):
            for group in groups:
                self.arrange(self.plan.rows[self.plan.statement(group[0]).start].loops[loop.depth])
            return
        nest = self.movable_nest(loop)
        for best in innermost_first(self.graph, self.plan, nest):
            order = [span.name for span in nest if span != best] + [best.name]
            if best == nest[-1] or self.attempt(step("permute", order)):
                loop = self.plan.loop(order[0])
                break
        for inner in loops_in(self.plan, loop):
            self.arrange(inner.name)

    def parallelize(self, loop: Span) -> None:
        """The outermost loop that is parallel, or a wavefront of tiles."""
        marks = [
            step("parallelize", x.name, False, False) for x in perfect_nest(self.plan, loop)[:2]
        ]
        if self.attempt(marks[0]):
            return
        tiles = [
            x.name
            for x in self.band_from(loop)[:2]
            if self.plan.axes[x.name].variable.endswith("_tile")
        ]
        if len(tiles) == 2 and (
            self.attempt(marks[1]) or self.attempt(step("wavefront", tiles, True))
        ):
            return
        for inner in loops_in(self.plan, loop):
            self.parallelize(inner)
