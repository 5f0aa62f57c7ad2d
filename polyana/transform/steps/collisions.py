"""Two instances that a schedule gives the same time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations

from polyana.analysis.model import StatementModel
from polyana.analysis.witness import Instance, Witness
from polyana.isl.schedule_pairs import Timed, smallest_tie
from polyana.transform.forms import at_one
from polyana.transform.plan import Plan, Row


class Tie(Witness):
    """The two instances would run at the same time. They need not share a cell."""

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={value}" for name, value in self._parameters)
        return (
            f"{f'with {sizes}, ' if sizes else ''}{self.source} on line {self.source.line} "
            f"and {self.sink} would run at the same time"
        )


def size_of(parameters: Sequence[int]) -> tuple[int, int]:
    """A sort key for witnesses: sizes that are not negative come first, and then small ones."""
    return sum(x < 0 for x in parameters), sum(map(abs, parameters))


def first_tie(plan: Plan, groups: Iterable[Sequence[Row]]) -> Witness | None:
    """The smallest tie within any group of rows, which have as many loops as each other."""
    model, ties = plan.model, []
    ones = dict.fromkeys(plan.sizes, 1)  # a tie with a named size is shown at that size
    for group in groups:
        timed = [
            (model.statements[x.statement], Timed(plan.domain(x), [at_one(v) for v in x.values]))
            for x in group
        ]
        for (a, first), (b, second) in [*zip(timed, timed), *combinations(timed, 2)]:
            if point := smallest_tie(first, None if first is second else second):
                pair, sizes = point
                ends = _instance(a, pair[: len(a.loops)]), _instance(b, pair[len(a.loops) :])
                ties.append(
                    Tie((*zip(model.parameters, sizes), *ones.items()), *ends, "", (), True)
                )
    return min(ties, key=lambda tie: size_of(list(tie.parameters.values())), default=None)


def _instance(statement: StatementModel, indices: list[int]) -> Instance:
    line, names = statement.node.location.line, statement.scope.indices
    return Instance(statement.name, line, names, tuple(indices), False)
