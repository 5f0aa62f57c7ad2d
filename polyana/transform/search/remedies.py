"""Steps that take a violated dependence away: copies of a reused variable, and splits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from polyana.analysis.dependences import DependenceModel
from polyana.analysis.regions import moved
from polyana.errors import InvalidArgumentError, UnsupportedError
from polyana.ir.expressions import show
from polyana.ir.nodes import WORLD
from polyana.ir.piecewise import Scope
from polyana.isl.schedule_cells import occupied
from polyana.isl.storage import image
from polyana.transform.forms import condition_of, dims_in, has_named_size
from polyana.transform.legality.judge import violated
from polyana.transform.legality.order import DependenceGraph
from polyana.transform.legality.questions import is_legal
from polyana.transform.plan import Plan, shared_depth
from polyana.transform.steps.catalog import Step, after, step
from polyana.transform.steps.lifetimes import starts_afresh

_MOST_SPLITS = 2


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
        broken = violated(graph, plan, rough=True)
        options = (x for d in broken for x in _options(plan, d) if x not in tried)
        if (option := next(options, None)) is None:
            return plan, steps
        tried.add(option)
        with suppress(InvalidArgumentError, UnsupportedError):
            if not (changed := after(plan, option)).storage.losses:
                plan, steps = changed, [*steps, option]


def _options(plan: Plan, dependence: DependenceModel) -> Iterator[Step]:
    """A copy in the loop around all uses, or else in the loop that carries the dependence."""
    source, model, depth = dependence.source, plan.model, dependence.depth
    if depth is None or source.array == WORLD or source.statement.name in dict(plan.storage.saves):
        return
    users = [x.statement for x in model.accesses[source.array]]
    around = [loop for loop in dependence.loops if all(loop in x.loops for x in users)]
    if len(around) >= depth and starts_afresh(model, source.array, around[-1]):
        yield step("privatize", source.array, None)
    if starts_afresh(model, source.array, carrier := dependence.loops[depth - 1]):
        yield step("privatize", source.array, carrier.node.name)


def splits(graph: DependenceGraph, plan: Plan, most: int = _MOST_SPLITS) -> list[Step] | None:
    """Splits of loops that make a plan legal, by parting sources from their sinks."""
    if plan.collision or plan.storage.losses:
        return None
    if (dependence := next(violated(graph, plan), None)) is None:
        return []
    for option in dict.fromkeys(_cuts(plan, dependence)) if most else ():
        with suppress(InvalidArgumentError, UnsupportedError):
            if (rest := splits(graph, after(plan, option), most - 1)) is not None:
                return [option, *rest]
    return None


def _cuts(plan: Plan, dependence: DependenceModel) -> Iterator[Step]:
    """Each bound that a loop's index has at all the sources, or before all the sinks."""
    ends = dependence.source.statement, dependence.sink.statement
    rows = ([row for row in plan.rows if row.statement == end.number] for end in ends)
    pairs = dependence.relation()
    for source, sink in product(*rows):
        for depth, name in enumerate(source.loops[: shared_depth(source, sink)]):
            if plan.axes[name].jam or has_named_size(source.values[depth], sink.values[depth]):
                continue
            scope = Scope([name], plan.model.parameters)
            for row, offset, is_sink in ((source, 0, False), (sink, len(ends[0].loops), True)):
                every = image(plan.domain(row), [row.values[depth]])
                used = image(pairs, [moved(row.values[depth], offset)])
                for bound in (
                    x for forms in occupied([used], every) for x in forms if dims_in([x])
                ):
                    first = bound.negated() if is_sink else bound
                    yield step("split", name, show(condition_of([(first,)], scope)))
