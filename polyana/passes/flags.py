"""The flags that stand for jumps out of a loop: 0 until the jump is taken, and then 1."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TypeGuard

from polyana.ir.expressions import Expr, Ref
from polyana.ir.nodes import Body, If, Node, Statement
from polyana.ir.traversal import rewrite_nodes, rewrite_values
from polyana.ir.uses import assignments
from polyana.passes.folding import ONE, ZERO, conjunction, conjuncts, negation


def none_of(flags: Iterable[str]) -> Expr:
    """The test that none of the flags is set."""
    return conjunction(*(negation(Ref(flag)) for flag in flags))


def set_by(body: Body, flags: Collection[str]) -> str:
    """The flag, if any, that the nodes are sure to set."""
    direct = tuple(node for node in body if isinstance(node, Statement))
    return next(
        (x.array for x, value in assignments(direct) if x.array in flags and value == ONE), ""
    )


def is_exit(node: Node, flags: Collection[str]) -> TypeGuard[If]:
    return isinstance(node, If) and bool(set_by(node.body, flags) or set_by(node.orelse, flags))


def is_guarded_by(node: Node, test: Expr) -> bool:
    return isinstance(node, If) and not node.orelse and test in conjuncts(node.condition)


def going_on(body: Body, flags: Collection[str]) -> Body:
    """The body as an iteration runs it that does not end the loop."""

    def staying(node: Node) -> Node | Body:
        if not is_exit(node, flags):
            return node
        return node.orelse if set_by(node.body, flags) else node.body

    body = rewrite_nodes(body, staying) if flags else body
    return rewrite_values(body, lambda x: ZERO if isinstance(x, Ref) and x.array in flags else x)
