"""Privatisable variables: each iteration of a loop writes every cell before it reads it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.analysis.dataflow import dataflow_dependences
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import AccessModel, Model
from polyana.analysis.regions import anonymous, moved
from polyana.ir.nodes import WORLD
from polyana.ir.uses import arrays_in
from polyana.isl.schedule_cells import Touch, last_iteration_covers, sinks_cover
from polyana.isl.schedule_pairs import Timed

Iterations = Mapping[int, Sequence[Linear]]
"""A loop's statements, by number, with their times in the loops around it and in itself."""


class Private(NamedTuple):
    """With `keeps_last`, later code sees the variable, and the last iteration's copy is right."""

    array: str
    keeps_last: bool


def private_variable(
    model: Model, array: str, iterations: Iterations, dependences: Sequence[DependenceModel]
) -> Private | None:
    """Whether iterations can have copies of `array`, given the loop's dependences on it."""
    accesses = [x for x in model.accesses[array] if x.statement.number in iterations]
    if array == WORLD or not all(
        is_written_first(read, iterations, dependences) for read in accesses if not read.is_write
    ):
        return None
    if not _is_seen_later(model, array, iterations):
        return Private(array, False)
    timed = [Timed(model.statements[n].domain, time) for n, time in iterations.items()]
    return Private(array, True) if keeps_last_value(accesses, iterations, timed) else None


def keeps_last_value(
    accesses: Sequence[AccessModel], iterations: Iterations, runs: Sequence[Timed]
) -> bool:
    """Whether the last iteration among `runs` writes every cell that any of them may write."""
    writes = [
        Touch(access.relation(), iterations[access.statement.number], access.exact)
        for access in accesses
        if access.is_write
    ]
    return last_iteration_covers(writes, runs)


def is_written_first(
    read: AccessModel, iterations: Iterations, dependences: Sequence[DependenceModel]
) -> bool:
    if not is_one_cell(read):
        return False
    statement, sources = read.statement, []
    for flow in dependences:
        if flow.sink is read and _surely_precedes(flow):
            writer = flow.source.statement
            times = zip(iterations[writer.number], iterations[statement.number])
            same = [moved(later, len(writer.loops)).minus(earlier) for earlier, later in times]
            sources.append((flow.relation(tidy=False), same))
    where = tuple(case.where for case in read.cases)
    return sinks_cover(sources, anonymous(where, len(statement.loops), statement.scope.parameters))


def is_one_cell(access: AccessModel) -> bool:
    return all(x is not None and x[0] == x[1] for case in access.cases for x in case.cell)


def _surely_precedes(flow: DependenceModel) -> bool:
    """Whether the write happens whenever the read does.

    Data may decide that, but only through loops and tests that are around the read as well.
    """
    write, reader = flow.source, flow.sink.statement
    if write.exact:
        return True
    writer = write.statement
    shared = len(flow.loops) if flow.depth is None else flow.depth - 1
    alike = takewhile(lambda pair: pair[0] is pair[1], zip(writer.guards, reader.guards))
    # A test may come out differently in another iteration.
    tests = writer.guards[len(list(alike)) if flow.depth is None else 0 :]
    return (
        write.ref in writer.node.targets
        and is_one_cell(write)
        and all(loop.has_affine_bounds for loop in writer.loops[shared:])
        and all(writer.scope.region(test, holds)[1] for test, holds in tests)
    )


def _is_seen_later(model: Model, array: str, iterations: Iterations) -> bool:
    if model.arrays[array].storage != "local" or array in arrays_in(*model.program.returns):
        return True
    accesses = model.accesses[array]
    if all(x.is_write or x.statement.number in iterations for x in accesses):
        return False
    return any(
        d.kind == "flow"
        and d.source.statement.number in iterations
        and d.sink.statement.number not in iterations
        for d in dataflow_dependences(replace(model, accesses={array: accesses}))
    )
