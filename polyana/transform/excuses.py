"""What the opt-ins of a parallel loop justify, for the loop as it stands in the final plan."""

from __future__ import annotations

from typing import NamedTuple

from polyana.analysis.dependences import DependenceModel
from polyana.analysis.privatization import Private, private_variable
from polyana.analysis.reductions import Update, reductions_among
from polyana.transform.order import Level, Subject, levels_of
from polyana.transform.plan import Plan, Span, Wish


class Excuses(NamedTuple):
    """The variables on which a loop may carry dependences."""

    reductions: list[list[Update]]
    private: list[Private]

    def covers(self, dependence: DependenceModel) -> bool:
        source, sink = dependence.source, dependence.sink
        return any(variable.array == source.array for variable in self.private) or any(
            {source, sink} <= {access for update in updates for access in update.accesses}
            for updates in self.reductions
        )


def excuses_of(subject: Subject, plan: Plan) -> dict[str, Excuses]:
    """For each loop that opts in to anything."""
    marks = {name: plan.axes[name].mark for name in plan.loop_names()}
    return {
        name: justified(subject, plan, plan.loop(name), *mark)
        for name, mark in marks.items()
        if mark and (mark.reductions or mark.private)
    }


def justified(subject: Subject, plan: Plan, loop: Span, reductions: Wish, private: Wish) -> Excuses:
    """Those of the wished variables that the loop carries a dependence on, and that qualify."""
    rows = {row.statement: row for row in plan.rows_of(loop)}
    iterations = {n: plan.times(row, loop.depth + 1) for n, row in rows.items()}
    dependences = subject.among(list(rows))

    def levels(dependence: DependenceModel) -> list[Level]:
        ends = rows[dependence.source.statement.number], rows[dependence.sink.statement.number]
        return levels_of(plan, *ends, loop.depth + 1)

    def in_one_run(dependence: DependenceModel) -> bool:
        return subject.has_sought(dependence, levels(dependence)[:-1], True)

    def is_carried(dependence: DependenceModel) -> bool:
        *outer, own = levels(dependence)
        return subject.has_sought(
            dependence, [*outer, Level(own.source, own.sink, True, True)], False
        )

    found = Excuses([], [])
    for array in dict.fromkeys(dependence.source.array for dependence in dependences):
        own = [dependence for dependence in dependences if dependence.source.array == array]
        reduces, copies = (wish is True or array in (wish or ()) for wish in (reductions, private))
        if not (reduces or copies) or not (carried := [d for d in own if is_carried(d)]):
            continue
        if reduces:
            groups = reductions_among(plan.model, iterations, carried, own, in_one_run)
            found.reductions.extend(groups)
            copies = copies and not groups
        if copies and (variable := private_variable(plan.model, array, iterations, own)):
            found.private.append(variable)
    return found
