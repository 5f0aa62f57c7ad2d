"""A schedule from isl's scheduler, and tiles of one size for each of its bands."""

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
from polyana.constraints.union import PointSet
from polyana.errors import LimitError, UnsupportedError
from polyana.isl.schedule_maps import Found, computed_schedule
from polyana.transform.legality.questions import components, loops_in, runs_forward
from polyana.transform.plan import Span
from polyana.transform.search.covers import simple_cover
from polyana.transform.search.draft import Draft, fixed_loops, row_named
from polyana.transform.search.heuristics import has_holes, innermost_first
from polyana.transform.steps.catalog import after, step
from polyana.transform.steps.maps import as_texts
from polyana.transform.steps.structure import connected_runs, private_variables


class _Group(NamedTuple):
    """Statements that isl orders as one, by the `depth` loops around them all."""

    statements: Sequence[StatementModel]
    depth: int
    domain: PointSet

    def inner_time(self, statement: StatementModel) -> list[Linear]:
        time = source_order(statement)[2 * self.depth :]
        return time if len(time) + len(self.statements) > 2 else []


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


def reschedule(draft: Draft) -> None:
    """If isl finds nothing usable within the budget, the kernel's own order stays."""
    model = draft.plan.model
    groups = {group.statements[0].number: group for group in _groups(model, fixed_loops(model))}
    owners = {s.number: number for number, x in groups.items() for s in x.statements}
    dependences = [
        (owners[a], owners[b], simple_cover(dependence))
        for (a, b), between in draft.graph.of(draft.plan).between.items()
        for dependence in between
    ]
    domains = {number: group.domain for number, group in groups.items()}
    for fuse in (True, False) if groups else ():
        with suppress(UnsupportedError, LimitError):
            outer = _times(computed_schedule(domains, dependences, fuse), {})
            times = {
                s.number: outer.get(number, [Linear((), -1)]) + group.inner_time(s)
                for number, group in groups.items()
                for s in group.statements
            }
            found = step("reschedule", dict(as_texts(model, times)))
            if not has_holes(after(draft.plan, found)) and draft.attempt(found):
                return


def band_from(draft: Draft, loop: Span) -> list[Span]:
    """The longest fully permutable band that starts at the loop."""
    forward = partial(runs_forward, draft.graph, draft.plan, outside=loop.depth)
    return list(takewhile(forward, draft.nest(loop)))


def tile_bands(draft: Draft, loop: Span, size: int) -> None:
    band = band_from(draft, loop)
    if len(band) > 1 and draft.attempt(step("tile", {span.name: size for span in band})):
        _arrange(draft, loop.name)
        return
    for inner in loops_in(draft.plan, loop):
        tile_bands(draft, inner, size)


def _arrange(draft: Draft, name: str) -> None:
    """Inside a tile, part what the source had apart, and run the best loop innermost."""

    def ties(statement: StatementModel) -> list[object]:
        """What keeps statements in one loop: one body, a private variable or a fixed loop."""
        fixed = [loop for loop in statement.loops if loop.node.name in draft.fixed]
        return [statement.loops, *private_variables(statement), *fixed]

    loop = draft.plan.loop(name)
    if name in draft.fixed:
        return
    groups = components(draft.graph, draft.plan, loop, ties)
    if len(groups) > 1 and draft.attempt(step("distribute", name, groups)):
        for group in groups:
            _arrange(draft, row_named(draft.plan, group[0]).loops[loop.depth])
        return
    nest = draft.nest(loop)
    for best in innermost_first(draft.graph, draft.plan, nest):
        order = [span.name for span in nest if span != best] + [best.name]
        if best == nest[-1] or draft.attempt(step("permute", order)):
            loop = draft.plan.loop(order[0])
            break
    for inner in loops_in(draft.plan, loop):
        _arrange(draft, inner.name)
