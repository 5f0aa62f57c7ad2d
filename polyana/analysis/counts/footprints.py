"""The cells that a whole run touches, needs beforehand, and leaves behind."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from polyana.affine.linear import Linear
from polyana.analysis.counts.amounts import labelled
from polyana.analysis.counts.cells import (
    Cells,
    accesses_to,
    cells_of,
    gathered,
    rank_of,
    size_of,
    whole_run,
)
from polyana.analysis.dataflow import source_order
from polyana.analysis.model import AccessModel, Model
from polyana.analysis.regions import dim_form, equal
from polyana.constraints.union import PointSet
from polyana.counting.points import count_total
from polyana.errors import UnsupportedError
from polyana.ir.expressions import Ref, subexpressions
from polyana.ir.nodes import Array, Program
from polyana.isl.regions import covers_all, read_first


def has_known_size(program: Program, array: Array) -> bool:
    """A Python array with no type counts as holding float64. MLIR's other types could be any."""
    is_mlir = program.source is not None and program.source.language == "mlir"
    return bool(array.dtype or array.cell_bytes) or not is_mlir


def bytes_of(array: Array) -> int:
    """The size of one cell."""
    import numpy

    return array.cell_bytes or numpy.dtype(array.dtype or "float64").itemsize


def cell_bytes(model: Model, array: str) -> int:
    """`bytes_of` by name. A size that is not known counts as 8."""
    return bytes_of(model.arrays[array])


def weight_of(model: Model, array: str, in_bytes: bool) -> int:
    """What one cell adds to a count, which must not rest on a guess."""
    if in_bytes and not has_known_size(model.program, model.arrays[array]):
        raise UnsupportedError(f"the size of a cell of {array} is not known; count cells instead")
    return cell_bytes(model, array) if in_bytes else 1


def total_size(model: Model, parts: Sequence[Cells], in_bytes: bool = False) -> Any:
    """The number of cells or bytes, labelled unless every part is exact."""
    weighted = [(part, weight_of(model, part.array, in_bytes)) for part in parts]
    sure = [(part.countable, weight) for part, weight in weighted if part.exact]
    bounds = [size_of(part) * weight for part, weight in weighted if not part.exact]
    return labelled(sum(bounds, count_total(sure, model.parameters, model.context)), not bounds)


def touched(model: Model, array: str, kind: str = "all") -> Cells:
    return cells_of(model, array, accesses_to(model, array, kind), whole_run(model))


def live_in(model: Model, array: str) -> Cells:
    """The cells that are read before the kernel has written them."""
    reads, writes = accesses_to(model, array, "read"), accesses_to(model, array, "write")
    if model.arrays[array].storage == "local":
        reads = []
    if not reads or not writes:
        return cells_of(model, array, reads, whole_run(model))
    length = 2 * max(len(access.statement.loops) for access in reads + writes) + 2

    def time(access: AccessModel, first: int) -> list[Linear]:
        moment = [*source_order(access.statement), Linear((), int(access.is_write))]
        moment += [Linear()] * (length - len(moment))
        return [form for i, x in enumerate(moment) for form in equal(dim_form(first + i), x)]

    def exposed(*groups: Sequence[AccessModel]) -> PointSet:
        read, written = (gathered(model, array, x, whole_run(model), time, length) for x in groups)
        return read_first(read, written, rank_of(model, array))

    sure_reads, sure_writes = ([a for a in group if a.exact] for group in (reads, writes))
    most = exposed(reads, sure_writes)
    exact = (sure_reads, sure_writes) == (reads, writes)
    exact = exact or covers_all(exposed(sure_reads, writes), most)
    return Cells(model, array, reads, whole_run(model), exact, most)


def live_out(model: Model, array: str) -> Cells:
    """The written cells that can be seen afterwards."""
    written = touched(model, array, "write")
    if model.arrays[array].storage != "local":
        return written
    returned = subexpressions(*model.program.returns)
    if refs := [part for part in returned if isinstance(part, Ref) and part.array == array]:
        return replace(written, exact=written.exact and Ref(array) in refs)
    return cells_of(model, array, [], whole_run(model))
