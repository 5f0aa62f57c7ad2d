"""Unrolling of generated loops. It changes no order, so it has no part in legality."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from polyana.analysis.builder import build_model
from polyana.analysis.trip_counts import TripFacts, steps_of, trip_facts
from polyana.ir.expressions import Expr, Index, Ref, children, op
from polyana.ir.nodes import Body, If, Loop, Node, Program, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_nodes, rewrite_refs
from polyana.transform.codegen.generation import Variables
from polyana.transform.codegen.rewriting import tidy_bound, with_indices


def unrolled(program: Program, factors: Mapping[str, int], variables: Variables) -> Body:
    """The body with the loops that have these names unrolled."""
    model = build_model(program)
    loops = iter(model.loops)

    def visit(body: Body) -> Body:
        nodes: list[Node] = []
        for node in body:
            if isinstance(node, Loop):
                loop = next(loops)
                node = replace(node, body=visit(node.body))
                if node.name in factors:
                    facts = trip_facts(model, loop)
                    nodes += _unroll(node, factors[node.name], facts, loop.scope, variables)
                    continue
            elif isinstance(node, If):
                node = replace(node, body=visit(node.body), orelse=visit(node.orelse))
            nodes.append(node)
        return tuple(nodes)

    return visit(program.body)


def _unroll(loop: Loop, factor: int, facts: TripFacts, scope: Scope, variables: Variables) -> Body:
    factor = min(factor, facts.constant or factor)
    body, private = loop.body, loop.private
    for offset in range(loop.step, factor * loop.step, loop.step):
        copy = _with_own_variables(loop, variables)
        later = {loop.index: op("+" if offset > 0 else "-", Index(loop.index), abs(offset))}
        body += with_indices(copy.body, later, scope.inside(loop.index), variables.typed)
        private += copy.private
    main = replace(loop, step=loop.step * factor, body=body, private=private)
    if facts.divisor % factor == 0:
        return (main,)
    stop = tidy_bound(op("-", loop.stop, (factor - 1) * loop.step), scope)
    steps = steps_of(loop)
    trips = op("max", 0, tidy_bound(children(steps)[0] if abs(loop.step) == 1 else steps, scope))
    groups: Expr | int = (
        facts.constant // factor if facts.constant else op("floordiv", trips, factor)
    )
    start = tidy_bound(op("+", loop.start, op("*", groups, main.step)), scope)
    return replace(main, stop=stop), replace(_with_own_variables(loop, variables), start=start)


def _with_own_variables(loop: Loop, variables: Variables) -> Loop:
    """A copy of the loop that shares no private variable with it."""
    owned = [name for node in nodes_in((loop,)) if isinstance(node, Loop) for name in node.private]
    names = {name: variables.declare(variables.arrays[name]) for name in owned}

    def declare(node: Node) -> Sequence[Node]:
        if isinstance(node, Loop):
            node = replace(node, private=tuple(names[name] for name in node.private))
        return (node,)

    renamed = rewrite_refs(
        (loop,), lambda ref: Ref(names.get(ref.array, ref.array), ref.subscripts)
    )
    (copy,) = rewrite_nodes(renamed, declare)
    assert isinstance(copy, Loop)
    return copy
