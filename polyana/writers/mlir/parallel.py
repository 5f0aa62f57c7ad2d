"""OpenMP's clauses in terms that MLIR's parallel loops have.

A private variable becomes one that each iteration allocates. If its last value is wanted, the
last iteration runs on its own afterwards. A reduction computes each contribution from the
operator's identity, and the store of it is atomic.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from math import inf

from polyana.ir.expressions import Expr, Literal, Ref, op
from polyana.ir.nodes import Body, If, Loop, Node, Parallel, Program, stride_of
from polyana.ir.traversal import rewrite_nodes, rewrite_refs, rewrite_values
from polyana.ir.types import integer_range, is_float
from polyana.passes.normalize import fresh_name
from polyana.writers.mlir.output import is_unsigned


def atomic_kind(operator: str, dtype: str) -> str:
    """The name that `memref.atomic_rmw` has for an operator."""
    if operator in "+*":
        return ("add" if operator == "+" else "mul") + ("f" if is_float(dtype) else "i")
    return operator + ("imumf" if is_float(dtype) else "u" if is_unsigned(dtype) else "s")


def _identity(operator: str, dtype: str) -> Literal:
    least, greatest = (-inf, inf) if is_float(dtype) else integer_range(dtype)
    value = {"+": 0, "*": 1, "min": greatest, "max": least}[operator]
    return Literal(float(value) if is_float(dtype) else value, dtype)


def without_clauses(program: Program) -> Program:
    """The typed program, where a parallel mark says only which stores are atomic."""
    arrays = {array.name: array for array in program.arrays}

    def copy_of(name: str) -> str:
        own = fresh_name(f"{name}_own", arrays)
        arrays[own] = replace(arrays[name], name=own, storage="local")
        return own

    def change(node: Node) -> Node | Body:
        if not isinstance(node, Loop) or node.parallel is None:
            return node
        marks = node.parallel
        private = [x for x in (*marks.private, *marks.last_private) if x not in node.private]
        if any(None in arrays[name].shape for name in private):
            return replace(node, parallel=None)  # a copy cannot be allocated
        reductions = tuple(pair for pair in marks.reductions if pair[1] not in node.private)
        starts = {name: _identity(sign, str(arrays[name].dtype)) for sign, name in reductions}
        copies = {name: copy_of(name) for name in private}
        body = rewrite_values(
            node.body, lambda x: starts.get(x.array, x) if isinstance(x, Ref) else x
        )
        loop = replace(
            node,
            body=_renamed(body, copies),
            private=(*node.private, *copies.values()),
            parallel=Parallel(reductions),
        )
        if not marks.last_private:
            return loop
        last, runs = _last_value(node), op("<" if node.step > 0 else ">", node.start, node.stop)
        alone = replace(node, start=last, parallel=None, private=tuple(map(copy_of, node.private)))
        alone = replace(alone, body=_renamed(node.body, dict(zip(node.private, alone.private))))
        return If(runs, (replace(loop, stop=last), alone))

    body = rewrite_nodes(program.body, change)
    return replace(program, body=body, arrays=tuple(arrays.values()))


def _last_value(loop: Loop) -> Expr:
    ahead, back = "+-" if loop.step > 0 else "-+"
    span = op("-", loop.stop, loop.start) if loop.step > 0 else op("-", loop.start, loop.stop)
    if stride_of(loop) == Literal(1):
        return op(back, loop.stop, 1)
    steps = op("floordiv", op("-", span, 1), stride_of(loop))
    return op(ahead, loop.start, op("*", steps, stride_of(loop)))


def _renamed(body: Body, names: Mapping[str, str]) -> Body:
    def change(node: Node) -> Node:
        if isinstance(node, Loop) and node.parallel:
            pairs = [(sign, names.get(x, x)) for sign, x in node.parallel.reductions]
            return replace(node, parallel=Parallel(tuple(pairs)))
        return node

    renamed = rewrite_refs(body, lambda x: Ref(names.get(x.array, x.array), x.subscripts))
    return rewrite_nodes(renamed, change)
