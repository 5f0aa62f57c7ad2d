"""The steps that remove dependences which come only from reusing a variable."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from polyana.analysis.dependences import DependenceModel
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.ir.nodes import WORLD
from polyana.transform.legality.judge import violated
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.legality.questions import is_legal
from polyana.transform.lifetimes import starts_afresh
from polyana.transform.plan import Plan
from polyana.transform.steps.catalog import Step, after, step


def remedy(graph: DependenceGraph, plan: Plan) -> list[Step] | None:
    """Further steps, each of which copies a variable, with which an illegal plan is legal."""
    plan, steps = with_copies(graph, plan)
    return steps if steps and is_legal(graph, plan) else None


def with_copies(graph: DependenceGraph, plan: Plan) -> tuple[Plan, list[Step]]:
    """The plan with a copy of each variable that it misuses, wherever that loses no value."""
    steps: list[Step] = []
    if plan.collision or plan.storage.losses:
        return plan, steps
    tried: set[Step] = set()
    while True:
        options = (x for d in violated(graph, plan) for x in _options(plan, d) if x not in tried)
        if (option := next(options, None)) is None:
            return plan, steps
        tried.add(option)
        with suppress(InvalidArgumentError, UnsupportedError):
            if not (changed := after(plan, option)).storage.losses:
                plan, steps = changed, [*steps, option]


def _options(plan: Plan, dependence: DependenceModel) -> Iterator[Step]:
    """A copy in the loop around all uses, or else in the loop that carries the dependence."""
    source, model, depth = dependence.source, plan.model, dependence.depth
    if depth is None or source.array == WORLD or source.statement.name in plan.storage.saves:
        return
    users = [x.statement for x in model.accesses[source.array]]
    around = [loop for loop in dependence.loops if all(loop in x.loops for x in users)]
    if len(around) >= depth and starts_afresh(model, source.array, around[-1]):
        yield step("privatize", source.array, None)
    if starts_afresh(model, source.array, carrier := dependence.loops[depth - 1]):
        yield step("privatize", source.array, carrier.node.name)
