"""The accesses that can leave their arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from polyana.affine.linear import Linear
from polyana.analysis.model import AccessModel, AccessPiece, Model, Stretch
from polyana.analysis.polynomials import polynomial_of
from polyana.analysis.regions import anonymous
from polyana.analysis.witness import Instance
from polyana.constraints.region import EVERYWHERE, Conjunction, Region, has_points, intersect
from polyana.counting.points import condition_of
from polyana.ir.expressions import Expr, Span, show
from polyana.ir.piecewise import Scope
from polyana.isl.values import smallest_point

Shapes = Mapping[str, Sequence[Expr | None]]


@dataclass(frozen=True, repr=False)
class BoundsWitness:
    """At these parameter values, `instance` touches `array[cell]`.

    A subscript that is not known stands as None. Unless the witness is `exact`, the access only
    may happen, or only may be outside.
    """

    _parameters: tuple[tuple[str, int], ...]
    instance: Instance
    array: str
    cell: tuple[int | None, ...]
    exact: bool

    @property
    def parameters(self) -> dict[str, int]:
        return dict(self._parameters)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={value}" for name, value in self._parameters)
        verb = "write" if self.instance.writes else "read"
        cell = ", ".join("?" if x is None else str(x) for x in self.cell)
        return (
            f"{f'with {sizes}, ' if sizes else ''}{self.instance} "
            f"{f'{verb}s' if self.exact else f'may {verb}'} {self.array}[{cell}]"
        )


@dataclass(frozen=True, repr=False)
class OutOfBounds:
    """An access that leaves its array for the parameter values that satisfy `condition`.

    `sides` pairs each dimension at fault, from 0, with "lower" or "upper". Unless it is `exact`,
    the access could not be proved to stay inside, and `condition` covers the true one.
    """

    statement: str
    line: int
    array: str
    text: str
    is_write: bool
    sides: tuple[tuple[int, str], ...]
    condition: Any
    witness: BoundsWitness
    exact: bool

    def __str__(self) -> str:
        sides = ", ".join(f"{side} bound of dimension {dim}" for dim, side in self.sides)
        when = f" when {self.condition}" if self.condition.args else ""
        return (
            f"line {self.line}: {self.text} {'is' if self.exact else 'may be'} out of bounds"
            f"{when} ({sides}); {self.witness}"
        )

    def __repr__(self) -> str:
        return f"<{self}>"


def out_of_bounds(model: Model, shapes: Shapes) -> list[OutOfBounds]:
    found = (
        _check(model, access, shapes.get(access.array, model.arrays[access.array].shape))
        for statement in model.statements
        for access in statement.accesses
    )
    return [fault for fault in found if fault is not None]


def _check(model: Model, access: AccessModel, shape: Sequence[Expr | None]) -> OutOfBounds | None:
    statement = access.statement
    depth, exact = len(statement.loops), access.exact
    sides: set[tuple[int, str]] = set()
    sure: list[Conjunction] = []
    doubtful: list[Conjunction] = []
    for case in access.cases:
        for dim, (parts, strides) in enumerate(_dimensions(access, case)):
            if access.ref.subscripts[dim] == Span():  # all of the dimension, and no more
                continue
            for side, region, known in _outside(parts[0], strides, shape[dim], statement.scope):
                region = intersect((case.where,), region)
                if has_points(region):
                    sides.add((dim, side))
                    exact = exact and known
                    (sure if known else doubtful).extend(region)
    if not sides:
        return None
    point = smallest_point(anonymous(tuple(sure or doubtful), depth, model.parameters))
    assert point is not None
    indices, values = point
    line = statement.node.location.line
    witness = BoundsWitness(
        tuple(zip(model.parameters, values)),
        Instance(statement.name, line, statement.scope.indices, tuple(indices), access.is_write),
        access.array,
        _cell_at(access, indices, values),
        access.exact and bool(sure),
    )
    anywhere = anonymous((*sure, *doubtful), depth, model.parameters)
    place = statement.name, line, access.array, show(access.ref), access.is_write
    condition = condition_of(anywhere, model.context)
    return OutOfBounds(*place, tuple(sorted(sides)), condition, witness, exact)


def _dimensions(
    access: AccessModel, case: AccessPiece
) -> Iterator[tuple[list[Stretch], Sequence[Linear]]]:
    """For each subscript of the source, its parts and the strides between them."""
    parts = iter(case.cell[access.private_depth :])
    for strides in access.strides or [()] * len(access.ref.subscripts):
        yield [next(parts) for _ in range(len(strides) + 1)], strides


def _outside(
    row: Stretch, strides: Sequence[Linear], extent: Expr | None, scope: Scope
) -> Iterator[tuple[str, Region, bool]]:
    """Where a subscript may pass each end, and whether it surely does there.

    The later parts of a linearised subscript are known to stay below their strides, so only the
    first, its `row`, can be at fault.
    """
    yield "lower", EVERYWHERE if row is None else ((row[0].negated(),),), row is not None
    if extent is not None:
        rows = _quotient(extent, strides, scope) if strides else scope.value(extent)
        if row is None or rows is None:
            yield "upper", EVERYWHERE, False
        else:
            yield "upper", tuple((*when, row[1].minus(size)) for when, size in rows), True


def _quotient(
    extent: Expr, strides: Sequence[Linear], scope: Scope
) -> tuple[tuple[Conjunction, Linear], ...] | None:
    """The extent in whole rows, if it is the strides times something affine."""
    rows = polynomial_of(extent, scope)
    for stride in strides:
        rows = rows and rows.divided(stride)
    form = None if rows is None else rows.as_linear()
    return None if form is None else (((), form),)


def _cell_at(access: AccessModel, indices: list[int], values: list[int]) -> tuple[int | None, ...]:
    """The cell of one instance; of a range, the end that can be outside."""

    def at(form: Linear) -> int:
        return form.to_expr().evaluate(indices, values)

    def position(parts: list[Stretch], strides: Sequence[Linear]) -> int | None:
        total = 0
        for part, stride in zip(parts, [Linear(), *strides]):
            if part is None:
                return None
            total = total * at(stride) + at(part[0] if at(part[0]) < 0 else part[1])
        return total

    case = next(case for case in access.cases if all(at(form) >= 0 for form in case.where))
    return tuple(position(*dimension) for dimension in _dimensions(access, case))
