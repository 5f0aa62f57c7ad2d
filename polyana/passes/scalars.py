"""The scalars that a pass adds to a program, such as flags and saved values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from polyana.errors import Location
from polyana.ir.expressions import Expr, Literal, Ref
from polyana.ir.nodes import (
    Array,
    Body,
    Loop,
    Node,
    Program,
    Statement,
)
from polyana.ir.traversal import rewrite_nodes, walk
from polyana.passes.normalize import fresh_name

IMPLIED = "implied"
"""The name of a statement that the source only implies. It stays only if something reads it."""


def implied(name: str, value: Expr | int, location: Location) -> Statement:
    """An assignment to a scalar that the source only implies."""
    value = Literal(value) if isinstance(value, int) else value
    return Statement((Ref(name),), (value,), location, IMPLIED)


class NewScalars:
    """Each must be assigned before it is read, in the innermost loop that holds all its uses."""

    def __init__(self, program: Program) -> None:
        self.taken = {*program.parameters, *(array.name for array in program.arrays)}
        self.arrays: dict[str, Array] = {}

    def add(self, stem: str, dtype: str | None) -> str:
        name = fresh_name(stem, self.taken)
        self.taken.add(name)
        self.arrays[name] = Array(name, (), dtype, "local")
        return name

    def declared_in(self, program: Program) -> Program:
        return replace(program, arrays=(*program.arrays, *self.arrays.values()))


def made_private(body: Body, names: Collection[str]) -> Body:
    """Give each of these scalars to the innermost loop that holds all its uses."""
    if not names:
        return body

    def uses(nodes: Body) -> Counter[str]:
        return Counter(x.array for x in walk(nodes) if isinstance(x, Ref) and x.array in names)

    unowned = uses(body)

    def owning(node: Node) -> Node:
        if not unowned or not isinstance(node, Loop):
            return node
        own = [x for x, times in uses(node.body).items() if times == unowned[x]]
        for name in own:
            del unowned[name]
        return replace(node, private=(*node.private, *own))

    return rewrite_nodes(body, owning)
