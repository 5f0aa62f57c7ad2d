"""Operations, values, types and attributes, as they are written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from polyana.affine.expr import AffineExpr, Symbol
from polyana.ir.elements import ElementType

FUNCTIONS = ("func.func", "gpu.func", "llvm.func")
MODULES = ("builtin.module", "gpu.module")
UNDEFINED = Symbol(2**32)
"""Stands in a map for a division by a constant that is not positive, which has no value."""
DYNAMIC = -(2**63)
"""In a list of static sizes, marks one that an operand gives."""


class Type(NamedTuple):
    """`kind` is "number", "memref", "tensor", "vector", or "other" for what is not modelled.

    The name of a shaped type leaves out its layout and memory space. `placement` has their text.
    `shape` is None where there is no rank, and `strides` is None for the row-major layout.
    """

    kind: str
    name: str
    number: ElementType | None = None
    dtype: str | None = None
    shape: tuple[int | None, ...] | None = None
    element: Type | None = None
    strides: tuple[int | None, ...] | None = None
    placement: str = ""

    @staticmethod
    def named(name: str) -> Type:
        number = ElementType.named(name)
        return Type("number", name, number, number.dtype if number else None)

    def conflicts(self, other: Type) -> bool:
        return self.name != other.name and "other" not in (self.kind, other.kind)

    @property
    def may_point(self) -> bool:
        """Whether a value of this type can lead to a buffer."""
        return self.kind in ("memref", "other")


INDEX, BOOL = Type.named("index"), Type.named("i1")
UNKNOWN = Type("other", "")
"""What a custom form that is not modelled gives, until a use states the type."""


class Map(NamedTuple):
    """An affine map; or an integer set, with `equalities` telling `== 0` from `>= 0`."""

    dims: int
    symbols: int
    results: tuple[AffineExpr, ...]
    equalities: tuple[bool, ...] | None = None


class Number(NamedTuple):
    """A literal, which means nothing until its type is known."""

    text: str
    offset: int
    type: Type | None = None


class Dense(NamedTuple):
    """`dense<...>`, with the offset of what is between the brackets."""

    offset: int
    type: Type | None = None


class Value:
    """An SSA value. `owner` is the operation that gives it, or whose region takes it."""

    __slots__ = ("name", "offset", "owner", "type", "users")

    def __init__(self, name: str, offset: int, type: Type = UNKNOWN) -> None:
        self.name, self.offset, self.type = name, offset, type
        self.owner: Operation | None = None
        self.users: list[Operation] = []


class Block:
    __slots__ = ("arguments", "label", "operations", "owner")

    def __init__(self, owner: Operation, label: str, arguments: list[Value]) -> None:
        self.owner, self.label, self.arguments = owner, label, arguments
        self.operations: list[Operation] = []


Region = list[Block]


class Operation:
    """`skimmed` says that only the values and regions of a custom form were picked out."""

    __slots__ = (
        "attributes",
        "block",
        "name",
        "offset",
        "operands",
        "regions",
        "results",
        "skimmed",
        "stop",
        "successors",
    )

    def __init__(self, name: str, offset: int, block: Block | None) -> None:
        self.name, self.offset, self.stop, self.block = name, offset, offset, block
        self.operands: list[Value] = []
        self.results: list[Value] = []
        self.attributes: dict[str, object] = {}
        self.regions: tuple[Region, ...] = ()
        self.successors: tuple[str, ...] = ()
        self.skimmed = False

    @property
    def parent(self) -> Operation | None:
        return self.block.owner if self.block else None

    def children(self) -> list[Operation]:
        return [op for region in self.regions for block in region for op in block.operations]


def take_apart(roots: Iterable[Operation]) -> None:
    """Free a tree at once. Its parts refer back to each other, so it would wait for a collector."""
    for op in list(descendants(roots)):
        op.block, op.regions, op.operands, op.results = None, (), [], []


def descendants(operations: Iterable[Operation]) -> Iterator[Operation]:
    """The operations and all that is nested in them, in no particular order."""
    stack = list(operations)
    while stack:
        op = stack.pop()
        yield op
        if op.regions:
            stack += op.children()
