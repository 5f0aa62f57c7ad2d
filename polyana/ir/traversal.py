"""The one walker and the one rewriter of the IR."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, TypeVar, cast, overload

from polyana.ir.expressions import Cast, Expr, Expression, Op, Opaque, Ref, Span, children
from polyana.ir.nodes import (
    Array,
    Body,
    Goto,
    If,
    Label,
    Loop,
    Node,
    Program,
    Statement,
    While,
    expressions_of,
    features_of,
    nodes_under,
    with_body,
)

Part = Program | Array | Node | Expr
_Tree = TypeVar("_Tree", Program, Body)
_Rewritable = TypeVar("_Rewritable", Program, Body, Expr)
_Node = TypeVar("_Node", bound=Node)


def walk(x: Part | Body) -> Iterator[Part]:
    """`x` and every node, array and expression under it, parents first, in source order."""
    stack: list[Part] = list(reversed(x)) if isinstance(x, tuple | list) else [x]
    while stack:
        part = stack.pop()
        yield part
        stack += reversed(_parts_of(part))


def _parts_of(part: Part) -> Sequence[Part]:
    match part:
        case Program():
            return *part.arrays, *part.assumptions, *part.body, *part.returns
        case Array():
            return [extent for extent in part.shape if extent is not None]
        case Statement():
            return part.targets + part.values
        case Loop() | If() | While() | Label() | Goto():
            return *expressions_of(part), *nodes_under(part)
    return children(part)


def rewrite(x: Any, change: Callable[[Any], Any]) -> Any:
    """`x` with every part replaced by `change(part)`, children first and targets too.

    A statement, loop or `if` may be replaced by a list of them, which may be empty.
    """
    return _Rewriter(change, change, change, change).any(x)


@overload
def rewrite_values(x: _Tree, change: Callable[[Expr], Expr], having: int = 0) -> _Tree: ...
@overload
def rewrite_values(x: Expr, change: Callable[[Expr], Expr], having: int = 0) -> Expr: ...
def rewrite_values(x: Any, change: Callable[[Expr], Expr], having: int = 0) -> Any:
    """`rewrite` of what is evaluated. A target stays a reference, with new subscripts.

    With `having`, the parts that have none of those `features` are kept without a look at them.
    """
    return _Rewriter(value=change, having=having).any(x)


def substituted(x: _Rewritable, values: Mapping[Expr, Expr]) -> _Rewritable:
    """`x` with values in place of some indices, parameters or references that it evaluates."""
    having = reduce(or_, [key.features for key in values], 0)
    return rewrite_values(x, lambda part: values.get(part, part), having) if values else x


def rewrite_refs(x: _Tree, change: Callable[[Ref], Ref]) -> _Tree:
    """`rewrite` of every reference, read or written."""
    rewriter = _Rewriter(lambda part: change(part) if isinstance(part, Ref) else part, change)
    return rewriter.any(x)  # type: ignore[no-any-return]


def rewrite_nodes(body: Body, change: Callable[[Node], Node | Sequence[Node]]) -> Body:
    """`rewrite` of the statements, loops and conditions alone."""
    return _Rewriter(node=change).body(body)


def rewrite_own_values(node: _Node, change: Callable[[Expr], Expr], having: int = 0) -> _Node:
    """`rewrite_values` of what the node itself evaluates, and not of the nodes inside it."""
    return _Rewriter(value=change, having=having).own(node)


def rewrite_bodies(node: _Node, change: Callable[[Body], Body]) -> _Node:
    """The node with each body directly inside it replaced: one level of a recursive pass."""
    if isinstance(node, Loop):
        return cast(_Node, with_body(node, change(node.body)))
    if isinstance(node, If):
        return cast(
            _Node, If(node.condition, change(node.body), change(node.orelse), node.location)
        )
    return replace(node, body=change(node.body)) if isinstance(node, While) else node


def _same(part: Any) -> Any:
    return part


class _Rewriter(NamedTuple):
    """A change for each role that a part can have."""

    value: Callable[[Expr], Expr] = _same
    target: Callable[[Ref], Ref] = _same
    node: Callable[[Node], Node | Sequence[Node]] = _same
    declaration: Callable[[Any], Any] = _same
    having: int = 0

    def any(self, x: Any) -> Any:
        if isinstance(x, Expression):
            return self.expr(cast(Expr, x))
        if isinstance(x, tuple | list):
            return self.body(x)
        if isinstance(x, Program):
            return self.declaration(self.program(x))
        if isinstance(x, Array):
            return self.array(x)
        return self.node(self.inside(x)) if isinstance(x, Node) else self.expr(x)

    def program(self, program: Program) -> Program:
        return replace(
            program,
            arrays=tuple(map(self.array, program.arrays)),
            assumptions=self.exprs(program.assumptions),
            premises=self.exprs(program.premises),
            requirements=self.exprs(program.requirements),
            fallback=program.fallback and self.program(program.fallback),
            body=self.body(program.body),
            returns=self.exprs(program.returns),
        )

    def array(self, array: Array) -> Any:
        shape = tuple([x and self.expr(x) for x in array.shape])
        return self.declaration(array if shape == array.shape else replace(array, shape=shape))

    def body(self, body: Sequence[Node]) -> Body:
        having, nodes = self.having, list[Node]()
        if having and not features_of(*body) & having:
            return tuple(body)
        for node in body:
            new = (
                node if having and not features_of(node) & having else self.node(self.inside(node))
            )
            nodes += new if isinstance(new, (tuple, list)) else [new]  # type: ignore[list-item]
        return tuple(nodes)

    def inside(self, node: Node) -> Node:
        """The node with its parts rewritten."""
        return rewrite_bodies(self.own(node), self.body)

    def own(self, node: _Node) -> _Node:
        if self.value is _same:
            return node
        if isinstance(node, Statement):
            targets, values = self.targets(node.targets), self.exprs(node.values)
            return cast(_Node, Statement(targets, values, node.location, node.name))
        if isinstance(node, Loop):
            start, stop = self.expr(node.start), self.expr(node.stop)
            scale = node.scale and self.expr(node.scale)
            if start is node.start and stop is node.stop and scale is node.scale:
                return node
            return replace(node, start=start, stop=stop, scale=scale)
        if isinstance(node, If | While):
            return replace(node, condition=self.expr(node.condition))
        return node

    def targets(self, refs: tuple[Ref, ...]) -> tuple[Ref, ...]:
        return tuple([self.target(Ref(x.array, self.exprs(x.subscripts))) for x in refs])

    def exprs(self, exprs: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return exprs if self.value is _same else tuple(map(self.expr, exprs))

    def expr(self, expr: Expr) -> Expr:
        if self.having and not expr.features & self.having:
            return expr
        if isinstance(expr, Op):
            if (operands := tuple(map(self.expr, expr.operands))) != expr.operands:
                expr = Op(expr.name, operands)
        elif isinstance(expr, Ref):
            if (subscripts := tuple(map(self.expr, expr.subscripts))) != expr.subscripts:
                expr = Ref(expr.array, subscripts)
        elif isinstance(expr, Cast):
            expr = Cast(expr.dtype, self.expr(expr.operand), expr.strong)
        elif isinstance(expr, Span):
            expr = Span(*(x and self.expr(x) for x in (expr.start, expr.length)))
        elif isinstance(expr, Opaque):
            operands, reads = self.exprs(expr.operands), self.targets(expr.reads)
            expr = replace(expr, operands=operands, reads=reads, writes=self.targets(expr.writes))
        return self.value(expr)
