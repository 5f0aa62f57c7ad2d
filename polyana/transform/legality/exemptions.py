"""What the opt-ins of a parallel loop justify, for the loop as it stands in the final plan."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import AccessModel
from polyana.analysis.privatization import Private, private_variable
from polyana.analysis.reductions import Update, reductions_among, update_of
from polyana.analysis.regions import dim_form
from polyana.transform.forms import at_one, dims_in
from polyana.transform.legality.order import DependenceGraph, Level, levels_of
from polyana.transform.plan import OptIn, Plan, Span


class Exemptions(NamedTuple):
    """The variables on which a loop may carry dependences."""

    reductions: list[list[Update]]
    private: list[Private]

    def covers(self, dependence: DependenceModel) -> bool:
        source, sink = dependence.source, dependence.sink
        return any(variable.array == source.array for variable in self.private) or any(
            {source, sink} <= {access for update in updates for access in update.accesses}
            for updates in self.reductions
        )


Reassociated = dict[AccessModel, tuple[str, str]]
"""The reads and writes of updates that may run in any order, with their array and operator."""


def reassociated(plan: Plan) -> Reassociated:
    """An update counts while its load and its store stay together, with no other between them."""
    found: Reassociated = {}
    for array in plan.storage.family(*plan.storage.reassociated):
        for store in plan.model.accesses.get(array, ()):
            update = update_of(plan.model, store) if store.is_write else None
            if update and _is_whole(plan, update):
                found |= dict.fromkeys(update.accesses, (array, update.operator))
    return found


def is_reordered(dependence: DependenceModel, free: Reassociated) -> bool:
    """Whether the dependence joins two updates whose order does not matter."""
    kind = free.get(dependence.source)
    return kind is not None and kind == free.get(dependence.sink)


def _is_whole(plan: Plan, update: Update) -> bool:
    if update.load.statement is update.store.statement:
        return True
    users = {x.statement.number for x in plan.model.accesses[update.store.array]}
    rows = [row for row in plan.rows if row.statement in users]
    pairs = [(a, b) for a, b in pairwise(rows) if a.statement == update.load.statement.number]
    stores = [row for row in rows if row.statement == update.store.statement.number]
    return [b for _, b in pairs] == stores and all(
        (a.loops, a.values, a.where) == (b.loops, b.values, b.where) for a, b in pairs
    )


def exemptions_of(graph: DependenceGraph, plan: Plan) -> dict[str, Exemptions]:
    """For each loop that opts in to anything."""
    marks = {name: plan.mark(name) for name in plan.loop_names()}
    return {
        name: justified(graph, plan, plan.loop(name), mark.reductions, mark.private)
        for name, mark in marks.items()
        if mark and (mark.reductions or mark.private)
    }


def justified(
    graph: DependenceGraph, plan: Plan, loop: Span, reductions: OptIn, private: OptIn
) -> Exemptions:
    """Those of the variables opted in that the loop carries a dependence on, and that qualify."""
    rows = {row.statement: row for row in plan.rows_of(loop)}
    # What is private in tiles of size 1 is so in larger ones.
    iterations = {n: [*map(at_one, plan.times(row, loop.depth + 1))] for n, row in rows.items()}
    dependences = graph.among(list(rows))
    if any(
        x.values[: loop.depth + 1] != rows[x.statement].values[: loop.depth + 1]
        for x in plan.rows_of(loop)
    ):
        return Exemptions([], [])
    is_piece = any(x.statement in rows for x in plan.rows[: loop.start] + plan.rows[loop.stop :])
    if is_piece and not _has_whole_iterations(plan, loop):
        private = False  # what holds of whole statements need not hold of their pieces

    def levels(dependence: DependenceModel) -> list[Level]:
        ends = rows[dependence.source.statement.number], rows[dependence.sink.statement.number]
        return levels_of(plan, *ends, loop.depth + 1)

    def in_one_run(dependence: DependenceModel) -> bool:
        return graph.has_sought(dependence, levels(dependence)[:-1], True)

    def is_carried(dependence: DependenceModel) -> bool:
        *outer, own = levels(dependence)
        return graph.has_sought(
            dependence, [*outer, Level(own.source, own.sink, True, True)], False
        )

    # Each iteration would copy a packed cell in and out, which is no update.
    inner = {name for row in rows.values() for name in row.loops[loop.depth :]}
    buffered = plan.storage.family(*(x.array for name in inner for x in plan.axes[name].packs))
    found = Exemptions([], [])
    for array in dict.fromkeys(dependence.source.array for dependence in dependences):
        own = [dependence for dependence in dependences if dependence.source.array == array]
        reduces, copies = (
            opt_in is True or array in (opt_in or ()) for opt_in in (reductions, private)
        )
        if not (reduces or copies) or not (carried := [d for d in own if is_carried(d)]):
            continue
        if reduces and array not in buffered:
            groups = reductions_among(plan.model, iterations, carried, own, in_one_run)
            found.reductions.extend(groups)
            copies = copies and not groups
        if copies and (variable := private_variable(plan.model, array, iterations, own)):
            found.private.extend([] if is_piece and variable.keeps_last else [variable])
    return found


def _has_whole_iterations(plan: Plan, loop: Span) -> bool:
    """Whether the loop's pieces were all cut by one condition on its own and outer indices."""
    (where, values), *others = {(x.where, x.values[: loop.depth + 1]) for x in plan.rows_of(loop)}
    known = {value.terms for value in values}
    dims = dims_in(form for forms in where for form in forms)
    return not others and all(dim_form(position).terms in known for position in dims)
