"""The one legality test, over a whole plan and for all parameter values.

A plan is legal when it is one-to-one on instances, every dependence keeps its order, and no loop
that is marked parallel carries a dependence which its opt-ins do not cover. Where steps have
changed storage, that must lose no value, and the dependences are those of the new storage.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple

from polyana.analysis.dependences import DependenceModel
from polyana.errors import LimitError
from polyana.transform.legality.exemptions import exemptions_of, is_reordered, reassociated
from polyana.transform.legality.order import (
    DependenceGraph,
    Level,
    by_distance,
    estimates,
    gaps,
    narrowed,
)
from polyana.transform.plan import Plan, Row, at_sizes, shared_depth

Status = Literal["legal", "illegal", "unknown"]
_LARGE = 1024  # a tile that holds the whole of most dependences


class Judgement(NamedTuple):
    """`limit` is the message of a budget that ran out, when that is why the status is unknown."""

    status: Status
    limit: str = ""


class Question(NamedTuple):
    """Groups of dependences between two statements, and the pairs that would be violations."""

    groups: list[list[DependenceModel]]
    loops: tuple[str, ...]
    levels: list[Level]
    ties: bool


def questions(graph: DependenceGraph, plan: Plan, rough: bool = False) -> Iterator[Question]:
    """If they may be `rough`, some are about candidates."""
    graph, free = graph.of(plan), reassociated(plan)
    alike = graph.covering if rough else graph.alike
    places: dict[int, list[tuple[int, Row]]] = {}
    for position, row in enumerate(plan.rows):
        places.setdefault(row.statement, []).append((position, row))
    is_split = len(places) < len(plan.rows)
    times = [plan.times(row) for row in plan.rows]
    marked = {name: x.mark.width * (not x.mark.threads) for name, x in plan.axes.items() if x.mark}
    exemptions = exemptions_of(graph, plan) if marked else {}
    pairs = ((x, *ends) for (a, b), x in alike.items() for ends in product(places[a], places[b]))
    for groups, (before, source), (after, sink) in pairs:
        loops = source.loops[: shared_depth(source, sink)]
        if not loops and before <= after:
            continue
        levels = [
            Level(x, y, True, name in marked, marked.get(name, 0))
            for name, x, y in zip(loops, times[before], times[after])
        ]
        if not free and exemptions.keys().isdisjoint(loops):
            if is_split:
                groups = [found for x in groups if (found := narrowed(x, source, sink))]
            if groups:
                yield Question(groups, loops, levels, before > after)
            continue
        for dependence in graph.joining(source, sink):
            ordered, relaxed = not is_reordered(dependence, free), []
            for name, level in zip(loops, levels):
                exempt = name in exemptions and exemptions[name].covers(dependence)
                races = level.positive and not exempt
                relaxed.append(level._replace(negative=ordered or races, positive=races))
            if ordered or any(level.positive for level in relaxed):
                yield Question([[dependence]], loops, relaxed, ordered and before > after)


def judge(graph: DependenceGraph, plan: Plan, *, fast: bool = True) -> Judgement:
    """Without `fast`, isl answers every question."""
    verdict = _judge(graph, plan, fast)
    if plan.sizes and verdict.status == "illegal" and failing_sizes(graph, plan) is None:
        return Judgement(
            "unknown", "the tiles are not proved legal at all sizes; tile with numbers"
        )
    return verdict


def failing_sizes(
    graph: DependenceGraph, plan: Plan, status: Status = "illegal"
) -> Sequence[int] | None:
    """Numbers for the named tile sizes at which the plan has this status, by a short search."""
    count = len(plan.sizes)
    alike = [(size,) * count for size in (2, 1, 3, 4, 8, _LARGE)]
    one_apart = [
        tuple(own if i == position else rest for i in range(count))
        for own, rest in ((1, 2), (1, _LARGE), (_LARGE, 1), (2, 3))
        for position in range(count)
    ]
    for sizes in dict.fromkeys(alike + one_apart):
        if _judge(graph, at_sizes(plan, sizes), True).status == status:
            return sizes
    return None


def _judge(graph: DependenceGraph, plan: Plan, fast: bool) -> Judgement:
    if plan.collision or any(loss.witness.exact for loss in plan.storage.losses):
        return Judgement("illegal")
    graph, verdict = graph.of(plan), Judgement("unknown" if plan.storage.losses else "legal")
    undecided = []
    try:
        for groups, _, levels, ties in questions(graph, plan, fast):
            estimated = estimates(groups[0][0].distance, levels)
            for group in groups:
                violated = by_distance(group[0], estimated, ties) if fast else None
                if violated is None:
                    undecided += [(dependence, levels, ties) for dependence in group]
                elif violated and group[0].exact:
                    return Judgement("illegal")
                elif violated:
                    verdict = Judgement("unknown")
    except LimitError as error:
        return Judgement("unknown", str(error))
    for dependence, levels, ties in undecided:
        if dependence.exact or verdict.status == "legal":
            try:
                if (
                    graph.has_sought(dependence, levels, ties)
                    if fast
                    else graph.pairs(dependence).has_sought(gaps(dependence, levels), ties)
                ):
                    if dependence.exact:
                        return Judgement("illegal")
                    verdict = Judgement("unknown")
            except LimitError as error:
                verdict = Judgement("unknown", str(error))
    return verdict


def violated(graph: DependenceGraph, plan: Plan, rough: bool = False) -> Iterator[DependenceModel]:
    """The dependences that the plan breaks, found one by one and without witnesses."""
    for groups, _, levels, ties in questions(graph, plan, rough):
        yield from (d for group in groups for d in group if graph.has_sought(d, levels, ties))
