"""A legal plan as a program: generate, unroll, name and mark."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from polyana.ir.nodes import Body, If, Loop, Node, Parallel, Program, Statement, nodes_in
from polyana.ir.traversal import rewrite_bodies, rewrite_nodes, rewrite_values
from polyana.transform.codegen.clauses import with_clauses
from polyana.transform.codegen.generation import Variables, generated_body
from polyana.transform.codegen.packing import packed
from polyana.transform.codegen.products import without_products
from polyana.transform.codegen.unrolling import unrolled
from polyana.transform.plan import Mark, OptIn, Plan, copy_name


def applied(plan: Plan) -> Program:
    source = plan.model.program
    parameters = source.parameters
    plan, products = without_products(plan)
    program = _applied(plan)
    if products:
        program = rewrite_values(program, lambda expr: products.get(expr, expr))
    # The new loops rest on the premises, even if the old ones did not.
    fallback = source.fallback or source if source.premises else None
    return replace(program, parameters=parameters, transformed=True, fallback=fallback)


def _applied(plan: Plan) -> Program:
    variables = Variables(plan.model.arrays)

    def program(body: Body) -> Program:
        return replace(plan.model.program, body=body, arrays=tuple(variables.arrays.values()))

    def marked(node: Node) -> Sequence[Node]:
        if not any(isinstance(x, Statement) for x in nodes_in((node,))):
            return ()
        if isinstance(node, Loop):
            node = replace(node, parallel=plan.axes[node.name].mark and Parallel())
        return (node,)

    def with_copies(opt_in: OptIn) -> OptIn:
        if isinstance(opt_in, bool):
            return opt_in
        return (*opt_in, *(name for name, origin in variables.origins.items() if origin in opt_in))

    body = rewrite_nodes(generated_body(plan, variables), marked)
    body = packed(plan, body, variables, program)
    if factors := {name: x.unroll for name, x in plan.axes.items() if x.unroll > 1 and not x.jam}:
        body = unrolled(program(body), factors, variables)
    taken = plan.names_taken() | {statement.name for statement in plan.model.statements}
    body, origins = _with_distinct_names(body, taken)
    marks = {name: plan.mark(origin) for name, origin in origins.items() if origin in plan.axes}
    if opt_ins := {
        name: Mark(with_copies(x.reductions), with_copies(x.private))
        for name, x in marks.items()
        if x and any(x[:2])
    }:
        body, _ = _with_distinct_names(with_clauses(program(body), opt_ins, variables), taken)
    return program(body)


def _with_distinct_names(body: Body, taken: set[str]) -> tuple[Body, dict[str, str]]:
    """The main copy of a loop or a statement keeps its name. Also gives each loop's old name."""
    main: dict[tuple[type, str], tuple[int, int]] = {}
    for position, (node, weight) in enumerate(_weights(body, 0)):
        key = type(node), node.name
        main[key] = max(main.get(key, (-1, 0)), (weight, -position))
    keepers = {-position for _, position in main.values()}
    positions, origins = iter(range(len(list(nodes_in(body))))), {}

    def visit(node: Node) -> Node:
        if not isinstance(node, Statement | Loop):
            return rewrite_bodies(node, lambda body: tuple(map(visit, body)))
        name = node.name
        if next(positions) not in keepers or not name:
            unnamed = (x for n in range(len(taken) + 1) if (x := f"S{n}") not in taken)
            taken.add(name := copy_name(name, taken) if name else next(unnamed))
        if isinstance(node, Statement):
            return replace(node, name=name)
        origins[name] = node.name
        return replace(node, name=name, body=tuple(map(visit, node.body)))

    return tuple(map(visit, body)), origins


def _weights(body: Body, depth: int) -> Iterator[tuple[Statement | Loop, int]]:
    """In source order: a statement with its depth, and a loop with its size."""
    for node in body:
        if isinstance(node, If):
            yield from _weights(node.body + node.orelse, depth)
        elif isinstance(node, Loop):
            yield node, sum(not isinstance(x, If) for x in nodes_in(node.body))
            yield from _weights(node.body, depth + 1)
        elif isinstance(node, Statement):
            yield node, depth
