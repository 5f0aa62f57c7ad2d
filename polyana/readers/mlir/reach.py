"""The last word on what operations that are not modelled can touch."""

from __future__ import annotations

from dataclasses import replace

from polyana.ir.expressions import Expr, Opaque
from polyana.ir.nodes import WORLD, Body, Loop, Node, Statement, While, nodes_in
from polyana.ir.traversal import rewrite_bodies
from polyana.readers.mlir.builder import Builder
from polyana.readers.mlir.opaque import writable


def with_reach(b: Builder) -> Body:
    """The kernel's body, in which each access of `WORLD` also touches what has escaped.

    This waits until the end, because a buffer may escape later in a loop. So may a transfer
    start that an earlier `dma_wait` completes.
    """
    if WORLD not in b.arrays and not b.transfers:
        return tuple(b.top)
    owned = {
        x for node in nodes_in(tuple(b.top)) if isinstance(node, Loop | While) for x in node.private
    }

    def widen(value: Expr, position: int, visible: frozenset[str]) -> Expr:
        if not isinstance(value, Opaque):
            return value
        reads, writes = ([ref.array for ref in refs] for refs in (value.reads, value.writes))
        for tag in list(writes) if value.name.endswith(".dma_wait") else ():
            for key in b.transfers if tag == WORLD else (tag, WORLD):
                sources, targets = b.transfers.get(key, ([], []))
                reads, writes = reads + sources, writes + targets
        sides = []
        for refs, names in ((value.reads, reads), (value.writes, writes)):
            if WORLD in names:
                names = names + [name for name, since in b.escaped.items() if since <= position]
            present = {ref.array for ref in refs}
            more = [x for x in names if x not in present and (x in visible or x not in owned)]
            sides.append(refs + b.whole(*more))
        return replace(value, reads=sides[0], writes=writable(b, sides[1]))

    def visit(node: Node, position: int, visible: frozenset[str]) -> Node:
        if isinstance(node, Statement):
            return replace(node, values=tuple(widen(x, position, visible) for x in node.values))
        if isinstance(node, Loop | While):
            visible |= set(node.private)
        return rewrite_bodies(node, lambda body: tuple(visit(x, position, visible) for x in body))

    return tuple(visit(node, position, frozenset()) for position, node in enumerate(b.top))
