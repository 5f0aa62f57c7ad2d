"""Where the values of one variable come from, and where they go."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from polyana.affine.linear import Linear
from polyana.analysis.dataflow import dataflow_dependences
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.memory import MemoryDependences
from polyana.analysis.model import AccessModel, LoopModel, Model, StatementModel
from polyana.analysis.privatization import is_one_cell, is_written_first
from polyana.analysis.regions import anonymous, dim_form, moved
from polyana.analysis.witness import Instance, Witness, sizes_to_avoid, witness_at
from polyana.constraints.region import intersect
from polyana.constraints.union import PointSet, union_of
from polyana.ir.nodes import expressions_of
from polyana.ir.piecewise import Scope
from polyana.ir.uses import arrays_in, written_first
from polyana.isl.schedule_pairs import Gap, Pairs
from polyana.isl.storage import reached, unmatched
from polyana.isl.values import smallest_point
from polyana.transform.storage import Loss

Keys = Mapping[int, Sequence[Linear]]
"""The statements that use copies of a variable, by number, with what selects their copy."""

CALLER = "the caller"


class _Caller(Instance):
    """What runs before the kernel, or after it."""

    def __str__(self) -> str:
        return CALLER


class _WithCaller(Witness):
    def __repr__(self) -> str:
        return super().__repr__().replace(f"{CALLER} on line {self.source.line}", CALLER)


@lru_cache(maxsize=64)
def dataflow(model: Model, array: str) -> list[DependenceModel]:
    return dataflow_dependences(replace(model, accesses={array: model.accesses[array]}))


def flows(model: Model, array: str) -> list[DependenceModel]:
    """From each write to the reads that may get its value."""
    return [d for d in dataflow(model, array) if d.kind == "flow"]


def is_visible(model: Model, array: str) -> bool:
    """Whether the variable's last values are seen once the kernel has run."""
    return model.arrays[array].storage != "local" or array in arrays_in(*model.program.returns)


def is_filled(model: Model, array: str, before: StatementModel) -> bool:
    """Whether every cell has a value before the outermost loop around a statement starts."""
    variable, scope = model.arrays[array], Scope((), model.parameters)
    if variable.storage != "local" or variable.contents is not None:
        return True
    earlier = [x for x in model.accesses[array] if x.statement.number < before.number]
    writes = [x for x in earlier if x.is_write and x.exact and not x.statement.common_loops(before)]
    if not writes or writes[0].private_depth or writes[0].strides:
        return False
    box = model.context
    for position, extent in enumerate(variable.shape):
        cell, sizes = dim_form(position), (extent and scope.value(extent)) or [((), None)]
        ends = [
            (*when, cell, *([size.minus(cell).shifted(-1)] if size else [])) for when, size in sizes
        ]
        box = intersect(box, tuple(ends))
    every = anonymous(box, len(variable.shape), model.parameters)
    return unmatched(every, [x.relation() for x in writes], True).is_empty()


def instances_of(access: AccessModel) -> PointSet:
    statement, where = access.statement, tuple(case.where for case in access.cases)
    return anonymous(where, len(statement.loops), statement.scope.parameters)


def first_reads(model: Model, read: AccessModel) -> PointSet:
    """The instances that may read a value from before the kernel."""
    sure = [d for d in flows(model, read.array) if d.sink is read and d.source.exact]
    return unmatched(instances_of(read), [d.relation() for d in sure if is_one_cell(read)], True)


def last_writes(model: Model, write: AccessModel) -> PointSet:
    """The instances whose value may still be there after the kernel."""
    later = [d for d in dataflow(model, write.array) if d.source is write and d.kind == "output"]
    sure = [d.relation() for d in later if d.sink.exact and is_one_cell(write)]
    return unmatched(instances_of(write), sure, False)


@lru_cache(maxsize=64)
def starts_afresh(model: Model, array: str, loop: LoopModel) -> bool:
    """Whether each iteration is sure to write a cell before reading it. This needs no dataflow."""
    headers = [x for around in (*loop.outer, loop) for x in expressions_of(around.node)]
    if array in arrays_in(*headers, *(test for test, _ in loop.guards)):
        return False  # it is read before the body starts
    if not model.arrays[array].shape and written_first(array, loop.node.body):
        return True
    inside = [x for x in model.accesses[array] if loop in x.statement.loops]
    found = MemoryDependences(replace(model, accesses={array: inside}), effort=0).covering()
    dependences = [x for x in found if x.depth is None or x.depth > loop.depth]
    iterations = {s.number: list(map(dim_form, range(loop.depth))) for s in loop.statements}
    return all(x.is_write or is_written_first(x, iterations, dependences) for x in inside)


def losses(model: Model, array: str, keys: Keys) -> Iterator[Loss]:
    """The reads of a copy whose value is not written to that copy."""
    for flow in flows(model, array):
        source, sink = flow.source.statement, flow.sink.statement
        if sink.number in keys:
            differences = [
                Gap(moved(later, len(source.loops)).minus(earlier), True, True)
                for earlier, later in zip(keys.get(source.number, ()), keys[sink.number])
            ]
            pairs, outside = Pairs(flow.relation()), source.number not in keys
            if point := pairs.smallest_sought(differences, outside, sizes_to_avoid(flow)):
                effect = f"they would use different copies of {array}"
                yield Loss(witness_at(flow, *point), effect, flow)
    variable = model.arrays[array]
    if variable.storage != "local" or variable.contents is not None:
        for read in model.accesses[array]:
            if not read.is_write and read.statement.number in keys:
                effect = f"a copy of {array} would not have that value"
                yield from lost_to_caller(model, read, first_reads(model, read), effect)


def lost_to_caller(
    model: Model, access: AccessModel, instances: PointSet, effect: str
) -> Iterator[Loss]:
    """The loss of what one of the instances gets from the caller, or leaves there."""
    if point := smallest_point(instances, [model.overruns]):
        itself = DependenceModel(access, access, None, (), access.exact)
        found = witness_at(itself, point[0] * 2, point[1])
        caller = _Caller(CALLER, found.source.line, (), (), not access.is_write)
        writes = [x for x in model.accesses[access.array] if x.is_write]
        exact = access.exact and all(x.exact for x in writes)
        source, sink = (found.source, caller) if access.is_write else (caller, found.sink)
        yield Loss(
            _WithCaller(found._parameters, source, sink, found.array, found.cell, exact), effect
        )


def outgoing(model: Model, array: str, keys: Keys) -> dict[AccessModel, PointSet]:
    """The writes to copies, with the instances whose values others may read from the original."""
    accesses, found = model.accesses[array], {}
    read_outside = any(not x.is_write and x.statement.number not in keys for x in accesses)
    for write in accesses:
        if write.is_write and write.statement.number in keys:
            parts = [last_writes(model, write)] if is_visible(model, array) else []
            parts += [
                reached(flow.relation(), None, backward=True)
                for flow in (flows(model, array) if read_outside else ())
                if flow.source is write and flow.sink.statement.number not in keys
            ]
            if instances := joined(parts):
                found[write] = instances
    return found


def at_one_read(
    model: Model, writes: Mapping[AccessModel, PointSet], loop: LoopModel
) -> dict[AccessModel, PointSet] | None:
    """A read in the loop, no deeper than the writes, with instances that get just those values.

    A value that is saved there, and not where it is accumulated, costs the inner loop no test.
    """
    array, depth = next(iter(writes)).array, min(len(x.statement.loops) for x in writes)
    for read in reversed(model.accesses[array]):
        statement = read.statement
        changes = any(x.is_write and x.array == array for x in statement.accesses)
        if changes or loop not in statement.loops or len(statement.loops) > depth:
            continue
        incoming = [d for d in flows(model, array) if d.sink is read and d.source in writes]
        missed = (
            unmatched(instances, [d.relation() for d in incoming if d.source is write], False)
            for write, instances in writes.items()
        )
        if all(d.exact for d in incoming) and all(rest.is_empty() for rest in missed):
            found = joined([reached(d.relation(), writes[d.source]) for d in incoming])
            return {read: found} if found else None
    return None


def joined(parts: Sequence[PointSet]) -> PointSet | None:
    """The union, unless it is empty."""
    pieces = [piece for part in parts for piece in part.pieces if not piece.is_empty()]
    return union_of(pieces, parts[0].dim_names, parts[0].symbol_names) if pieces else None
