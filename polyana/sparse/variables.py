"""The variables of one emission, and short ways to write its IR."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from polyana.ir.expressions import Expr, Literal, Parameter, Ref, op
from polyana.ir.nodes import Array, Statement
from polyana.passes.normalize import fresh_name
from polyana.sparse.operands import Operand, Plan


class Part(NamedTuple):
    """An argument of the code. With no access it is the extent of an index, or a workspace.

    The roles of a tensor's parts are `values`, `pos`, `crd` and `size`; all but the first
    belong to a level.
    """

    access: Ref | None
    role: str
    level: int = 0


class Types(NamedTuple):
    """The type of values, which is None for Python, and that of each operand's index arrays."""

    values: str | None = "float64"
    indices: tuple[str, ...] = ()


class Variables:
    """Creates each variable when it is first asked for, under a name that says what it is."""

    def __init__(self, plan: Plan, types: Types) -> None:
        self.plan, self.values_type = plan, types.values
        self.index_types = dict(zip([x.access for x in plan.operands], types.indices))
        self.parts: dict[Part, str] = {}
        self.arrays: dict[str, Array] = {}
        self.locals: dict[tuple[Ref | None, str], str] = {}
        self.taken = set(plan.order)
        self.stems = {x.access: self.fresh(x.access.array) for x in plan.operands}

    def fresh(self, stem: str) -> str:
        name = fresh_name(stem, self.taken)
        self.taken.add(name)
        return name

    def _part(self, part: Part, stem: str) -> str:
        if part not in self.parts:
            self.parts[part] = self.fresh(stem)
        return self.parts[part]

    def extent(self, index: str) -> Parameter:
        position = self.plan.assignment.indices.index(index)
        return Parameter(self._part(Part(None, "extent", position), f"n_{index}"))

    def size(self, access: Ref, level: int) -> Parameter:
        stem = f"{self.stems[access]}_size{level}"
        return Parameter(self._part(Part(access, "size", level), stem))

    def index_array(self, access: Ref, role: str, level: int, position: Expr) -> Ref:
        """`pos` says where each parent's entries start, and `crd` holds their coordinates."""
        name = self._part(Part(access, role, level), f"{self.stems[access]}_{role}{level}")
        self.arrays[name] = Array(name, (None,), self.index_types.get(access, "int32"))
        return Ref(name, (position,))

    def stored_value(self, access: Ref, position: Expr) -> Ref:
        name = self._part(Part(access, "values"), f"{self.stems[access]}_values")
        self.arrays[name] = Array(name, (None,), self.values_type)
        return Ref(name, (position,))

    def dense_cell(self, operand: Operand, subscripts: tuple[Expr, ...]) -> Ref:
        """A tensor with only dense levels is an ordinary array. A scalar result has one cell."""
        access = operand.access
        name = self.parts.setdefault(Part(access, "values"), self.stems[access])
        if not subscripts and operand == self.plan.output:
            subscripts = (Literal(0),)
        shape = [self.size(access, level) if level else None for level in range(len(subscripts))]
        self.arrays[name] = Array(name, tuple(shape), self.values_type)
        return Ref(name, subscripts)

    def workspace(self, role: str, position: Expr) -> Ref:
        name = self._part(Part(None, role), role)
        self.arrays[name] = Array(name, (None,), WORKSPACE_TYPES.get(role, self.values_type))
        return Ref(name, (position,))

    def local(self, role: str, access: Ref | None = None, is_value: bool = False) -> Ref:
        """A scalar, which is an integer unless `is_value`."""
        if (access, role) not in self.locals:
            name = self.fresh(f"{self.stems[access]}_{role}" if access else role)
            self.arrays[name] = Array(name, (), self.values_type if is_value else "int64", "local")
            self.locals[access, role] = name
        return Ref(self.locals[access, role])

    def coordinate(self, index: str) -> Ref:
        """An index that no `for` loop counts."""
        self.arrays[index] = Array(index, (), "int64", "local")
        return Ref(index)


WORKSPACE_TYPES: Mapping[str, str] = {"filled": "uint8", "added": "int64", "counts": "int64"}


def assign(target: Ref, value: Expr | int) -> Statement:
    return Statement((target,), (Literal(value) if isinstance(value, int) else value,))


def add_to(target: Ref, amount: Expr | int = 1) -> Statement:
    return assign(target, op("+", target, amount))


def following(position: Expr) -> Expr:
    return Literal(position.value + 1) if isinstance(position, Literal) else op("+", position, 1)


def under(parent: Expr, size: Expr, coordinate: Expr) -> Expr:
    """The position of a coordinate in a dense level."""
    return coordinate if parent == Literal(0) else op("+", op("*", parent, size), coordinate)
