"""The witnesses of an illegal plan."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from polyana.affine.expr import AffineExpr, Dim, Symbol
from polyana.affine.linear import Linear
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.witness import Witness, sizes_to_avoid, witness_at
from polyana.constraints.region import EVERYWHERE, intersect, where
from polyana.errors import LimitError
from polyana.transform.legality.exemptions import is_reordered, reassociated
from polyana.transform.legality.judge import Question, failing_sizes, questions
from polyana.transform.legality.order import DependenceGraph, by_distance, estimates, gaps
from polyana.transform.plan import Plan, at_sizes
from polyana.transform.steps.collisions import size_of


class Violation(NamedTuple):
    """A pair that runs in the wrong order, or at once in the parallel `loop`."""

    dependence: DependenceModel
    witness: Witness
    loop: str | None


class _Rank(NamedTuple):
    """The least is the easiest to follow."""

    is_inexact: bool
    overruns: bool
    size: tuple[int, int]
    is_not_flow: bool
    indices: int


def violations(graph: DependenceGraph, plan: Plan, only_first: bool = False) -> list[Violation]:
    """Each violated dependence at its smallest sizes: exact, runnable and small ones first.

    To find `only_first` needs no distances, so its dependence may be a candidate.
    """
    if plan.sizes:
        sizes = failing_sizes(graph, plan) or failing_sizes(graph, plan, "unknown")
        named = tuple(zip(plan.sizes, sizes or ()))
        return [
            x._replace(witness=replace(x.witness, _parameters=x.witness._parameters + named))
            for x in (violations(graph, at_sizes(plan, sizes), only_first) if sizes else ())
        ]
    graph, found = graph.of(plan), list[tuple[_Rank, Violation]]()
    for dependence, question in _suspects(graph, plan, only_first):
        if only_first:
            rival = _small_enough(dependence, found[0][0]) if found else dependence
            # Whether there is a violation is much quicker to ask than how small it is.
            if not (rival.within and graph.has_sought(rival, question.levels, question.ties)):
                continue
        if entry := _smallest(graph, plan, dependence, question):
            found = [min([*found, entry], key=_rank)] if only_first else [*found, entry]
    first: dict[DependenceModel, Violation] = {}  # several pieces may violate one dependence
    for _, violation in sorted(found, key=_rank):
        whole = violation.dependence._replace(within=EVERYWHERE)
        first.setdefault(whole, violation._replace(dependence=whole))
    return list(first.values())


def _rank(entry: tuple[_Rank, Violation]) -> tuple[object, ...]:
    """Ties go to the earlier accesses, in whatever order they were found."""
    rank, (dependence, witness, _) = entry
    ends = dependence.source, dependence.sink
    statements = [end.statement.number for end in ends]
    accesses = [end.statement.accesses.index(end) for end in ends]
    return (
        rank,
        statements,
        accesses,
        witness.source.indices,
        witness.sink.indices,
        witness._parameters,
    )


def _suspects(
    graph: DependenceGraph, plan: Plan, rough: bool
) -> Iterator[tuple[DependenceModel, Question]]:
    """The dependences that distance ranges do not clear."""
    for question in questions(graph, plan, rough):
        estimated = estimates(question.groups[0][0].distance, question.levels)
        for group in question.groups:
            if by_distance(group[0], estimated, question.ties) is not False:
                yield from ((dependence, question) for dependence in group)


def _small_enough(dependence: DependenceModel, best: _Rank) -> DependenceModel:
    """Narrowed to a region that holds every pair that ranks no later than `best`."""
    negative, total = best.size
    if not (best.is_inexact or best.overruns or negative):
        sizes = [Symbol(n) for n in range(len(dependence.source.statement.model.parameters))]
        depth = len(dependence.source.statement.loops) + len(dependence.sink.statement.loops)
        small = where(*map(Linear.atom, sizes), _at_most(sizes, total))
        if (is_not_flow := dependence.kind != "flow") >= best.is_not_flow:
            near = where(_at_most(map(Dim, range(depth)), best.indices))
            tied = near if is_not_flow == best.is_not_flow else ()
            small = intersect(small, where(_at_most(sizes, total - 1)) + tied)
        dependence = dependence._replace(within=intersect(dependence.within, small))
    return dependence


def _at_most(variables: Iterable[AffineExpr], total: int) -> Linear:
    return Linear.of(dict.fromkeys(variables, -1), total)


def _smallest(
    graph: DependenceGraph, plan: Plan, dependence: DependenceModel, question: Question
) -> tuple[_Rank, Violation] | None:
    asked = gaps(dependence, question.levels)
    try:
        avoid = list(sizes_to_avoid(dependence))
    except LimitError:  # no reason to go without a witness
        avoid = []
    point = graph.pairs(dependence).smallest_sought(asked, question.ties, avoid)
    if not point:
        return None
    values = [gap.form.to_expr().evaluate(*point) for gap in asked]
    loop, gap = next(((name, x) for name, x in zip(question.loops, values) if x), (None, 0))
    at_once = gap > 0 or is_reordered(dependence, reassociated(plan))
    rank = _Rank(
        not dependence.exact,
        any(sizes.contains((), point[1]) for sizes in avoid[:1]),
        size_of(point[1]),
        dependence.kind != "flow",
        sum(map(abs, point[0])),
    )
    return rank, Violation(dependence, witness_at(dependence, *point), loop if at_once else None)
