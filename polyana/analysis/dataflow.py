"""Dataflow dependences: those with no write to the cell between their two ends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from polyana.affine.linear import Linear, padded
from polyana.analysis.dependences import DependenceModel, arcs_of, conflicts, in_order, pairs_of
from polyana.analysis.model import AccessModel, Model, StatementModel
from polyana.analysis.regions import dim_form, equal
from polyana.constraints.union import Relation, relation_of
from polyana.isl.dependence import meetings
from polyana.isl.flow import Event, adjacent_pairs, leads_through


def source_order(statement: StatementModel) -> list[Linear]:
    """The time of an instance. Times compare lexicographically, once padded with zeros."""
    time = []
    for level, loop in enumerate(statement.loops):
        time.append(Linear((), loop.statements[0].number))
        time.append(dim_form(level).times(1 if loop.node.step > 0 else -1))
    return [*time, Linear((), statement.number)]


def dataflow_dependences(model: Model) -> list[DependenceModel]:
    written = [group for group in model.accesses.values() if any(a.is_write for a in group)]
    return in_order([dependence for group in written for dependence in _of_array(group)])


def _time(access: AccessModel, length: int) -> Relation:
    statement, scope = access.statement, access.statement.scope
    time = [*source_order(statement), Linear((), statement.accesses.index(access))]
    time = padded(time, length)
    depth = len(statement.loops)
    forms = tuple(x for i, form in enumerate(time) for x in equal(dim_form(depth + i), form))
    return relation_of((forms,), scope.indices, [f"t{i}" for i in range(length)], scope.parameters)


def _of_array(accesses: Sequence[AccessModel]) -> Iterator[DependenceModel]:
    length = 2 * max(len(access.statement.loops) for access in accesses) + 2
    events = [Event(a.relation(), _time(a, length), a.is_write, a.exact) for a in accesses]
    adjacent = adjacent_pairs(events)
    doubtful = [n for n, access in enumerate(accesses) if access.is_write and not access.exact]
    for first, second in sorted(adjacent):
        source, sink, pairs = accesses[first], accesses[second], adjacent[first, second]
        if source.unsplit and sink.unsplit:
            shared = pairs_of(conflicts(source, sink), source.statement, sink.statement)
            pairs = replace(
                pairs, pieces=tuple(a.intersect(b) for a in shared.pieces for b in pairs.pieces)
            )
        loops = source.statement.common_loops(sink.statement)
        distinct = source.statement is not sink.statement
        detours = [
            (adjacent[first, n], adjacent[n, second])
            for n in doubtful
            if (first, n) in adjacent and (n, second) in adjacent
        ]
        for _, depth, distance in arcs_of(meetings(pairs, len(loops)), loops, distinct):
            found = DependenceModel(source, sink, depth, distance, False, pairs)
            # A pair is sure to be adjacent only if no doubtful write can come between its ends.
            exact = source.exact and sink.exact
            exact = exact and not any(leads_through(found.relation(), *legs) for legs in detours)
            yield found._replace(exact=exact)
