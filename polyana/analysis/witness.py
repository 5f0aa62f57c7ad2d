"""Witnesses: parameter values, two statement instances and the cell that they share."""

from __future__ import annotations

from dataclasses import dataclass

from polyana.affine.linear import Linear
from polyana.analysis.dependences import DependenceModel
from polyana.analysis.model import AccessModel, comparable, overruns_of
from polyana.constraints.union import PointSet
from polyana.errors import LimitError
from polyana.isl.values import smallest_point


@dataclass(frozen=True)
class Instance:
    """One run of a statement, and whether it writes the shared cell or reads it."""

    statement: str
    line: int
    index_names: tuple[str, ...]
    indices: tuple[int, ...]
    writes: bool

    def __str__(self) -> str:
        values = ", ".join(f"{name}={x}" for name, x in zip(self.index_names, self.indices))
        return f"{self.statement}({values})"


@dataclass(frozen=True, repr=False)
class Witness:
    """`source` runs before `sink` in the kernel, and both touch `array[cell]`.

    Unless it is `exact`, they only may: that depends on data or on code that is not modelled.
    """

    _parameters: tuple[tuple[str, int], ...]
    source: Instance
    sink: Instance
    array: str
    cell: tuple[int, ...]
    exact: bool

    @property
    def parameters(self) -> dict[str, int]:
        return dict(self._parameters)

    def __repr__(self) -> str:
        def verb(instance: Instance) -> str:
            stem = "write" if instance.writes else "read"
            return f"{stem}s" if self.exact else f"may {stem}"

        sizes = ", ".join(f"{name}={value}" for name, value in self._parameters)
        cell = f"{self.array}[{', '.join(map(str, self.cell))}]" if self.cell else self.array
        line = f" on line {self.sink.line}" if self.sink.line != self.source.line else ""
        return (
            f"{f'with {sizes}, ' if sizes else ''}{self.source} on line {self.source.line} "
            f"{verb(self.source)} {cell}, and {self.sink}{line} {verb(self.sink)} it"
        )


def witness_of(dependence: DependenceModel) -> Witness:
    """A pair of the dependence, at the smallest sizes that keep subscripts in range."""
    pairs = dependence.relation()
    try:
        point = smallest_point(pairs, sizes_to_avoid(dependence))
    except LimitError:  # finding the sizes to avoid was too hard; any pair will do
        point = smallest_point(pairs)
    assert point is not None  # a dependence has at least one pair
    return witness_at(dependence, *point)


def sizes_to_avoid(dependence: DependenceModel) -> list[PointSet]:
    """Those at which the kernel cannot run; failing that, those at which these accesses cannot."""
    source, sink = dependence.source, dependence.sink
    return [source.statement.model.overruns, overruns_of([source, sink])]


def witness_at(dependence: DependenceModel, pair: list[int], parameters: list[int]) -> Witness:
    """The witness for a point of the dependence's relation."""
    source, sink = comparable(dependence.source, dependence.sink)
    depth = len(source.statement.loops)
    before, after = pair[:depth], pair[depth:]
    cell = next(
        shared
        for first in _boxes(source, before, parameters)
        for second in _boxes(sink, after, parameters)
        if (shared := _shared_cell(first, second)) is not None
    )
    return Witness(
        tuple(zip(source.statement.scope.parameters, parameters)),
        _instance(source, before),
        _instance(sink, after),
        source.array,
        source.subscripts(cell, parameters),
        dependence.exact,
    )


def _instance(access: AccessModel, indices: list[int]) -> Instance:
    statement = access.statement
    line, names = statement.node.location.line, statement.scope.indices
    return Instance(statement.name, line, names, tuple(indices), access.is_write)


_Cells = list[tuple[int, int] | None]
"""The first and last position that each subscript covers; None when it could be any."""


def _boxes(access: AccessModel, indices: list[int], parameters: list[int]) -> list[_Cells]:
    def at(form: Linear) -> int:
        return form.to_expr().evaluate(indices, parameters)

    return [
        [interval and (at(interval[0]), at(interval[1])) for interval in case.cell]
        for case in access.cases
        if all(at(form) >= 0 for form in case.where)
    ]


def _shared_cell(first: _Cells, second: _Cells) -> list[int] | None:
    cell = []
    for a, b in zip(first, second):
        a, b = a or b or (0, 0), b or a or (0, 0)
        if max(a[0], b[0]) > min(a[1], b[1]):
            return None
        cell.append(max(a[0], b[0]))
    return cell
