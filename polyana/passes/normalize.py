"""The last step of every reader: establish what the IR promises, and name things."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from dataclasses import replace
from itertools import count
from operator import is_

from polyana.budget import check_limit
from polyana.errors import Location
from polyana.ir.expressions import CALL, REF, Cast, Expr, Ref
from polyana.ir.nodes import (
    Array,
    Body,
    If,
    Loop,
    Node,
    Program,
    Statement,
    nodes_in,
    stop_of,
    with_body,
    written_arrays,
)
from polyana.ir.traversal import rewrite_bodies
from polyana.ir.uses import arrays_in


def normalize(program: Program, *, keep_names: bool = False) -> Program:
    """Save the tests that their bodies could change, then name statements and loops."""
    saver = _TestSaver(program)
    body, _ = saver.visit(program.body, 0)
    return replace(program, body=name_nodes(body, keep_names), arrays=tuple(saver.arrays.values()))


def fresh_name(stem: str, taken: Container[str]) -> str:
    """`stem`, or the first of `stem_1`, `stem_2`, ... that is not taken."""
    names = (f"{stem}_{n}" if n else stem for n in count())
    return next(name for name in names if name not in taken)


def name_nodes(body: Body, keep: bool = False) -> Body:
    """Name statements `S0`, `S1`, ..., and loops by index: `i`, or `i.0`, `i.1` if it recurs.

    Each node of the result is an object of its own, which the analysis relies on.
    """
    uses = Counter(node.index for node in nodes_in(body) if isinstance(node, Loop))
    seen: Counter[str] = Counter()
    kept = {x.name for x in nodes_in(body) if isinstance(x, Loop | Statement)} if keep else set()
    taken = kept | {index for index, times in uses.items() if times == 1}
    statements = (name for n in count() if (name := f"S{n}") not in kept)

    def visit(node: Node) -> Node:
        if isinstance(node, Statement):
            name = node.name if keep and node.name else next(statements)
            return Statement(node.targets, node.values, node.location, name)
        if isinstance(node, Loop) and not (keep and node.name):
            index = name = node.index
            if uses[index] > 1 or index in kept:
                name = f"{index}.{seen[index]}"
                name = fresh_name(name, taken) if name in taken else name
            seen[index] += 1
            return with_body(node, tuple(map(visit, node.body)), name)
        return rewrite_bodies(node, lambda inner: tuple(map(visit, inner)))

    return tuple(map(visit, body))


class _TestSaver:
    """Moves a condition or a bound into a statement of its own where its body may change it."""

    def __init__(self, program: Program) -> None:
        self.arrays = {array.name: array for array in program.arrays}

    def visit(self, body: Body, depth: int) -> tuple[Body, tuple[str, ...]]:
        """The new body, and the scalars that it introduces outside its own loops."""
        nodes: list[Node] = []
        scalars: list[str] = []

        def saved(test: Expr, dtype: str, location: Location) -> Ref:
            name = fresh_name("test" if dtype == "bool" else "bound", self.arrays)
            self.arrays[name] = Array(name, (), dtype, "local")
            scalars.append(name)
            value = Cast(dtype, test) if dtype == "bool" else test
            nodes.append(Statement((Ref(name),), (value,), location))
            return Ref(name)

        for node in body:
            if isinstance(node, Loop):
                check_limit("loop_depth", depth + 1, "the depth of this loop", node.location)
                if node.scale or (node.start.features | node.stop.features) & REF:
                    start, bound, scale = (
                        saved(x, "int64", node.location) if x and _changes(x, node.body) else x
                        for x in (node.start, node.bound, node.scale)
                    )
                    stop = stop_of(node.condition, bound)
                    node = replace(node, start=start or node.start, stop=stop, scale=scale)
                inner, private = self.visit(node.body, depth + 1)
                if private or not all(map(is_, inner, node.body)):
                    node = replace(node, body=inner, private=node.private + private)
            elif isinstance(node, If):
                test, guarded = node.condition, node.body + node.orelse
                # A lone statement reads before it writes, so it cannot change its own test.
                alone = len(guarded) == 1 and isinstance(guarded[0], Statement)
                if _changes(test, () if alone else guarded):
                    test = saved(test, "bool", node.location)
                then, first = self.visit(node.body, depth)
                otherwise, second = self.visit(node.orelse, depth)
                scalars += first + second
                node = If(test, then, otherwise, node.location)
            nodes.append(node)
        return tuple(nodes), tuple(scalars)


def _changes(test: Expr, body: Body) -> bool:
    """Whether evaluating `test` again, somewhere in `body`, may give another result."""
    if test.features & CALL:
        return True
    read = arrays_in(test)
    return bool(read) and not read.isdisjoint(written_arrays(body))
